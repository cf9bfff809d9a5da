#include "collector/merge/merged_store.hpp"

#include <fmt/format.h>

#include <array>

#include "collector/store/new_trace.hpp"
#include "collector/store/total_pages.hpp"
#include "collector/trace/event_scan.hpp"

namespace prof::merge {
namespace {

using store::IdRange;
using store::NameId;
using store::number;
using store::PathId;
using store::Row;
using store::Tally;

constexpr std::size_t kMaxPaths = 500'000;
constexpr std::size_t kTotalsBudgetBytes = 32 << 20;
constexpr std::int64_t kWorthLargePagesBytes = 32 << 20;
constexpr std::uint64_t kMaxSpanId = std::uint64_t{1} << 53;

NameId renamed(std::span<const NameId> names, NameId name) {
  if (number(name) >= names.size()) throw store::Corrupt("a name is missing");
  return names[number(name)];
}

struct NameFilter {
  std::uint32_t lowest = 0;
  std::uint32_t highest = UINT32_MAX;
  std::uint64_t bits = UINT64_MAX;

  // Passes the new id of every name that this one passes.
  [[nodiscard]] NameFilter renamed_by(std::span<const NameId> names) const {
    constexpr std::uint32_t kWidestWorthTrying = 4096;
    if (highest - lowest > kWidestWorthTrying) return {};
    NameFilter filter{.lowest = UINT32_MAX, .highest = 0, .bits = 0};
    for (std::uint64_t rest = bits; rest != 0; rest &= rest - 1) {
      const auto bit = static_cast<std::uint32_t>(std::countr_zero(rest));
      for (std::uint32_t id = lowest + (bit - lowest) % 64; id <= highest; id += 64) {
        const NameId name = renamed(names, NameId{id});
        filter = {std::min(filter.lowest, number(name)), std::max(filter.highest, number(name)),
                  filter.bits | store::filter_bit(name)};
      }
    }
    return filter;
  }
};

// PathTotals counts spans, so these stand for all that the node has.
void add_node(store::PathTotals& paths, PathId path, const store::PathTotals::Node& node) {
  paths.add(path, {.end = node.duration - node.on_device, .value = node.in_children});
  paths.add(path, {.end = node.on_device, .bits = Row::kOnDevice});
  paths.add(path, {.bits = Row::kUnfinished}, node.unfinished);
  paths.add(path, {}, node.calls - node.unfinished - 2);
}

const std::filesystem::path& as_empty_trace(const OutputFile& file, std::int64_t bytes) {
  store::create_empty_trace(file);
  // They halve the time that writing takes, and make the empty tables 2 MB.
  if (bytes >= kWorthLargePagesBytes) {
    sqlite::Database(sqlite::uri_of(file.temporary_path()), SQLITE_OPEN_READWRITE,
                     "cannot write " + file.path().string())
        .script(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA page_size = 65536; "
            "VACUUM");
  }
  return file.temporary_path();
}

}  // namespace

// Copies the tables of one input.
class MergedStore::Copy {
 public:
  Copy(MergedStore& merged, store::StoreReader& reader, std::span<const NameId> names,
       const store::ClockMap& clock)
      : merged_(merged), reader_(reader), names_(names) {
    const Ids& last = merged.last_;
    ids_.id = last.id + 1;
    ids_.clock = clock;
    ids_.processes = after(last.processes, "SELECT max(id) FROM process");
    ids_.devices = after(last.devices, "SELECT max(id) FROM device");
    ids_.tracks = after(last.tracks, "SELECT max(id) FROM track");
    ids_.lanes = after(last.lanes, "SELECT max(id) FROM lane");
    ids_.chunks = after(last.chunks, "SELECT max(id) FROM chunk_data");
    ids_.allocators = after(last.allocators, "SELECT max(id) FROM allocator");
    ids_.sites = after(last.sites, "SELECT max(id) FROM site");
    ids_.frames = after(last.frames, "SELECT max(first_frame) + count - 1 FROM frame_page");
    ids_.kernel_groups = after(last.kernel_groups, "SELECT max(id) FROM kernel_group");
    ids_.artifacts = after(last.artifacts, "SELECT max(id) FROM artifact");
    // Whole blocks, so that they stay aligned.
    ids_.spans = after(last.spans, "SELECT max(first_id) FROM chunk", kMaxSpanId);
    ids_.spans.count = (ids_.spans.count / store::kChunkRows + 1) * store::kChunkRows;
  }

  Ids write() {
    store::add_source(to(), merged_.store_.blobs(), ids_, names_);
    copy_catalog();
    copy_events();
    copy_memory();
    copy_samples();
    return ids_;
  }

 private:
  [[nodiscard]] const sqlite::Database& to() const { return merged_.store_.database(); }

