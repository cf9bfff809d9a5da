#include "collector/doctor/findings.hpp"

#include <fmt/format.h>

#include <cmath>

#include "collector/analysis/share.hpp"
#include "collector/base/text.hpp"
#include "collector/base/units.hpp"

namespace prof::doctor {
namespace {

// Less than this is within the error of the clocks.
constexpr std::int64_t kLeastCost = 100 * kMicrosecond;

struct Wording {
  const char* id;
  int least_percent;  // of the run
  int least_count;
  const char* title;
  const char* evidence;  // with {} for the cost
  const char* advice;
};

// In the order of Problem.
constexpr std::array<Wording, kProblemCount> kWordings{{
    {"launch_bound", 5, 1, "The host launches work more slowly than the device runs it",
     "The device ran dry for {} in gaps of under 1 ms, each ended by a late launch.",
     "Launch fewer, larger kernels: capture the step in a CUDA graph (torch.compile with "
     "mode=\"reduce-overhead\"), fuse operators, or raise the batch size."},
    {"short_kernels", 5, 10, "Kernels are so short that the gaps between them count",
     "The device spent {} between kernels that were already queued.",
     "Fuse neighbouring kernels (torch.compile, fused or foreach optimizers), or replay them as a "
     "CUDA graph, which starts each sooner."},
    {"host_work", 5, 1, "The device waits while the host does other work",
     "The device was idle for {} in gaps of 1 ms or more, with nothing launched.",
     "Move that work to the device, to another thread or out of the loop, or launch the next "
     "batch before it. prof summary --view samples shows what untraced code is doing."},
    {"blocking_sync", 2, 1, "Blocking synchronisation drains the device's queue",
     "The device was idle for {} that the host, had it not waited, would have filled.",
     "Keep results on the device: call .item(), .cpu() and synchronize() every so many steps, or "
     "copy to pinned memory with non_blocking=True and read the value a step later."},
    {"pageable_copies", 2, 1, "Copies use pageable host memory",
     "No kernel ran for {} because of copies that block the host while they are staged.",
     "Use pinned memory (DataLoader(pin_memory=True), Tensor.pin_memory(), cudaMallocHost), and "
     "copy with non_blocking=True on a stream of its own."},
    {"tiny_copies", 2, 1, "Many tiny copies",
     "No kernel ran for {} because of copies under 64 KiB, which are nearly all overhead.",
     "Pack them into one buffer and copy that once, or make the values on the device and keep "
     "them there."},
    {"page_migration", 5, 1, "Managed memory moves on demand",
     "Faults on managed memory and the migration of its pages took {}.",
     "Call cudaMemPrefetchAsync before the kernel, or initialise the data on the device."},
    {"exposed_transfers", 5, 1, "Transfers do not overlap compute",
     "Copies ran for {} with no kernel beside them.",
     "Copy the next batch on a second stream while this one computes, keep data on the device, or "
     "move it in a narrower type."},
    {"exposed_communication", 5, 1, "Communication does not overlap compute",
     "Collectives ran for {} with no compute beside them.",
     "A collective also waits for the slowest rank, which a trace of all ranks names. If "
     "none is late, start collectives earlier (async_op=True, smaller DDP buckets), send less "
     "(bf16, no_sync() with gradient accumulation), or check the interconnect."},
    {"stream_wait", 5, 1, "Launched work waits for another stream or device",
     "The device was idle for {} although its next work had been launched.",
     "Record the awaited event earlier, give this device independent work meanwhile, or check "
     "that no other process shares it. A trace that lacks some kernels looks the same."},
    {"graph_gaps", 5, 1, "Graph replays have gaps, or kernels that were not recorded",
     "The device showed no work for {} between a graph's launch and its nodes.",
     "Compare with a recording made without graphs, since a profiler can miss the kernels of "
     "a replay. If the gaps are real, look for host callbacks and event waits in the graph."},
    {"data_loader", 2, 1, "The data loader does not keep up", "The run waited {} for its input.",
     "Load in the background: raise num_workers and prefetch_factor, set persistent_workers=True, "
     "and decode or augment ahead of time or on the device."},
    {"device_allocation", 2, 3, "Device memory is allocated or freed after the warm-up",
     "The device was idle for {} because of calls that allocate or free.",
     "Allocate once and reuse, or use a pool (cudaMallocAsync). In PyTorch, remove empty_cache(), "
     "and for changing shapes set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
    {"low_occupancy", 5, 1, "Kernels that matter have low occupancy",
     "An estimated {} went to kernels that left most of the device unused.",
     "Give them more blocks (a larger batch, smaller tiles, split-K), use fewer registers and "
     "less shared memory, or run them beside each other on several streams."},
    {"recompilation", 2, 1, "Code is compiled again after the warm-up",
     "The run waited {} for a compiler.",
     "TORCH_LOGS=recompiles names the guard that failed. Mark changing sizes dynamic "
     "(dynamic=True, mark_dynamic), pad inputs to a few sizes, or build each program once."},
    {"garbage_collection", 2, 1, "Garbage collection pauses the run",
     "The run waited {} for the collector.",
     "In Python, call gc.freeze() after set-up and raise gc.set_threshold(), or gc.disable() and "
     "collect every so many steps, at the same step on every rank."},
    {"start_up", 10, 1, "One-time start-up dominates this trace",
     "{} went to compiling, first allocations and slow driver calls, such as creating a context "
     "or loading a library.",
     "Warm up before recording, or judge only the later part with --range. If start-up is what "
     "matters, keep the process alive or cache its compiled kernels."},
    {"profiler_overhead", 2, 1, "The profiler itself held the run up",
     "The run waited {} for the profiler.",
     "This is not the program's cost. Record less, with a lower --level or fewer --steps."},
    {"unexplained_idle", 20, 1, "The device is idle, and the trace does not say why",
     "The device was idle for {} before work whose launch is not in the trace.",
     "See whether the host's code in those gaps runs on the CPU what the device could. Record the "
     "host's calls too, as prof run does, so that each gap has a cause."},
    {"slow_steps", 3, 1, "Some steps are much slower than the rest", "",
     "Move what differs off the step, as by saving checkpoints or logging in the background, or "
     "even out the inputs. prof run --keep-last SIZE --slow-step TIME catches rare ones."},
    {"straggler", 5, 1, "The other ranks wait for a straggler", "",
     "Give that rank's extra work to all ranks or to a background thread, or even out the shards. "
     "If the same kernels are slower there, check its device for throttling."},
    {"memory_growth", 0, 1, "Memory keeps growing", "",
     "Drop the references that keep these blocks, such as a list of outputs or a loss summed "
     "without detach(). prof mem leaks has the stacks."},
}};

const Wording& wording_of(Problem problem) { return kWordings[static_cast<std::size_t>(problem)]; }

}  // namespace

std::string_view id_of(Problem problem) { return wording_of(problem).id; }

Finding finding_of(Problem problem, std::int64_t cost_ns, std::string evidence) {
  const Wording& wording = wording_of(problem);
  return {.id = wording.id,
          .title = wording.title,
          .cost_ns = cost_ns,
          .evidence = std::move(evidence),
          .advice = wording.advice};
}

bool matters(Problem problem, std::int64_t cost_ns, std::int64_t run_ns) {
  return cost_ns >= kLeastCost && cost_ns >= run_ns / 100 * wording_of(problem).least_percent;
}

double share_in(std::int64_t cost_ns, std::int64_t run_ns) {
  return std::min(1.0, analysis::share_of(cost_ns, {.start_ns = 0, .end_ns = run_ns}));
}

std::string list_of(const std::vector<Culprit>& culprits) {
  constexpr std::size_t kNameWidth = 120;
  std::string text;
  for (const Culprit& culprit : culprits) {
    if (culprit.time_ns < culprits.front().time_ns / 4) break;
    text += fmt::format("{}{} ({})", text.empty() ? "" : ", ", shortened(culprit.name, kNameWidth),
                        format_duration(culprit.time_ns));
  }
  return text;
}

void Costs::charge(Problem problem, const Blame& blame, TimeRange range, double share) {
  range = trace::intersect(range, counted_);
  (*this)[problem].add(blame, range, std::llround(static_cast<double>(length(range)) * share));
}

std::vector<Finding> Costs::findings(Context& context, std::int64_t run_ns) {
  std::vector<Finding> found;
  for (std::size_t index = 0; index < kProblemCount; ++index) {
    const auto problem = static_cast<Problem>(index);
    const Tally& tally = tallies_[index];
    const Wording& wording = wording_of(problem);
    if (!matters(problem, tally.total(), run_ns) || tally.count() < wording.least_count) continue;
    std::vector<Culprit> culprits = tally.largest(context, kCulpritsOfAFinding);
    std::string evidence =
        fmt::format(fmt::runtime(wording.evidence), format_duration(tally.total()));
    evidence += fmt::format(" The largest part: {}.", list_of({culprits.front()}));
    if (!notes_[index].empty()) evidence += ' ' + notes_[index];
    found.push_back(finding_of(problem, tally.total(), std::move(evidence)));
    found.back().culprits = std::move(culprits);
    found.back().share = share_in(tally.total(), run_ns);
  }
  return found;
}

}  // namespace prof::doctor
