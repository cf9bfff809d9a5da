#include "collector/process/proc_files.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <dirent.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <memory>

#include "collector/base/system.hpp"
#include "tracer/wire/clock.hpp"

namespace prof::process {
namespace {

std::optional<std::string> read_proc(pid_t pid, std::string_view file) {
  return read_file(fmt::format("/proc/{}/{}", pid, file));
}

template <class Number>
std::optional<Number> parse(std::string_view text) {
  Number number{};
  return absl::SimpleAtoi({text.data(), text.size()}, &number) ? std::optional(number)
                                                               : std::nullopt;
}

// The number after `key` in a file of "key: number [unit]" lines.
std::optional<std::int64_t> field(const std::string& text, std::string_view key) {
  const std::size_t found = text.find(key);
  if (found == std::string::npos) return std::nullopt;
  return std::strtoll(text.c_str() + found + key.size(), nullptr, 10);
}

std::vector<std::string> split(const std::string& text, char separator) {
  return absl::StrSplit(text, separator, absl::SkipEmpty());
}

std::optional<Io> parse_io(const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  return Io{.read_bytes = field(*text, "rchar:").value_or(0),
            .written_bytes = field(*text, "wchar:").value_or(0)};
}

}  // namespace

std::optional<Stat> read_stat(pid_t pid) {
  const std::optional<std::string> text = read_proc(pid, "stat");
  if (!text) return std::nullopt;
  // The name is in parentheses, and may have some of its own.
  const std::size_t open = text->find('(');
  const std::size_t close = text->rfind(')');
  if (open == std::string::npos || close == std::string::npos) return std::nullopt;
  const std::vector<std::string> fields = split(text->substr(close + 1), ' ');
  const auto number = [&](std::size_t position) {  // as proc(5) counts them
    return position - 3 < fields.size() ? parse<std::uint64_t>(fields[position - 3]).value_or(0)
                                        : 0;
  };
  if (fields.empty()) return std::nullopt;
  return Stat{.short_name = text->substr(open + 1, close - open - 1),
              // The main thread can exit before the others.
              .has_exited = (fields[0] == "Z" || fields[0] == "X") && number(20) <= 1,
              .parent = static_cast<pid_t>(number(4)),
              .reaped_faults = number(11),
              .start_ticks = number(22),
              .stack_address = number(28),
              .wait_status = static_cast<int>(number(52))};
}

std::optional<Memory> read_memory(pid_t pid) {
  const std::string text = read_proc(pid, "status").value_or("");
  const std::optional<std::int64_t> resident = field(text, "\nVmRSS:");
  if (!resident) return std::nullopt;
  return Memory{.resident_bytes = *resident * 1024,
                .peak_resident_bytes = field(text, "\nVmHWM:").value_or(0) * 1024};
}

std::optional<Io> read_io_with_reaped_children(pid_t pid) { return parse_io(read_proc(pid, "io")); }

std::optional<Io> read_io_of_main_thread(pid_t pid) {
  return parse_io(read_proc(pid, fmt::format("task/{}/io", pid)));
}

std::optional<std::int64_t> read_cpu_ns(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
    return std::nullopt;
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

std::vector<std::string> read_arguments(pid_t pid) {
  return split(read_proc(pid, "cmdline").value_or(""), '\0');
}

std::vector<std::string> read_environment(pid_t pid) {
  return split(read_proc(pid, "environ").value_or(""), '\0');
}

std::int64_t age_at_most_ns(const Stat& stat) {
  return wire::read_ns(CLOCK_BOOTTIME) -
         static_cast<std::int64_t>(stat.start_ticks) * (1'000'000'000 / sysconf(_SC_CLK_TCK));
}

bool is_own_user(pid_t pid) {
  const std::string ids = fmt::format("\nUid:\t{0}\t{0}\t{0}\t", geteuid());
  return geteuid() == 0 || read_proc(pid, "status").value_or("").contains(ids);
}

bool shares_our_network(pid_t pid) {
  std::error_code unknown;
  return std::filesystem::equivalent("/proc/self/ns/net", fmt::format("/proc/{}/ns/net", pid),
                                     unknown) ||
         unknown;
}

bool has_library(pid_t pid, std::string_view name) {
  return read_proc(pid, "maps").value_or("").contains(name);
}

std::vector<pid_t> list_pids() {
  std::vector<pid_t> pids;
  const auto close = [](DIR* folder) { closedir(folder); };
  const std::unique_ptr<DIR, decltype(close)> folder(opendir("/proc"));
  if (!folder) return pids;
  while (const dirent* entry = readdir(folder.get())) {
    if (const std::optional<pid_t> pid = parse<pid_t>(entry->d_name)) pids.push_back(*pid);
  }
  std::ranges::sort(pids);
  return pids;
}

std::string read_last_pid() {
  const std::string load = read_file("/proc/loadavg").value_or("");
  return load.substr(load.rfind(' ') + 1);
}

SystemCpu read_system_cpu() {
  const std::string text = read_file("/proc/stat", 256).value_or("");
  const std::vector<std::string> fields = split(text.substr(0, text.find('\n')), ' ');
  constexpr std::size_t kIdle = 4;
  constexpr std::size_t kWaitingForIo = 5;
  constexpr std::size_t kGuest = 9;  // counted in the user time too
  SystemCpu cpu;
  for (std::size_t index = 1; index < std::min(fields.size(), kGuest); ++index) {
    const std::uint64_t ticks = parse<std::uint64_t>(fields[index]).value_or(0);
    cpu.total += ticks;
    cpu.busy += index == kIdle || index == kWaitingForIo ? 0 : ticks;
  }
  return cpu;
}

}  // namespace prof::process
