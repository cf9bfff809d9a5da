// Examines each process, and keeps the costliest case of each problem.
#include <fmt/format.h>
#include <prof/doctor.hpp>
#include <prof/memory_report.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "collector/base/units.hpp"
#include "collector/doctor/device_time.hpp"
#include "collector/doctor/path.hpp"
#include "collector/doctor/ranks.hpp"

namespace prof {
namespace doctor {
namespace {

std::deque<Patient> admit(Context& context) {
  std::map<ProcessId, std::vector<Track>> tracks;
  for (Track& track : context.trace.tracks()) tracks[track.process].push_back(std::move(track));
  std::deque<Patient> patients;
  for (Process& process : context.trace.processes()) {
    const auto found = tracks.find(process.id);
    if (found == tracks.end()) continue;
    patients.emplace_back(context, std::move(process), std::move(found->second));
    if (length(patients.back().timeline.extent()) == 0) patients.pop_back();
  }
  return patients;
}

// What sets the job's own process apart from its launcher and its loaders.
auto weight_of(const Patient& patient) {
  const bool has_device = std::ranges::contains(patient.tracks, TrackKind::Stream, &Track::kind);
  return std::tuple(has_device, patient.steps.count() > 0, patient.timeline.span_count());
}

std::optional<Finding> find_growth(const Trace& trace, const AllocatorInfo& allocator) {
  std::vector<Leak> sites = memory_leaks(trace, allocator.id, kCulpritsOfAFinding).sites;
  std::erase_if(sites, [](const Leak& site) { return site.holding != Holding::Growing; });
  if (sites.empty()) return std::nullopt;
  std::uint64_t bytes = 0;
  for (const Leak& site : sites) bytes += site.bytes;
  // A program's own bookkeeping grows a little.
  constexpr std::uint64_t kLeastBytes = 1 << 20;
  const MemoryUsage usage = memory_usage(trace, allocator.id);
  if (bytes < std::min(kLeastBytes, usage.peak_allocated_bytes / 100)) return std::nullopt;

  const Leak& first = sites.front();
  const double rate = first.bytes_per_step.value_or(first.bytes_per_second);
  Finding finding =
      finding_of(Problem::MemoryGrowth, 0,
                 fmt::format("{} holds {} that kept growing. The largest part: {}, by {} a {}.",
                             allocator.label(), format_size(bytes), first.site.label(),
                             format_size(static_cast<std::uint64_t>(std::clamp(rate, 0.0, 0x1p62))),
                             first.bytes_per_step ? "step" : "second"));
  finding.process = allocator.process;
  if (allocator.device()) finding.device = allocator.place;
  finding.culprits.push_back({.name = fmt::format("the peak of {}", allocator.label()),
                              .count = 1,
                              .range = {usage.peak_ns, usage.peak_ns}});
  return finding;
}

class Examination {
 public:
  Examination(const Trace& trace, const DoctorOptions& options)
      : context_(trace, options.progress), options_(options), patients_(admit(context_)) {}

  Diagnosis run() {
    Patient* main = nullptr;
    if (!patients_.empty()) main = &*std::ranges::max_element(patients_, {}, weight_of);
    for (Patient& patient : patients_) examine(patient, &patient == main);
    std::ranges::stable_sort(diagnosis_.devices, {}, &DeviceTime::rank);

    RankVerdict verdict = examine_ranks(context_, patients_);
    diagnosis_.ranks = std::move(verdict.ranks);
    if (verdict.straggler) main = add_straggler(*verdict.straggler);
    if (main != nullptr) {
      CriticalPath path = critical_path(main->timeline, main->steady, options_.top);
      path.process = main->process.id;
      path.rank = main->process.rank;
      diagnosis_.critical_path = std::move(path);
      main->timeline.release();
    }
    add_growth();
    keep_the_costliest();
    return std::move(diagnosis_);
  }

