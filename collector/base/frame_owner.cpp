#include "collector/base/frame_owner.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "collector/base/stack_names.hpp"

namespace prof {
namespace {

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.contains(part); });
}

// Inductor names a file by a hash of 52 letters, in a folder that the user may choose.
bool is_generated(std::string_view file) {
  const std::string_view name = file.substr(file.rfind('/') + 1);
  return name.size() == 55 && name.find_first_of("._-") == 52 && name.starts_with('c');
}

}  // namespace

bool is_runtime(const Frame& frame) {
  return has_any(frame.module, {"/libc.so", "/libstdc++.so", "/libc++.so", "/ld-linux"}) ||
         has_any(frame.file, {"/include/c++/"}) || frame.function.starts_with("std::") ||
         frame.function.starts_with("__gnu_cxx::") ||
         has_any(absl::AsciiStrToLower(frame.function), {"malloc", "calloc", "realloc"});
}

FrameOwner owner_of(const Frame& frame) {
  if (frame.function == stack_name::kCut) return FrameOwner::Allocator;
  std::string file = '/' + frame.file;
  std::ranges::replace(file, '\\', '/');
  if (file.ends_with(".py") || file.starts_with("/<")) {
    if (is_generated(file) || has_any(file, {"-packages/torch/", "/pytorch/torch/",
                                             "/torchinductor_", "/<eval_with_key", "/<frozen "}))
      return FrameOwner::Framework;
    return has_any(file, {"-packages/", "/lib/python", "/Lib/"}) ? FrameOwner::Library
                                                                 : FrameOwner::User;
  }
  // A backward pass runs on a thread with no Python.
  if (frame.function.starts_with("torch::autograd::generated::")) return FrameOwner::Gradient;
  if (has_any(frame.function, {"unwind", "CapturedTraceback", "gather_with_cpp", "Allocator"}))
    return FrameOwner::Allocator;
  return !frame.module.empty() && is_runtime(frame) ? FrameOwner::Runtime : FrameOwner::Native;
}

const Frame* library_frame(const Site& site) {
  const Frame* const own = site.own_frame();
  if (own == nullptr) return nullptr;
  const Frame* const found =
      std::ranges::find(site.stack.data(), own, FrameOwner::Library, owner_of);
  return found != own ? found : nullptr;
}

}  // namespace prof
