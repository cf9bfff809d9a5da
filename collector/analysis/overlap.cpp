// How much of the communication is hidden behind compute.
#include <prof/breakdowns.hpp>

#include <algorithm>
#include <map>

#include "collector/analysis/kernel_purpose.hpp"
#include "collector/analysis/open_spans.hpp"
#include "collector/trace/sweep.hpp"

namespace prof {
namespace {

enum class Role : std::uint8_t { Compute, Communication, Neither };

Role role_on_device(store::Name name) {
  using enum analysis::KernelPurpose;
  const auto purpose = name.kind == Kind::Memcpy ? Copy : analysis::purpose_of_kernel(name.text);
  if (purpose == Copy) return Role::Neither;
  return purpose == Collective ? Role::Communication : Role::Compute;
}

Role role_on_host(store::Name name) {
  if (name.kind == Kind::Communication) return Role::Communication;
  return (name.kind == Kind::Operator && !name.text.starts_with("c10d::")) ||
                 name.kind == Kind::Compute
             ? Role::Compute
             : Role::Neither;
}

// An operator that waits for a collective inside it is not computing.
class Overlap {
 public:
  struct Tag {
    TrackId track;
    Role role;
  };

  explicit Overlap(OverlapRow& row) : row_(row) {}

  void change(Tag tag, int by) {
    Counts& own = tracks_[tag.track];
    all_.computing -= own.is_computing() ? 1 : 0;
    (tag.role == Role::Compute ? own.computing : own.communicating) += by;
    all_.computing += own.is_computing() ? 1 : 0;
    all_.communicating += tag.role == Role::Communication ? by : 0;
  }

  void pass(std::int64_t from, std::int64_t to) {
    row_.compute_ns += all_.computing > 0 ? to - from : 0;
    row_.communication_ns += all_.communicating > 0 ? to - from : 0;
    row_.overlap_ns += all_.computing > 0 && all_.communicating > 0 ? to - from : 0;
  }

 private:
  struct Counts {
    std::int64_t computing = 0;
    std::int64_t communicating = 0;

    [[nodiscard]] bool is_computing() const { return computing > 0 && communicating == 0; }
  };

  OverlapRow& row_;
  absl::flat_hash_map<TrackId, Counts> tracks_;
  Counts all_;
};

// Returns whether there was any communication.
bool add_up(const Trace& trace, std::vector<store::LaneInfo> lanes, bool is_device, OverlapRow& row,
            trace::ProgressMeter& meter) {
  std::ranges::stable_sort(lanes, {}, &store::LaneInfo::depth);
  trace::Presenter presenter(trace.view().reader());
  store::Memo<store::NameId, Role> roles;
  Overlap overlap(row);
  analysis::OpenSpans<Overlap::Tag, Overlap> open(overlap);
  for (trace::Sweep sweep(trace.view(), lanes); sweep.next(); meter.add()) {
    const store::Row& span = sweep.event().row();
    if (span.has(store::Row::kOnDevice) != is_device) continue;
    const Role role = roles.get(span.name, [&] {
      return (is_device ? role_on_device : role_on_host)(presenter.name(span.name));
    });
    if (role == Role::Neither) continue;
    // Work that overlaps on a stream does not nest.
    const TrackId track = is_device ? static_cast<TrackId>(role) : sweep.event().lane->track;
    open.add(span.start, span.end, {track, role});
  }
  open.pass_until(store::kMaxTimeNs);
  return row.communication_ns > 0;
}

}  // namespace

std::vector<OverlapRow> summarize_overlap(const Trace& trace, const Progress& progress) {
  std::map<DeviceId, std::vector<store::LaneInfo>> streams;
  std::map<ProcessId, std::vector<store::LaneInfo>> threads;
  for (const Track& track : trace.tracks()) {
    (track.kind == TrackKind::Stream ? streams[track.device] : threads[track.process])
        .append_range(trace.view().reader().lanes_of(track.id));
  }
  trace::ProgressMeter meter(progress, 0);
  std::vector<OverlapRow> rows;
  for (const Device& device : trace.devices()) {
    OverlapRow row{device.process, device.label()};
    if (!add_up(trace, streams[device.id], true, row, meter)) continue;
    rows.push_back(row);
    threads.erase(device.process);  // they only launch the collectives
  }
  for (const auto& [process, lanes] : threads) {
    OverlapRow row{process, "host"};
    if (add_up(trace, lanes, false, row, meter)) rows.push_back(row);
  }
  return rows;
}

}  // namespace prof
