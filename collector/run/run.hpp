// Runs a command and records it: the work of `prof run`.
#pragma once

#include <prof/error.hpp>
#include <prof/kind.hpp>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "collector/drain/flight_recorder.hpp"

namespace prof::run {

// The command could not be started. The statuses are those of env(1).
class RunError : public Error {
 public:
  static constexpr int kOwnFailure = 125;
  static constexpr int kCannotExecute = 126;
  static constexpr int kNotFound = 127;

  RunError(const std::string& message, int status) : Error(message), status_(status) {}
  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

// It is no divisor of a round period, with which it could fall into step.
constexpr std::uint32_t kDefaultSampleHz = 99;
constexpr std::uint32_t kMaxSampleHz = 10'000;

// When a run records. By default, always.
struct Windows {
  struct Steps {
    std::uint64_t first = 0;
    std::uint64_t end = 0;  // the first that is not recorded
  };

  bool is_paused = false;  // until the program, or a command, resumes it
  std::int64_t delay_ns = 0;
  std::optional<std::int64_t> duration_ns{};  // from when it first records
  std::optional<Steps> steps{};

  [[nodiscard]] bool starts_paused() const {
    return is_paused || delay_ns > 0 || (steps && steps->first > 0);
  }
};

struct RunOptions {
  std::vector<std::string> command;
  // A .profdb. With `pick_name` it is a stem, to which a free number and the extension are added.
  std::filesystem::path output;
  bool pick_name = false;
  bool replace = false;
  Level level = Level::Default;
  Windows windows{};
  drain::KeepLast keep_last{};
  std::optional<std::string> artifacts{};  // for wire::kArtifactsVariable
  bool traces_devices = true;
  bool python_calls = false;
  // The mean bytes between samples of the heap, or 0 for every allocation.
  std::optional<std::uint64_t> heap{};
  // 0 is none. Only a rate that was asked for falls back on a timer in the program.
  std::optional<std::uint32_t> sample_hz{};
  std::vector<std::filesystem::path> plugins{};
  std::filesystem::path library_folder{};  // of prof's own
  // Called at once if the recording fails. The command runs on.
  std::function<void(const std::string&)> on_failure;
};

struct RunResult {
  std::filesystem::path trace;
  int exit_status = 0;  // the command's, or 128 + its signal
  bool died_of_ctrl_c = false;
  bool recorded_all = true;
  bool was_ever_on = true;
  std::string sampling_problem{};  // why no CPU samples could be taken
};

// Returns when the command exits. Throws only before it starts. The caller has one thread.
RunResult run_command(const RunOptions& options);

// Replaces %h, %p, %r and %% by the host, prof's pid, the rank (or 0) and %.
// In a job of several ranks, it adds the rank if another could have the same name.
std::filesystem::path output_path(std::string_view pattern);
// The same where no name is given, without the extension.
std::string default_stem(const std::filesystem::path& program);

}  // namespace prof::run
