// What /proc says about processes. proc(5) describes the files.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace prof::process {

struct Stat {
  std::string short_name;  // 15 bytes at most
  bool has_exited = false;
  pid_t parent = 0;
  std::uint64_t reaped_faults = 0;  // grows when it reaps a child
  std::uint64_t start_ticks = 0;    // tells it from an earlier process with its pid
  std::uint64_t stack_address = 0;  // changes with exec
  int wait_status = 0;
};

struct Memory {
  std::int64_t resident_bytes = 0;
  std::int64_t peak_resident_bytes = 0;
};

// What passed through read and write calls, from any kind of file.
struct Io {
  std::int64_t read_bytes = 0;
  std::int64_t written_bytes = 0;
};

struct SystemCpu {
  std::uint64_t busy = 0;
  std::uint64_t total = 0;
};

// Each is empty if the process is gone, or is not ours to look at.
std::optional<Stat> read_stat(pid_t pid);
std::optional<Memory> read_memory(pid_t pid);
std::optional<Io> read_io_with_reaped_children(pid_t pid);
std::optional<Io> read_io_of_main_thread(pid_t pid);
std::optional<std::int64_t> read_cpu_ns(pid_t pid);
std::vector<std::string> read_arguments(pid_t pid);
// As NAME=value.
std::vector<std::string> read_environment(pid_t pid);

std::int64_t age_at_most_ns(const Stat& stat);
bool is_own_user(pid_t pid);
bool shares_our_network(pid_t pid);
// Whether it has mapped a file with `name` in its path.
bool has_library(pid_t pid, std::string_view name);

// In order.
std::vector<pid_t> list_pids();
// Changes whenever a process or thread starts anywhere in the system.
std::string read_last_pid();
SystemCpu read_system_cpu();

}  // namespace prof::process
