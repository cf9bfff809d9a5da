#include "collector/diff/sides.hpp"

#include <prof/memory_report.hpp>
#include <prof/stacks.hpp>

#include <algorithm>

#include "collector/analysis/path_totals.hpp"
#include "collector/analysis/path_walk.hpp"
#include "collector/trace/memory_scan.hpp"

namespace prof::diff {
namespace {

using store::PathId;
using store::PathTotals;
using Step = Steps::Step;

// Gives a trace's paths their shared ids, as they come.
class PathTranslator {
 public:
  PathTranslator(const Trace& trace, const PathTotals& own, SharedPaths& shared)
      : presenter_(trace.view().reader()), own_(own), shared_(shared) {}

  // Omitted for what is not compared.
  PathId operator()(PathId own) {
    while (known_.size() <= store::number(own)) {
      const PathTotals::Node& node = own_.nodes()[known_.size()];
      const store::Name name = presenter_.name(node.name);
      const PathId parent = known_[store::number(node.parent)].id;
      known_.push_back(is_left_out(name.kind)
                           ? Known{parent, false}
                           : Known{shared_.child(parent, name.text, name.kind), true});
    }
    const Known& known = known_[store::number(own)];
    return known.is_compared ? known.id : PathId::Omitted;
  }

 private:
  struct Known {
    PathId id;
    bool is_compared;
  };

  trace::Presenter presenter_;
  const PathTotals& own_;
  SharedPaths& shared_;
  std::vector<Known> known_{{PathId::Root, false}, {PathId::Omitted, false}};
};

class TimeReader {
 public:
  TimeReader(const Trace& trace, const Steps& steps, SharedPaths& shared)
      : trace_(trace), steps_(steps), shared_(shared), host_(steps), device_(steps) {
    for (const Step& step : steps.all())
      host_.add(PathId::Root, step.slot, step.end_ns - step.start_ns, 1);
  }

  Times read_totals(const Progress& progress) {
    const PathTotals own = analysis::path_totals(trace_, analysis::Paths::All, progress);
    PathTranslator translate(trace_, own, shared_);
    const std::size_t count = std::min(own.nodes().size(), SharedPaths::kMostPaths);
    for (std::size_t path = PathTotals::kFirstNode; path < count; ++path) {
      const PathTotals::Node& node = own.nodes()[path];
      if (node.on_device != 0) {
        device_.add(translate(static_cast<PathId>(path)), 0, node.on_device, node.calls);
      } else {
        host_.add(translate(static_cast<PathId>(path)), 0, node.duration, node.calls);
      }
    }
    return finish(count < own.nodes().size());
  }

  Times read_steps(const Progress& progress) {
    PathTotals own(SharedPaths::kMostPaths);
    PathTranslator translate(trace_, own, shared_);
    trace::ProgressMeter meter(progress, trace::expected_events(trace_.view()));
    analysis::PathWalk walk(trace_.view(), own, meter);
    std::vector<std::int64_t> in_scopes(steps_.all().size());  // on the thread that has most
    for (const Track& track : trace_.tracks()) {
      std::span<const Step> steps = steps_.of(track.process);
      if (track.kind == TrackKind::Step || steps.empty()) continue;
      std::vector<std::int64_t> in_own_scopes(in_scopes.size());
      walk.walk(track, [&](PathId path, const store::Row& row) {
        if (row.has(store::Row::kOnDevice)) {
          add_work(steps_.of(track.process), translate(path), row);
        } else if (track.kind != TrackKind::Stream) {
          while (!steps.empty() && steps.front().end_ns <= row.start) steps = steps.subspan(1);
          const bool is_root = row.parent == SpanId{} && track.kind == TrackKind::Thread;
          add_span(steps, translate(path), row, is_root ? &in_own_scopes : nullptr);
        }
      });
      std::ranges::transform(in_scopes, in_own_scopes, in_scopes.begin(), std::ranges::max);
    }
    Times times = finish(own.nodes().size() >= SharedPaths::kMostPaths);
    times.host.selves = host_.selves(shared_, in_scopes);
    return times;
  }

 private:
  // A span can last for several steps.
  void add_span(std::span<const Step> steps, PathId path, const store::Row& row,
                std::vector<std::int64_t>* also) {
    for (const Step& step : steps) {
      if (step.start_ns >= row.end || path == PathId::Omitted) break;
      const std::int64_t ns = std::min(row.end, step.end_ns) - std::max(row.start, step.start_ns);
      host_.add(path, step.slot, ns, row.start >= step.start_ns ? 1 : 0);
      if (also != nullptr) (*also)[step.slot] += ns;
    }
  }

  // A device runs behind the host, so its work belongs to the step that launched it.
  void add_work(std::span<const Step> steps, PathId path, const store::Row& row) {
    const std::int64_t time = analysis::launch_time(trace_.view().reader(), row);
    const auto step = std::ranges::upper_bound(steps, time, {}, &Step::end_ns);
    if (step != steps.end() && step->start_ns <= time)
      device_.add(path, step->slot, row.duration(), 1);
  }

  Times finish(bool has_omitted_paths) {
    device_.add_to_ancestors(shared_);
    return {host_.figures(shared_), device_.figures(shared_), has_omitted_paths};
  }

