#include "collector/run/reach.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>

#include "collector/process/proc_files.hpp"
#include "collector/run/injection.hpp"
#include "collector/symbols/elf_file.hpp"

namespace prof::run {
namespace {

namespace fs = std::filesystem;

// The kernel stops perf_event for a program that gains rights, and the loader ignores preloads.
bool gains_rights(const fs::path& program) {
  struct stat status{};
  return stat(program.c_str(), &status) == 0 &&
         (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
          ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()));
}

// The loader itself has no interpreter either, but it has a name.
bool is_static(const fs::path& program) {
  const std::unique_ptr<symbols::ElfFile> file = symbols::ElfFile::open(program);
  return file && std::ranges::count(file->segments(), PT_INTERP, &GElf_Phdr::p_type) == 0 &&
         !program.filename().native().starts_with("ld-");
}

// The agent starts before any of the program does. A process that has just ended has no library.
bool is_python_without_agent(const Process& process) {
  constexpr std::int64_t kLongPastItsStartNs = 200'000'000;
  const auto pid = static_cast<pid_t>(process.pid);
  return process.name.starts_with("python") && process.cpu_ns > kLongPastItsStartNs &&
         !process::has_library(pid, "/_prof_agent/") && process::has_library(pid, "/libc");
}

}  // namespace

void ReachCheck::check_command(const std::string& command, tree::TraceBuilder& builder) {
  std::error_code absent;
  check(fs::canonical(find_command(command), absent), builder);
}

void ReachCheck::check_process(const Process& process, tree::TraceBuilder& builder) {
  if (is_python_without_agent(process)) {
    builder.warn(
        "a Python ran without prof's agent, so its PyTorch, garbage collection and calls were not "
        "recorded. That takes CPython 3.10 or later with its GIL, none of -I, -E and -S, and "
        "PYTHONPATH added to and not replaced, as in PYTHONPATH=$PYTHONPATH:src");
  }
  const auto pid = static_cast<pid_t>(process.pid);
  std::error_code error;
  const fs::path program = fs::read_symlink(fmt::format("/proc/{}/exe", pid), error);
  if (!error) return check(program, builder);
  // That link is hidden when the process has gained rights.
  if (const std::vector<std::string> arguments = process::read_arguments(pid); !arguments.empty())
    check_command(arguments.front(), builder);
}

void ReachCheck::check(const fs::path& program, tree::TraceBuilder& builder) {
  const bool is_setuid = gains_rights(program);
  std::vector<std::string_view> missed;
  if (wants_heap_) missed.emplace_back("heap");
  if (is_setuid ? wants_samples_ : uses_timer_) missed.emplace_back("CPU samples");
  if (is_setuid) missed.emplace_back("scopes");
  if (missed.empty() || !(is_setuid || is_static(program)) || !warned_of_.insert(program).second)
    return;
  builder.warn(fmt::format("{} is {}, so its {} could not be recorded", program.filename().string(),
                           is_setuid ? "setuid or setgid" : "linked statically",
                           fmt::join(missed, " and ")));
}

}  // namespace prof::run
