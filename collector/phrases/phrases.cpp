#include "collector/phrases/phrases.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <prof/stacks.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ctime>
#include <set>

#include "collector/base/loss_causes.hpp"
#include "collector/base/units.hpp"
#include "collector/phrases/breakdowns.hpp"

namespace prof::phrases {
namespace {

std::string local_time(const std::string& unix_ns) {
  const std::time_t seconds = std::strtoll(unix_ns.c_str(), nullptr, 10) / 1'000'000'000;
  std::tm time{};
  localtime_r(&seconds, &time);
  return fmt::format("{:%Y-%m-%d %H:%M:%S}", time);
}

}  // namespace

std::string size_of_file(const std::filesystem::path& path) {
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(path, error);
  return error ? "no longer there" : format_bytes(static_cast<std::int64_t>(bytes));
}

std::string describe_end(const Process& process) {
  if (process.signal) {
    const char* name = sigabbrev_np(static_cast<int>(*process.signal));
    return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", *process.signal);
  }
  if (process.exit_code) return fmt::format("exit {}", *process.exit_code);
  return process.running ? "running" : "exited";
}

std::string explain_no_samples(const std::string& problem) {
  return fmt::format("no CPU samples were taken: {}; prof run --sample HZ takes them with a timer",
                     problem);
}

std::vector<std::string> caveats_of(const Trace& trace) {
  const TraceInfo info = trace.info();
  std::vector<std::string> caveats = info.warnings;
  std::map<std::string, std::int64_t> lost;
  for (const Loss& loss : trace.losses()) lost[loss.cause] += loss.count;
  for (const auto& [name, count] : lost) {
    caveats.push_back(fmt::format("{} lost: {}", count_of(count, "event"), cause::explain(name)));
  }
  if (info.unfinished_spans > 0) {
    caveats.push_back(fmt::format("{} never ended, and {} until the last known time of the process",
                                  count_of(info.unfinished_spans, "span"),
                                  info.unfinished_spans == 1 ? "counts" : "count"));
  }
  if (info.stalls > 0) {
    caveats.push_back(
        fmt::format("threads waited {} in all for the collector; that is listed as overhead",
                    format_duration(info.stall_ns)));
  }
  constexpr int kWorthMentioningPercent = 10;
  if (const int percent = sampling_of(trace).unsampled_percent;
      percent >= kWorthMentioningPercent) {
    caveats.push_back(fmt::format(
        "{}% of the run's CPU time has no samples: threads and processes that do little get none, "
        "and the kernel's time may be left out",
        percent));
  }
  return caveats;
}

std::string marked_name(const std::string& name, std::int64_t calls, std::int64_t unfinished) {
  if (unfinished == 0) return name;
  return fmt::format("{} ({}unfinished)", name, calls > 1 ? format_count(unfinished) + " " : "");
}

std::string rate_text(double bytes) {
  return '+' + format_size(static_cast<std::uint64_t>(std::min(std::round(bytes), 0x1p62)));
}

std::string to_text(const Query::Value& value) {
  std::string text;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{}", *real);
  if (const auto* view = std::get_if<std::string_view>(&value)) return std::string(*view);
  if (!std::holds_alternative<std::span<const std::byte>>(value)) return "NULL";
  for (const std::byte byte : std::get<std::span<const std::byte>>(value))
    text += fmt::format("{:02x}", static_cast<int>(byte));
  return text;
}

std::vector<Fact> facts_of(const Trace& trace) {
  const TraceInfo info = trace.info();
  const std::vector<Process> processes = trace.processes();
  std::vector<Fact> facts;
  const auto line = [&](const char* label, std::string text) {
    facts.push_back({label, std::move(text)});
  };
  const auto property = [&](const char* label, const std::string& key, auto format) {
    if (const auto found = info.properties.find(key); found != info.properties.end())
      line(label, format(found->second));
  };
  line("File", fmt::format("{} ({}, format {})", trace.path().string(), size_of_file(trace.path()),
                           info.format_version));
  property("Command", "command", std::identity());
  property("Started", "start_unix_ns", local_time);
  line("Duration", format_duration(info.duration_ns) +
                       (info.start_ns > 0
                            ? fmt::format(", from {} into the run", format_duration(info.start_ns))
                            : ""));
  if (!info.complete) {
    line("Ended", "cut short, or still recording");
  } else if (!processes.empty() && !processes.front().running) {
    line("Ended", describe_end(processes.front()));
  }
  line("Holds",
       fmt::format("{} on {}, {}, {}", count_of(info.spans, "span"), count_of(info.tracks, "track"),
                   count_of(info.instants, "instant"),
                   count_of(info.counter_samples, "counter sample")) +
           (info.memory_events > 0 ? ", " + count_of(info.memory_events, "memory event") : ""));
  const std::string lost =
      info.dropped_events == 0 ? "nothing" : count_of(info.dropped_events, "event");
  line("Lost", info.complete ? lost : lost + " before the last commit, and all after it");
  property("Machine", "system_cpu_percent",
           [](const std::string& percent) { return percent + "% busy"; });
  const Sampling sampling = sampling_of(trace);
  if (const std::int64_t samples = count_samples(trace); samples > 0) {
    line("CPU", fmt::format("{}, one every {}", count_of(samples, "sample"),
                            format_duration(sampling.period_ns)));
  } else if (!sampling.problem.empty()) {
    line("CPU", explain_no_samples(sampling.problem));
  }
  std::set<std::string> devices;
  for (const Device& device : trace.devices())
    devices.insert(fmt::format("{}, {}", device.label(), device.name));
  for (const std::string& device : devices) line("Device", device);
  for (const std::string& caveat : caveats_of(trace)) line("Note", caveat);
  if (info.start_ns > 0) line("Note", "CPU, memory and I/O below are those of the whole run");
  return facts;
}

std::vector<Fact> facts_of(const AllocatorInfo& allocator, const MemoryFailure& failure) {
  return {{"Requested", format_size(failure.requested_bytes) +
                            (failure.pool.empty() ? "" : " from the pool " + failure.pool)},
          {"Free", fmt::format("{}, the largest block {}", format_size(failure.free_bytes),
                               format_size(failure.largest_free_bytes))},
          {"Allocated",
           fmt::format("{} of {} reserved{}", format_size(failure.allocated_bytes),
                       format_size(failure.reserved_bytes),
                       allocator.capacity_bytes != 0
                           ? ", with a capacity of " + format_size(allocator.capacity_bytes)
                           : "")},
          {"Verdict", fmt::format("{}. {}", to_string(failure.verdict), failure.explanation)}};
}

std::string attempts_of(const MemoryFailure& failure) {
  std::string tried;
  for (const MemoryIncident& attempt : failure.attempts)
    tried += fmt::format("{} {} gained {}", tried.empty() ? "Already tried:" : ",", attempt.kind,
                         format_size(attempt.bytes));
  return tried.empty() ? tried : tried + '.';
}

std::string last_resort_for(const MemoryFailure& failure) {
  if (failure.largest_usable_bytes >= failure.requested_bytes ||
      std::ranges::any_of(failure.remedies, [](const Remedy& one) { return !one.advice.empty(); }))
    return {};
  return "The allocator had room for a new segment, so the memory below it ran out first: look at "
         "what else uses that.";
}

Titles::Titles(const Trace& trace) {
  const std::vector<AllocatorInfo>& allocators = trace.allocators();
  if (std::ranges::all_of(allocators, [&](const AllocatorInfo& one) {
        return one.process == allocators[0].process;
      }))
    return;
  for (const auto& [process, title] : titles_of_processes(trace))
    processes_[process] = " in " + title;
}

std::map<ProcessId, std::string> titles_of_processes(const Trace& trace) {
  std::map<ProcessId, std::string> titles;
  for (const Process& process : trace.processes()) {
    titles[process.id] = fmt::format("{} (pid {}{})", process.name, process.pid,
                                     process.rank ? fmt::format(", rank {}", *process.rank) : "");
  }
  return titles;
}

std::string Titles::in(ProcessId process) const {
  const auto found = processes_.find(process);
  return found != processes_.end() ? found->second : "";
}

std::string hex(std::uint64_t address) { return fmt::format("{:#x}", address); }

std::string describe_steps(const StepAccount& account) {
  const std::int64_t steps = account[TimeClass::Step].count;
  if (!account.has_steps)
    return "no steps, so all of its " + format_duration(account.total_ns()) + " count as one";
  return fmt::format("{} of {} on average, {} in all", count_of(steps, "step"),
                     format_duration(account.total_ns() / std::max<std::int64_t>(steps, 1)),
                     format_duration(account.total_ns()));
}

}  // namespace prof::phrases
