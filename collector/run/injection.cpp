#include "collector/run/injection.hpp"

#include <absl/strings/str_split.h>
#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "collector/base/system.hpp"
#include "collector/devices/probe.hpp"
#include "tracer/cuda/device_node.hpp"
#include "tracer/wire/device_calls.hpp"
#include "tracer/wire/python_calls.hpp"
#include "tracer/wire/stack_calls.hpp"

namespace prof::run {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> list_in(const char* name) {
  return absl::StrSplit(variable(name), ':', absl::SkipEmpty());
}

void set_list(Injection& injection, const char* name, const std::vector<std::string>& items) {
  injection.variables.emplace_back(name, fmt::format("{}", fmt::join(items, ":")));
}

// For a variable that names one tool. An outer `prof run` does not count as another.
void claim(Injection& injection, const char* name, const fs::path& library, std::string_view what) {
  if (library.empty()) return;
  if (const fs::path tool = variable(name);
      !tool.empty() && tool.filename() != library.filename()) {
    injection.warnings.push_back(fmt::format("{} not recorded: {} gives them to another tool, {}",
                                             what, name, tool.filename().string()));
  } else {
    injection.variables.emplace_back(name, library);
  }
}

void add_built_in_plugins(Injection& injection, const fs::path& folder) {
  const fs::path cuda = own_library(folder, "cuda");
  claim(injection, "CUDA_INJECTION64_PATH", cuda, "CUDA calls and kernels were");
  if (cuda.empty()) {
    injection.cuda_problem = "this prof was built without its CUDA plug-in";
  } else if (!cuda::has_device_node()) {
    injection.cuda_problem = "there is no NVIDIA driver on this machine";
  }
  if (const fs::path layer = own_library(folder, "opencl"); !layer.empty()) {
    std::vector<std::string> layers = list_in("OPENCL_LAYERS");
    std::erase_if(layers,
                  [&](const fs::path& other) { return other.filename() == layer.filename(); });
    layers.push_back(layer);
    set_list(injection, "OPENCL_LAYERS", layers);
  }
}

// These are preloaded, since nothing else would load them, and so that they can interpose on their
// vendor's calls. A library that cannot be loaded would stop every program, so each is tried first.
std::vector<std::string> add_given_plugins(Injection& injection, const RunOptions& options) {
  std::vector<std::string> paths;
  const std::vector<std::string> built_in{"cuda", "opencl"};
  for (const devices::Probed& plugin :
       devices::probe(options.plugins, devices::Depth::Table, built_in)) {
    const bool can_be_listed = plugin.path.native().find_first_of(":\n") == std::string::npos &&
                               !plugin.path.filename().native().contains(' ');
    if (!plugin.type.empty() && can_be_listed) {
      paths.push_back(plugin.path);
      continue;
    }
    injection.warnings.push_back(
        fmt::format("the plug-in {} was skipped: {}", plugin.path.filename().string(),
                    plugin.type.empty()
                        ? plugin.problem
                        : "LD_PRELOAD cannot take a colon in its path, or a space in its name"));
  }
  if (paths.empty()) return paths;
  injection.variables.emplace_back(wire::kPluginsVariable,
                                   fmt::format("{}", fmt::join(paths, "\n")));

  // The host comes first, since the loader runs constructors from the last to the first.
  paths.insert(paths.begin(), own_library(options.library_folder, "devices"));
  return paths;
}

void add_python_agent(Injection& injection, const RunOptions& options) {
  std::error_code absent;
  const fs::path folder = fs::canonical(options.library_folder / "prof/python", absent);
  if (absent || folder.native().contains(':')) {
    if (options.python_calls)
      throw Error(
          "--python-calls needs a prof that was built with Python's headers, in a path with no "
          "colon");
    return;
  }
  // An empty entry of the user's stands for the current folder, so theirs is kept as it is.
  const std::string given = variable("PYTHONPATH");
  injection.variables.emplace_back("PYTHONPATH",
                                   folder.string() + (given.empty() ? "" : ':' + given));
  injection.variables.emplace_back(wire::kPythonCallsVariable, options.python_calls ? "1" : "0");
}

// `first` go before the user's own, such as an allocator, and `last` after them.
void preload(Injection& injection, const std::vector<std::string>& first,
             const std::vector<std::string>& last) {
  if (first.empty() && last.empty()) return;
  std::vector<std::string> preloads;
  std::vector<std::string> folders = list_in("LD_LIBRARY_PATH");
  const auto add = [&](const fs::path& path) {
    const bool has_space = path.native().contains(' ');
    preloads.push_back(has_space ? path.filename() : path);
    if (has_space) folders.push_back(path.parent_path());
  };
  std::ranges::for_each(first, add);
  std::ranges::copy(list_in("LD_PRELOAD"), std::back_inserter(preloads));
  std::ranges::for_each(last, add);
  set_list(injection, "LD_PRELOAD", preloads);
  if (!folders.empty()) set_list(injection, "LD_LIBRARY_PATH", folders);
  // AddressSanitizer would refuse to start behind a preload.
  std::vector<std::string> sanitizer_options = list_in("ASAN_OPTIONS");
  sanitizer_options.emplace_back("verify_asan_link_order=0");
  set_list(injection, "ASAN_OPTIONS", sanitizer_options);
}

}  // namespace

