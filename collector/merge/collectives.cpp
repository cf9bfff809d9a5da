#include "collector/merge/collectives.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "collector/base/arg_members.hpp"
#include "collector/trace/event_scan.hpp"

namespace prof::merge {
namespace {

using store::NameId;

constexpr std::size_t kMaxCollectives = 2'000'000;
// With this many, lanes in which they are rare are not worth reading.
constexpr std::size_t kEnough = 48;

// Not a broadcast, a send or a call that only enqueues: one rank can leave those long before
// another.
bool ends_together(store::Name name) {
  const bool is_mpi_range = name.kind == Kind::Scope && name.text.starts_with("MPI_");
  if (name.kind != Kind::Kernel && name.kind != Kind::Communication && !is_mpi_range) return false;
  std::string text = absl::AsciiStrToLower(std::string(name.text.substr(0, 64)));
  if (name.kind == Kind::Kernel)
    return (text.contains("nccl") || text.contains("rccl")) && !text.contains("broadcast");
  if (text.starts_with("nccl") || text.starts_with("mpi_i")) return false;
  std::erase(text, '_');
  constexpr std::array kOperations{"allreduce", "allgather", "reducescatter", "alltoall",
                                   "barrier"};
  return std::ranges::any_of(kOperations, [&](const char* one) { return text.contains(one); });
}

class CollectiveReader {
 public:
  CollectiveReader(const Trace& trace, Amount amount)
      : reader_(trace.view().reader()), amount_(amount) {
    trace::Presenter presenter(reader_);
    for (std::uint32_t id = 0; id < reader_.state().names; ++id) {
      const store::Name name = presenter.name(NameId{id});
      if (!ends_together(name)) continue;
      names_.push_back(NameId{id});
      sorts_[NameId{id}] = absl::HashOf(name.text);
    }
  }

  std::vector<Collective> read() {
    if (names_.empty()) return {};
    read_lanes(false);
    if (found_.size() < kEnough) read_lanes(true);
    std::ranges::sort(found_, {}, &Collective::end);
    return std::move(found_);
  }

 private:
  void read_lanes(bool is_thorough) {
    found_.clear();
    std::optional<ProcessId> process;
    for (std::vector<store::LaneInfo> lanes = reader_.lanes_after({}); !lanes.empty();
         lanes = reader_.lanes_after(lanes.back().id)) {
      for (const store::LaneInfo& lane : lanes) {
        if (lane.kind != LaneKind::Span || process.value_or(lane.process) != lane.process) continue;
        read_lane(lane.id, is_thorough);
        if (!found_.empty()) process = lane.process;
      }
    }
  }

  void read_lane(LaneId lane, bool is_thorough) {
    const std::int64_t first = reader_.first_chunk(lane);
    const std::int64_t end = reader_.chunk_count(lane);
    const std::size_t before = found_.size();
    for (std::int64_t position = first; position < end && found_.size() < kMaxCollectives;) {
      position = reader_.next_with_names(lane, position, names_, INT64_MAX);
      if (position >= end) return;
      read_chunk(*reader_.load(reader_.chunk_at(lane, position), false));
      if (found_.size() == before && !is_thorough) return;
      const bool skips = amount_ == Amount::Sample && found_.size() - before >= kEnough;
      position =
          std::max(position + 1, skips ? std::min(first + 3 * (position - first), end - 1) : 0);
    }
  }

  void read_chunk(const store::Chunk& chunk) {
    for (std::size_t index = 0; index < chunk.rows.size(); ++index) {
      const store::Row& row = chunk.rows[index];
      if (row.name < names_.front() || row.name > names_.back()) continue;
      const auto sort = sorts_.find(row.name);
      if (sort == sorts_.end() || row.has(store::Row::kUnfinished)) continue;
      const std::string_view args = chunk.args_of(index);
      const std::string_view group = after_key(args, R"("Process Group Name":)");
      found_.push_back({.start = row.start,
                        .end = row.end,
                        .sort = absl::HashOf(sort->second, group.substr(0, group.find(','))),
                        .sequence = integer_member(args, R"("Seq":)").value_or(-1)});
    }
  }

  store::StoreReader& reader_;
  Amount amount_;
  std::vector<NameId> names_;
  absl::flat_hash_map<NameId, std::uint64_t> sorts_;
  std::vector<Collective> found_;
};

}  // namespace

std::vector<Collective> read_collectives(const Trace& trace, Amount amount) {
  return CollectiveReader(trace, amount).read();
}

}  // namespace prof::merge
