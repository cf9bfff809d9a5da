#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collector/tree/trace_builder.hpp"

namespace prof::symbols {

class ModuleSymbols;

// Turns addresses into a trace's frames, while the files are still there. Each is looked up once.
// A frame here is as in tracer/wire/stack_calls.hpp, with a number that add_module() gave.
class Symbolizer {
 public:
  // Whether a frame with no line keeps its address. Without it a function's frames are one.
  enum class Detail : std::uint8_t { Function, Address };

  // A lookup can take seconds. Meanwhile `beat` is called, perhaps on another thread.
  Symbolizer(tree::TraceBuilder& builder, std::function<void()> beat);
  ~Symbolizer();
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;

  std::uint32_t add_module(const std::string& path, const std::string& build_id);
  void add_python_frame(std::uint64_t frame, const Frame& line);
  // The stack with one more frame, and with the functions that were inlined there.
  store::FrameId extend(store::FrameId stack, std::uint64_t frame, Detail detail);
  // Without the innermost frames that only pass a request on, such as operator new.
  store::FrameId without_wrappers(store::FrameId stack) const;

 private:
  // Of prof's libraries, the hooks pass calls on to the program's own code. The recorder does not.
  enum class Role : std::uint8_t { Program, Hooks, Recorder };
  struct Module {
    std::string path;
    std::string build_id;
    Role role = Role::Program;
    bool is_loader = false;
    std::unique_ptr<ModuleSymbols> symbols{};
  };
  struct StoredCall {
    store::CallId of_function;
    store::CallId of_address;
  };
  // Of `calls_`.
  struct Calls {
    std::uint32_t first;
    std::uint32_t count;
  };

  std::optional<store::FrameId> fold_own_frame(store::FrameId& stack, std::uint64_t frame);
  Calls look_up(std::uint64_t frame);
  void add_call(store::FrameNode node);
  ModuleSymbols& symbols_of(Module& module);
  store::LabelId label(std::string_view text);

  tree::TraceBuilder& builder_;
  std::function<void()> beat_;
  std::vector<Module> modules_;
  absl::flat_hash_map<std::pair<std::string, std::string>, std::uint32_t> numbers_;
  std::size_t open_modules_ = 0;
  absl::flat_hash_map<std::uint64_t, Calls> known_;
  std::vector<StoredCall> calls_;
  absl::flat_hash_map<std::uint64_t, store::CallId> python_frames_;
  absl::flat_hash_set<store::LabelId> wrappers_;
  absl::flat_hash_map<store::FrameId, Role> own_frames_;
  std::optional<store::FrameId> cut_;  // the root of the stacks that lack their callers
};

}  // namespace prof::symbols
