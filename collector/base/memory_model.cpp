#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <prof/memory_model.hpp>

#include <algorithm>
#include <array>

namespace prof {
namespace {

// From the frame that tells a user the most to the one that tells the least.
enum class Owner : std::uint8_t { User, Library, Framework, Gradient, Native, Allocator };

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

Owner owner_of(const Frame& frame) {
  std::string file = '/' + frame.file;
  std::ranges::replace(file, '\\', '/');
  if (file.ends_with(".py") || file.starts_with("/<")) {
    if (has_any(file, {"-packages/torch/", "/pytorch/torch/", "/torchinductor_", "/<eval_with_key",
                       "/<frozen "}))
      return Owner::Framework;
    return has_any(file, {"-packages/", "/lib/python", "/Lib/"}) ? Owner::Library : Owner::User;
  }
  // A backward pass runs on a thread with no Python.
  if (frame.function.starts_with("torch::autograd::generated::")) return Owner::Gradient;
  return has_any(frame.function, {"unwind", "CapturedTraceback", "gather_with_cpp", "Allocator"})
             ? Owner::Allocator
             : Owner::Native;
}

}  // namespace

std::optional<std::int64_t> AllocatorInfo::device() const {
  const std::size_t colon = place.rfind(':');
  std::int64_t ordinal = 0;
  if (colon == std::string::npos || !absl::SimpleAtoi(place.substr(colon + 1), &ordinal))
    return std::nullopt;
  return ordinal;
}

std::string Frame::label() const {
  // A C++ function's parameters would fill the line.
  std::size_t end = function.find('(');
  while (end != std::string::npos && function.compare(end, 10, "(anonymous") == 0)
    end = function.find('(', end + 1);
  std::string name = function.substr(0, end != 0 ? end : std::string::npos);
  if (line == 0 && !name.empty()) return name;
  const std::string place = file.substr(file.find_last_of("/\\") + 1) + ':' + std::to_string(line);
  return name.empty() ? place : place + " (" + name + ')';
}

const Frame* Site::own_frame() const {
  return stack.empty() ? nullptr : &*std::ranges::min_element(stack, {}, owner_of);
}

std::string Site::label() const {
  constexpr std::ptrdiff_t kOuter = 2;
  constexpr std::ptrdiff_t kInner = 4;
  std::string text = std::ssize(path) <= kOuter + kInner + 1
                         ? absl::StrJoin(path, " > ")
                         : absl::StrJoin(path.begin(), path.begin() + kOuter, " > ") + " > ... > " +
                               absl::StrJoin(path.end() - kInner, path.end(), " > ");
  if (const Frame* frame = own_frame()) text += (path.empty() ? "" : " > ") + frame->label();
  if (!tag.empty()) text += (text.empty() ? "[" : " [") + tag + ']';
  return text.empty() ? "(no scope)" : text;
}

std::string Site::owner() const {
  if (!tag.empty()) return tag;
  if (const Frame* frame = own_frame()) return frame->label();
  // Nearly all of PyTorch's operators allocate through these.
  const auto telling = std::find_if(path.rbegin(), path.rend(), [](const std::string& name) {
    return !name.starts_with("aten::") || !has_any(name, {"empty", "resize_"});
  });
  return telling != path.rend() ? *telling : label();
}

std::string_view to_string(MemoryEventType type) {
  constexpr std::array kNames{"allocate", "free", "reserve", "release", "failure"};
  return kNames.at(static_cast<std::size_t>(type));
}

std::int64_t MemoryEvent::change_bytes() const {
  using enum MemoryEventType;
  const auto size = static_cast<std::int64_t>(std::min<std::uint64_t>(bytes, INT64_MAX));
  if (type == Failure) return 0;
  return type == Allocate || type == Reserve ? size : -size;
}

}  // namespace prof
