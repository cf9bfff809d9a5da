#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <set>

#include "cli/commands.hpp"
#include "cli/reports.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/text.hpp"
#include "collector/base/units.hpp"

namespace prof::cli {
namespace {

constexpr std::size_t kProcessesShown = 30;

std::string local_time(const std::string& unix_ns) {
  const std::time_t seconds = std::strtoll(unix_ns.c_str(), nullptr, 10) / 1'000'000'000;
  std::tm time{};
  localtime_r(&seconds, &time);
  return fmt::format("{:%Y-%m-%d %H:%M:%S}", time);
}

void print_info(Output& out, const Trace& trace) {
  const TraceInfo info = trace.info();
  const std::vector<Process> processes = trace.processes();
  const auto line = [&](std::string_view label, const std::string& text) {
    out << fmt::format("{:<10}{}\n", label, printable(text));
  };
  const auto property = [&](std::string_view label, const std::string& key, auto format) {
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
  std::set<std::string> devices;
  for (const Device& device : trace.devices())
    devices.insert(fmt::format("{}, {}", device.label(), device.name));
  for (const std::string& device : devices) line("Device", device);
  for (const std::string& caveat : caveats_of(trace)) line("Note", caveat);
  if (info.start_ns > 0) line("Note", "CPU, memory and I/O below are those of the whole run");
  out << "\n";
  print_process_tree(out, processes, kProcessesShown);
  print_remainder(out, kProcessesShown, processes.size(), "processes", "--json lists all");
}

}  // namespace

void info(const Input& input, bool check) {
  const Trace trace = input.open();
  if (check) {
    trace.check(ProgressLine("Checking").callback());
    print_message("the whole file was read, and is sound");
  }
  Output out(STDOUT_FILENO);
  if (input.json) {
    out << describe(trace.info(), trace.processes(), trace.devices(), trace.losses())
               .dump(2, ' ', false, Json::error_handler_t::replace)
        << "\n";
  } else {
    print_info(out, trace);
  }
  out.flush();
}

}  // namespace prof::cli