fs::path find_command(const std::string& command) {
  const bool is_path = command.contains('/');
  for (const fs::path folder : is_path ? std::vector<std::string>{""} : list_in("PATH")) {
    if (access((folder / command).c_str(), X_OK) == 0) return folder / command;
  }
  return {};
}

fs::path own_library(const fs::path& folder, std::string_view name) {
  std::error_code absent;
  return fs::canonical(folder / fmt::format("libprof-{}.so", name), absent);
}

Injection plan_injection(const RunOptions& options, std::int64_t timer_ns) {
  Injection injection;
  claim(injection, "NVTX_INJECTION64_PATH", own_library(options.library_folder, "nvtx"),
        "NVTX ranges were");
  add_python_agent(injection, options);
  std::vector<std::string> plugins;
  if (options.traces_devices) {
    add_built_in_plugins(injection, options.library_folder);
    plugins = add_given_plugins(injection, options);
  }
  std::vector<std::string> hooks;
  const auto add_hooks = [&](std::string_view name, const char* setting, auto value) {
    hooks.push_back(own_library(options.library_folder, name));
    if (hooks.back().empty() || hooks.back().contains(':')) {
      throw Error(fmt::format("libprof-{}.so is not in {}, or that path has a colon", name,
                              options.library_folder.lexically_normal().string()));
    }
    injection.variables.emplace_back(setting, std::to_string(value));
  };
  if (options.heap) add_hooks("heap", wire::kHeapVariable, *options.heap);
  if (timer_ns != 0) add_hooks("timer", wire::kTimerVariable, timer_ns);
  preload(injection, hooks, plugins);
  return injection;
}

// Its string tables have the names of its sections, of its libraries and of what it imports.
bool is_cuda_program(const std::string& command) {
  constexpr std::size_t kLargestTable = 1 << 20;
  const Descriptor file(open(find_command(command).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const auto read_at = [&](void* data, std::size_t size, std::uint64_t offset) {
    return pread(file.get(), data, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
  };
  Elf64_Ehdr header{};
  if (!read_at(&header, sizeof header, 0) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return false;
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  if (!read_at(sections.data(), sections.size() * sizeof(Elf64_Shdr), header.e_shoff)) return false;
  return std::ranges::any_of(sections, [&](const Elf64_Shdr& section) {
    if (section.sh_type != SHT_STRTAB) return false;
    std::string names(std::min<std::size_t>(section.sh_size, kLargestTable), '\0');
    return read_at(names.data(), names.size(), section.sh_offset) &&
           (names.contains(".nv_fatbin") || names.contains("libcudart"));
  });
}

}  // namespace prof::run