 private:
  void add(Finding finding, const Patient& patient) {
    finding.process = patient.process.id;
    finding.rank = patient.process.rank;
    if (finding.share == 0) finding.share = share_in(finding.cost_ns, length(patient.steady));
    found_.push_back(std::move(finding));
  }

  void examine(Patient& patient, bool is_main) {
    std::map<DeviceId, std::vector<TrackId>> streams;
    for (const Track& track : patient.tracks) {
      if (track.kind == TrackKind::Stream) streams[track.device].push_back(track.id);
    }
    bool has_device = false;
    for (const auto& [id, tracks] : streams) {
      const auto device = std::ranges::find(devices_, id, &Device::id);
      if (device == devices_.end()) continue;
      std::optional<DeviceVerdict> verdict =
          examine_device(patient.timeline, patient.steps, tracks, options_);
      if (!verdict) continue;
      has_device = true;
      verdict->time.device = *device;
      verdict->time.rank = patient.process.rank;
      diagnosis_.devices.push_back(std::move(verdict->time));
      for (Finding& finding : verdict->findings) {
        finding.device = device->label();
        add(std::move(finding), patient);
      }
    }
    if (!has_device && (is_main || patient.steps.count() > 0)) {
      for (Finding& finding : examine_host(patient.timeline, patient.steps))
        add(std::move(finding), patient);
    }
    if (std::optional<Finding> slow = patient.steps.find_slow(patient.timeline))
      add(std::move(*slow), patient);
    patient.timeline.release();
  }

  // The others' collectives were waiting, not communicating, for as long as it was late.
  Patient* add_straggler(Finding straggler) {
    const auto patient = std::ranges::find(patients_, straggler.process,
                                           [](const Patient& one) { return one.process.id; });
    const ProcessId process = straggler.process;
    std::erase_if(found_, [&](const Finding& finding) {
      return finding.id == id_of(Problem::ExposedCommunication) && finding.process != process;
    });
    add(std::move(straggler), *patient);
    return &*patient;
  }

  void add_growth() {
    const std::vector<Process> processes = context_.trace.processes();
    for (const AllocatorInfo& allocator : context_.trace.allocators()) {
      std::optional<Finding> finding = find_growth(context_.trace, allocator);
      context_.meter.report();
      if (!finding) continue;
      const auto process = std::ranges::find(processes, allocator.process, &Process::id);
      if (process != processes.end()) finding->rank = process->rank;
      found_.push_back(std::move(*finding));
    }
  }

  // Ranks run at the same time, so their costs do not add up.
  void keep_the_costliest() {
    std::ranges::stable_sort(found_, std::greater(), &Finding::cost_ns);
    for (const Finding& finding : found_) {
      if (std::ranges::contains(diagnosis_.findings, finding.id, &Finding::id)) continue;
      Finding& kept = diagnosis_.findings.emplace_back(finding);
      if (const auto others = std::ranges::count(found_, finding.id, &Finding::id) - 1; others > 0)
        kept.evidence +=
            fmt::format(" It also shows on {}.",
                        count_of(others, "other device or process", "other devices or processes"));
    }
  }

  Context context_;
  const DoctorOptions& options_;
  std::vector<Device> devices_ = context_.trace.devices();
  std::deque<Patient> patients_;
  std::vector<Finding> found_;
  Diagnosis diagnosis_;
};

}  // namespace
}  // namespace doctor

std::string_view to_string(IdleCause cause) {
  constexpr std::array kNames{"host", "data", "stream", "queue", "unknown"};
  return kNames.at(static_cast<std::size_t>(cause));
}

std::string_view to_string(PathPart part) {
  constexpr std::array kNames{"host", "untraced", "compute", "communication", "transfer", "gap"};
  return kNames.at(static_cast<std::size_t>(part));
}

Diagnosis diagnose(const Trace& trace, const DoctorOptions& options) {
  return doctor::Examination(trace, options).run();
}

}  // namespace prof