  const Trace& trace_;
  const Steps& steps_;
  SharedPaths& shared_;
  Ledger host_;
  Ledger device_;
};

// With no line numbers, which the change under test has moved.
std::vector<std::string> path_of(const Site& site) {
  std::vector<std::string> path = site.path;
  if (const Frame* frame = site.own_frame(); frame != nullptr && !frame->function.empty()) {
    const std::string file = frame->file.substr(frame->file.find_last_of("/\\") + 1);
    const std::string function = Frame{.function = frame->function}.label();
    path.push_back(file.empty() ? function : function + " (" + file + ')');
  } else if (const auto owner = std::ranges::find_last(path, site.owner()); !owner.empty()) {
    path.erase(owner.begin() + 1, path.end());
  }
  if (!site.tag.empty()) path.push_back('[' + site.tag + ']');
  return path;
}

// How far the peak usually moves from one step to the next. Steady growth adds little to that.
double noise_of_peak(const Trace& trace, const AllocatorInfo& allocator, const Steps& steps) {
  trace::MemoryWindow window(trace.view(), allocator.id);
  std::vector<double> moves;
  std::optional<double> last;
  for (const Step& step : steps.of(allocator.process)) {
    const auto peak = static_cast<double>(
        window.log.peak(window.log.position_at(step.start_ns), window.log.position_at(step.end_ns))
            .allocated);
    if (last) moves.push_back(std::abs(peak - *last));
    last = peak;
  }
  std::ranges::sort(moves);
  return moves.empty() ? 0 : moves[(moves.size() - 1) / 2];
}

}  // namespace

bool is_left_out(Kind kind) {
  return kind == Kind::Step || kind == Kind::Summary || kind == Kind::DeviceScope ||
         kind == Kind::DeviceWait || kind == Kind::Overhead;
}

Times times_of_spans(const Trace& trace, const Steps& steps, SharedPaths& shared,
                     const Progress& progress) {
  TimeReader reader(trace, steps, shared);
  return steps.count() > 0 ? reader.read_steps(progress) : reader.read_totals(progress);
}

Times times_of_samples(const Trace& trace, SharedPaths& shared, const Progress& progress) {
  const TimeRange extent = trace.extent();
  const Steps whole(extent);
  const CallTree tree = sample_tree(trace, {.top = SharedPaths::kMostPaths, .progress = progress});
  Ledger ledger(whole);
  ledger.add(PathId::Root, 0, extent.end_ns - extent.start_ns, 1);
  std::vector<PathId> paths;
  for (const TreeNode& node : tree.nodes) {
    paths.push_back(
        shared.child(node.parent ? paths[*node.parent] : PathId::Root, node.name, node.kind));
    ledger.add(paths.back(), 0, node.total_ns, node.calls);
  }
  Figures host = ledger.figures(shared, static_cast<double>(sampling_of(trace).period_ns));
  host.whole.noise = 0;  // it is from the clock
  return {std::move(host), Ledger(whole).figures(shared), tree.nodes.size() < tree.paths};
}

std::map<std::string, AllocatorInfo> highest_allocators(const Trace& trace) {
  std::map<std::string, AllocatorInfo> highest;
  std::map<std::string, std::uint64_t> peaks;
  for (const AllocatorInfo& allocator : trace.allocators()) {
    auto [log, first, last] = trace::MemoryWindow(trace.view(), allocator.id);
    const std::uint64_t bytes = log.peak(first, last).allocated;
    if (bytes <= peaks[allocator.label()]) continue;
    peaks[allocator.label()] = bytes;
    highest[allocator.label()] = allocator;
  }
  return highest;
}

Peak peak_of(const Trace& trace, const AllocatorInfo& allocator, const Steps& steps,
             SharedPaths& shared) {
  constexpr std::size_t kMostSites = 2000;
  const MemoryPeak peak = memory_peak(trace, allocator.id, kMostSites);
  const Steps whole(trace.extent());
  Ledger ledger(whole);
  for (const SiteUse& use : peak.sites) {
    PathId path = PathId::Root;
    for (const std::string& name : path_of(use.site)) path = shared.child(path, name, Kind::Scope);
    ledger.add(path, 0, static_cast<std::int64_t>(use.bytes), static_cast<std::int64_t>(use.count));
  }
  ledger.add_to_ancestors(shared);
  Figures sites = ledger.figures(shared, static_cast<double>(allocator.sample_bytes));
  sites.whole.value = sites.whole.mean = static_cast<double>(peak.allocated_bytes);
  sites.whole.noise = std::max(sites.whole.noise, noise_of_peak(trace, allocator, steps));
  sites.whole.steps = 1;
  return {std::move(sites), peak.time_ns, peak.sequence};
}

Figures resident_peak_of(const Trace& trace) {
  // How much of the recorder's pool a process touches varies from run to run.
  constexpr double kNoise = 20 << 20;
  double peak = 0;
  for (const Process& process : trace.processes())
    peak = std::max(peak, static_cast<double>(process.peak_resident_bytes));
  if (!trace.view().shows_all()) peak = 0;
  return {.steps = 1, .whole = {.value = peak, .noise = kNoise, .mean = peak, .steps = 1}};
}

}  // namespace prof::diff