  IdRange after(IdRange last, const char* highest_id, std::uint64_t limit = UINT32_MAX) const {
    sqlite::Rows row = reader_.database().query(highest_id);
    const std::uint64_t count = row.next() ? row.as<std::uint64_t>(0) : 0;
    if (count >= limit || last.end() + count >= limit) {
      throw Error(fmt::format("with {}, the traces have more ids than one file can hold",
                              reader_.path().string()));
    }
    return {.base = last.end(), .count = count};
  }

  [[nodiscard]] std::int64_t moved(std::int64_t time) const {
    return ids_.clock.stored(std::clamp<std::int64_t>(time, 0, store::kMaxTimeNs));
  }
  [[nodiscard]] Rule time(std::string_view column) const {
    return {column, [this](std::int64_t ns) { return moved(ns); }};
  }
  // Lanes of other kinds than counters have a name of 0, even in a trace with no names.
  [[nodiscard]] Rule name(std::string_view column) const {
    return {column, [this](std::int64_t id) -> std::int64_t {
              return names_.empty() ? 0 : number(renamed(names_, static_cast<NameId>(id)));
            }};
  }

  void copy(const std::string& table, std::initializer_list<Rule> rules,
            std::string_view order = "") {
    merged_.tables_.copy(reader_.database(), table, rules, order);
  }

  void copy_catalog() {
    const Rule process{"process", ids_.processes};
    copy("process",
         {{"id", ids_.processes}, {"parent", ids_.processes}, time("start_ns"), time("end_ns")});
    copy("device", {{"id", ids_.devices}, process});
    copy("track", {{"id", ids_.tracks}, process, {"device", ids_.devices}});
    copy("loss", {process, time("time_ns")});
    copy("kernel_group", {{"id", ids_.kernel_groups}, process, time("time_ns")});
    copy("artifact", {{"id", ids_.artifacts}, {"kernel_group", ids_.kernel_groups}});
  }

  void copy_events() {
    copy("lane",
         {{"id", ids_.lanes}, {"process", ids_.processes}, {"track", ids_.tracks}, name("name")});
    for (sqlite::Rows row = reader_.database().query(
             "SELECT lane, position, first_id, count, start_ns, end_ns, data, min_name, max_name,"
             " name_bits FROM chunk");
         row.next();) {
      const NameFilter filter =
          NameFilter{row.as<std::uint32_t>(7), row.as<std::uint32_t>(8), row.as<std::uint64_t>(9)}
              .renamed_by(names_);
      to().run("INSERT INTO chunk VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", ids_.lanes(row.integer(0)),
               row.integer(1), ids_.spans(row.integer(2)), row.integer(3), moved(row.integer(4)),
               moved(row.integer(5)), ids_.chunks(row.integer(6)), filter.lowest, filter.highest,
               filter.bits);
    }
    copy("chunk_data", {{"id", ids_.chunks}});
    // An index grows fastest at its end.
    copy("zoom", {{"lane", ids_.lanes}}, "ORDER BY lane, level, position");
  }

  void copy_memory() {
    const Rule allocator{"allocator", ids_.allocators};
    copy("allocator",
         {{"id", ids_.allocators},
          {"process", ids_.processes},
          {"warm_up_end_ns", [this](std::int64_t ns) { return ns != 0 ? moved(ns) : 0; }},
          time("destroyed_ns")});
    copy("site",
         {{"id", ids_.sites}, {"parent", ids_.sites}, name("name"), {"stack", ids_.frames}});
    copy("frame_page", {{"first_frame", ids_.frames}});
    copy("memory_chunk", {allocator, time("end_ns")});
    copy("memory_checkpoint", {allocator});
    const auto move_sites = [this](std::string_view blob) {
      return std::string(
          store::move_site_totals(merged_.blobs_, merged_.store_.blobs(), blob, ids_.sites));
    };
    copy("memory_sites", {allocator, {"data", {}, move_sites}});
    const auto move_args = [this](std::string_view args) {
      constexpr std::array<std::string_view, 1> kKeys{R"("other_ns":)"};
      if (args.size() < 2) return std::string(args);
      return '{' + store::move_times(args.substr(1, args.size() - 2), kKeys, ids_.clock) + '}';
    };
    copy("memory_incident", {allocator,
                             time("time_ns"),
                             {"track", ids_.tracks},
                             {"span", ids_.spans},
                             {"site", ids_.sites},
                             {"args", {}, move_args}});
  }

  // These are few, and only the last chunk of their log may be short.
  void copy_samples() {
    for (store::SampleScan scan(reader_, {}); scan.next();) {
      const store::SampleRow& row = scan.row();
      merged_.store_.samples().add(
          {moved(row.time), ids_.tracks(row.track), ids_.frames(row.stack)});
    }
  }

