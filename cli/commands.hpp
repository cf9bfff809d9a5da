// What each command does once its arguments are parsed. They throw Error for bad input.
#pragma once

#include <prof/export.hpp>
#include <prof/summary.hpp>
#include <prof/trace.hpp>

#include <optional>
#include <string>
#include <vector>

#include "viewer/arguments.hpp"

namespace prof::cli {

// The arguments of every command that reads a trace.
struct Input {
  std::string file;
  std::optional<std::string> range;
  bool json = false;

  [[nodiscard]] Trace open() const;
};

struct RunArguments {
  std::vector<std::string> command;
  std::optional<std::string> output;
  Level level = Level::Default;
  std::vector<std::string> plugins;
  bool heap = false;
  std::optional<std::string> heap_sample;
  std::optional<std::uint32_t> sample_hz;
  bool python_calls = false;
  bool no_device = false;
  bool paused = false;
  std::optional<std::string> delay;
  std::optional<std::string> duration;
  std::optional<std::string> steps;
  std::optional<std::string> keep_last;
  std::optional<std::string> slow_step;
  std::optional<std::uint32_t> max_windows;
  std::optional<std::string> artifacts;
  bool force = false;
  bool quiet = false;
};

enum class View : std::uint8_t {
  Spans,
  Processes,
  Kernels,
  Transfers,
  Devices,
  Samples,
  Executor,
  Precision,
  Artifacts,
  Scopes,
  Kinds,
  Phases,
  Overlap,
  Operators,
  Memory
};

struct SummaryArguments {
  View view = View::Spans;
  std::vector<std::string> classes;  // each NAME=CLASS
  std::optional<SortKey> sort;
  std::optional<std::size_t> top;
};

struct TreeArguments {
  std::uint32_t depth = UINT32_MAX;
  std::optional<std::size_t> top;
  bool bottom_up = false;
};

struct DevicesArguments {
  std::optional<std::string> name;
  std::vector<std::string> plugins;
  bool json = false;
};

// Returns the exit status.
int run(const RunArguments& arguments);

void info(const Input& input, bool check);
void summary(const Input& input, const SummaryArguments& arguments);
void tree(const Input& input, const TreeArguments& arguments);
void query(const Input& input, const std::string& sql);
void export_to(const Input& input, const std::string& output, const ExportOptions& options);
void export_artifacts_to(const Input& input, const std::string& folder, bool force);
void import_to(const Input& input, const std::string& output, bool force);

// Becomes the viewer, which is a program of its own so that this one runs without Qt.
[[noreturn]] void view(const viewer::Arguments& arguments);

void list_devices(const DevicesArguments& arguments);

// Relative to this program, so that an installed tree can be moved.
std::filesystem::path library_folder();
// Absolute, since the program may change its folder.
std::vector<std::filesystem::path> plugin_paths(const std::vector<std::string>& given);

// With a progress line, and without leaving half a file at Ctrl-C.
void export_with_progress(const Trace& trace, const std::string& output, ExportOptions options);

}  // namespace prof::cli
