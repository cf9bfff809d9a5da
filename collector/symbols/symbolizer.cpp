#include "collector/symbols/symbolizer.hpp"

#include <fmt/format.h>

#include <future>

#include "collector/base/stack_names.hpp"
#include "collector/symbols/module_symbols.hpp"
#include "tracer/wire/python_calls.hpp"
#include "tracer/wire/quiet_thread.hpp"
#include "tracer/wire/stack_calls.hpp"

namespace prof::symbols {
namespace {

using store::FrameId;
using store::FrameNode;

// Past these, all are forgotten and read again as they are needed.
constexpr std::size_t kMaxOpenModules = 128;
constexpr std::size_t kMaxCalls = 1 << 20;

// Calls `beat` on another thread for as long as it lasts.
class Heartbeat {
 public:
  explicit Heartbeat(const std::function<void()>& beat)
      : thread_(wire::start_quiet_thread("prof-heartbeat", [&beat, end = end_.get_future()] {
          while (end.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout)
            beat();
        })) {}
  ~Heartbeat() {
    end_.set_value();
    thread_.join();
  }
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;

 private:
  std::promise<void> end_;
  std::thread thread_;
};

std::string_view name_of_mark(std::uint64_t frame) {
  if (frame == wire::kCutStack) return stack_name::kCut;
  return frame == wire::kInKernel ? stack_name::kKernel : stack_name::kUnknown;
}

// Some builds of libstdc++ have an aligned_alloc of their own, between `new` and the C library.
bool is_wrapper(std::string_view function) {
  return function.starts_with("operator new(") || function.starts_with("operator new[](") ||
         function == "aligned_alloc" || function.starts_with("prof::Allocator::");
}

}  // namespace

Symbolizer::Symbolizer(tree::TraceBuilder& builder, std::function<void()> beat)
    : builder_(builder), beat_(std::move(beat)), modules_(1) {}

Symbolizer::~Symbolizer() = default;

std::uint32_t Symbolizer::add_module(const std::string& path, const std::string& build_id) {
  std::error_code error;
  std::string file = is_vdso(path) ? "[vdso]" : std::filesystem::weakly_canonical(path, error);
  if (error) file = path;
  const auto [entry, is_new] = numbers_.try_emplace({file, build_id}, modules_.size());
  if (!is_new) return entry->second;
  Module& module = modules_.emplace_back(Module{file, build_id});
  const std::string name = std::filesystem::path(file).filename();
  if (name.starts_with("libprof-heap.so") || name.starts_with("libprof-timer.so"))
    module.role = Role::Hooks;
  if (name.starts_with("libprof-tracer.so")) module.role = Role::Recorder;
  module.is_loader = name.starts_with("ld-linux");
  return entry->second;
}

// A thread does not send one twice, so these are never forgotten.
void Symbolizer::add_python_frame(std::uint64_t frame, const Frame& line) {
  if (python_frames_.size() >= kMaxCalls || python_frames_.contains(frame)) return;
  python_frames_[frame] =
      builder_.sites().call({.function = label(line.function),
                             .file = label(line.file),
                             .line = static_cast<decltype(FrameNode::line)>(line.line)});
}

store::LabelId Symbolizer::label(std::string_view text) {
  return text.empty() ? store::LabelId{} : store::label_of(builder_.intern(text));
}

ModuleSymbols& Symbolizer::symbols_of(Module& module) {
  if (module.symbols) return *module.symbols;
  if (++open_modules_ > kMaxOpenModules) {
    for (Module& other : modules_) other.symbols.reset();
    open_modules_ = 1;
  }
  {
    const Heartbeat heartbeat(beat_);
    module.symbols = std::make_unique<ModuleSymbols>(module.path, module.build_id);
  }
  if (!module.symbols->is_found()) {
    builder_.warn(fmt::format(
        "{} was removed, replaced or unreadable, so its frames have offsets in place of names",
        module.path));
  }
  return *module.symbols;
}

void Symbolizer::add_call(FrameNode node) {
  const store::CallId of_address = builder_.sites().call(node);
  node.offset = 0;
  calls_.push_back({builder_.sites().call(node), of_address});
}

Symbolizer::Calls Symbolizer::look_up(std::uint64_t frame) {
  if (calls_.size() > kMaxCalls) {
    calls_.clear();
    known_.clear();
  }
  const auto first = static_cast<std::uint32_t>(calls_.size());
  if (wire::module_of(frame) == 0) {
    add_call({.function = label(name_of_mark(frame))});
    return known_[frame] = {first, 1};
  }
  Module& module = modules_.at(wire::module_of(frame));
  const std::uint64_t address = wire::offset_of(frame);
  for (const Call& call : symbols_of(module).calls_at(address)) {
    const bool is_inlined = calls_.size() > first;
    add_call({.function = label(call.function),
              .file = label(call.file),
              .line = call.line,
              .module = label(module.path),
              .offset = call.line == 0 ? static_cast<std::uint32_t>(address) : 0,
              .is_inlined = is_inlined});
    if (is_wrapper(call.function)) wrappers_.insert(label(call.function));
  }
  beat_();
  return known_[frame] = {first, static_cast<std::uint32_t>(calls_.size()) - first};
}

// In a sample, all the work of recording is one frame, and a hook that calls on is left out.
// Returns the new stack if that settles it.
std::optional<FrameId> Symbolizer::fold_own_frame(FrameId& stack, std::uint64_t frame) {
  if (const auto own = own_frames_.find(stack); own != own_frames_.end()) {
    if (own->second == Role::Recorder || frame == wire::kInKernel) return stack;
    stack = builder_.sites().node_of(stack).parent;
  }
  const Module& module = modules_.at(wire::module_of(frame));
  if (module.role == Role::Program) return std::nullopt;
  const FrameId own = builder_.sites().frame(
      {.parent = stack, .function = label(stack_name::kProf), .module = label(module.path)});
  if (own != stack) own_frames_[own] = module.role;
  return own;
}

FrameId Symbolizer::extend(FrameId stack, std::uint64_t frame, Detail detail) {
  if (frame == wire::kWholeStack) return stack;
  if (frame >= wire::kPythonFrame) {
    if (const auto line = python_frames_.find(frame); line != python_frames_.end())
      return builder_.sites().frame(stack, line->second);
    frame = wire::kUnknownCode;
  }
  // A process starts in code of the loader's that has no table, and no caller.
  if (stack == cut_ && modules_.at(wire::module_of(frame)).is_loader) stack = {};
  if (const auto own = detail == Detail::Function ? fold_own_frame(stack, frame) : std::nullopt)
    return *own;
  const auto found = known_.find(frame);
  const Calls calls = found != known_.end() ? found->second : look_up(frame);
  for (const StoredCall& call : std::span(calls_).subspan(calls.first, calls.count))
    stack = builder_.sites().frame(stack,
                                   detail == Detail::Function ? call.of_function : call.of_address);
  if (frame == wire::kCutStack) cut_ = stack;
  return stack;
}

FrameId Symbolizer::without_wrappers(FrameId stack) const {
  const store::SiteWriter& sites = builder_.sites();
  while (wrappers_.contains(sites.node_of(stack).function)) stack = sites.node_of(stack).parent;
  return stack;
}

}  // namespace prof::symbols