  MergedStore& merged_;
  store::StoreReader& reader_;
  std::span<const NameId> names_;
  Ids ids_;
};

MergedStore::MergedStore(const OutputFile& file, std::int64_t bytes, trace::ProgressMeter& meter)
    : store_(as_empty_trace(file, bytes), file.path(), store::WriteMode::Batch),
      tables_(store_.database(), meter),
      paths_(kMaxPaths) {
  store::create_source_tables(store_.database());
  // Sorting it once takes less than keeping it in order.
  if (sqlite::Rows index =
          store_.database().query("SELECT sql FROM sqlite_master WHERE name = 'chunk_by_id'");
      index.next())
    last_index_ = index.text(0);
  store_.database().script("DROP INDEX chunk_by_id");
}

bool MergedStore::can_add(const Trace& trace) {
  const store::StoreReader& reader = trace.view().reader();
  return reader.state().complete && !reader.state().is_trimmed() &&
         !store::is_merged(reader.database()) &&
         !reader.database().query("SELECT 1 FROM tail").next();
}

void MergedStore::add(const Trace& trace, const store::ClockMap& clock) {
  store::StoreReader& reader = trace.view().reader();
  const store::State& state = reader.state();
  std::vector<NameId> names;
  names.reserve(std::min<std::uint32_t>(state.names, 1 << 20));  // The count may be damaged.
  trace::Presenter presenter(reader);
  for (std::uint32_t id = 0; id < state.names; ++id)
    names.push_back(store_.names().intern(presenter.name(NameId{id})));

  // Under drift they would not be the sums of the spans, so a reader adds those up.
  if (clock.drift != 0) paths_.reset();
  reader.decode([&] {
    last_ = Copy(*this, reader, names, clock).write();
    add_totals(reader, names, clock);
    add_paths(reader, names);
  });
  for (const auto sum :
       {&Tally::spans, &Tally::unfinished_spans, &Tally::instants, &Tally::counter_samples,
        &Tally::stalls, &Tally::stall_ns, &Tally::device_spans})
    tally_.*sum += state.tally.*sum;
  tracks_ += state.tracks;
  end_ns_ = std::max(end_ns_, clock.stored(state.end_ns));
  store_.note_launch_lag(clock.scaled(state.launch_lag_ns) + (clock.drift != 0 ? 1 : 0));
}

// NameTotals adds to one another only what is encoded.
void MergedStore::add_totals(store::StoreReader& reader, std::span<const NameId> names,
                             const store::ClockMap& clock) {
  std::vector<store::NameTotal> page;
  const auto add_page = [&] {
    totals_.add_page(blobs_, store::NameTotals::encode_page(store_.blobs(), page));
    page.clear();
    if (totals_.memory_bytes() > kTotalsBudgetBytes) flush_totals();
  };
  reader.for_each_total([&](const store::NameTotal& total) {
    store::NameTotal& copy = page.emplace_back(total);
    copy.name = renamed(names, total.name);
    copy.first_start =
        clock.stored(std::clamp<std::int64_t>(total.first_start, 0, store::kMaxTimeNs));
    if (page.size() == store::kNamesPerTotalPage) add_page();
  });
  add_page();
}

void MergedStore::flush_totals() {
  store::flush_totals(store_.database(), blobs_, store_.blobs(), totals_);
}

void MergedStore::add_paths(store::StoreReader& reader, std::span<const NameId> names) {
  if (!paths_) return;
  const std::optional<store::PathTotals> theirs = reader.stored_paths();
  if (!theirs) return paths_.reset();
  std::vector<PathId> paths(store::PathTotals::kFirstNode, PathId::Root);
  for (const store::PathTotals::Node& node : std::span(theirs->nodes()).subspan(paths.size())) {
    paths.push_back(paths_->child(paths[number(node.parent)], renamed(names, node.name)));
    if (paths.back() == PathId::Omitted) return paths_.reset();
    add_node(*paths_, paths.back(), node);
  }
}

void MergedStore::close() {
  store_.database().script(last_index_);
  flush_totals();
  store_.close({.start_ns = 0, .end_ns = end_ns_}, paths_ ? &*paths_ : nullptr);
  store_.database().run(
      "UPDATE state SET last_chunk = ?, tracks = ?, spans = ?, unfinished_spans = ?, instants = ?,"
      " counter_samples = ?, stalls = ?, stall_ns = ?, device_spans = ?",
      last_.chunks.end(), tracks_, tally_.spans, tally_.unfinished_spans, tally_.instants,
      tally_.counter_samples, tally_.stalls, tally_.stall_ns, tally_.device_spans);
}

}  // namespace prof::merge
