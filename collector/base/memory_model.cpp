#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <prof/memory_model.hpp>

#include <algorithm>
#include <array>
#include <span>

#include "collector/base/frame_owner.hpp"

namespace prof {
namespace {

// A C++ function's parameters would fill the line.
std::string without_parameters(const std::string& function) {
  const std::size_t last = function.rfind(')');
  if (last == std::string::npos || function.find("::", last) != std::string::npos) return function;
  int depth = 0;
  for (std::size_t at = last; at > 0; --at) {
    depth += (function[at] == ')' ? 1 : 0) - (function[at] == '(' ? 1 : 0);
    if (depth == 0) return function.substr(0, at);
  }
  return function;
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
  std::string name = without_parameters(function);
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

std::string Site::callers() const {
  constexpr std::size_t kShown = 4;
  const Frame* const own = own_frame();
  if (own == nullptr || own->module.empty()) return {};
  std::vector<std::string> names;
  for (const Frame& frame : std::span(own + 1, stack.data() + stack.size())) {
    if (names.size() == kShown) break;
    if (!is_runtime(frame)) names.push_back(without_parameters(frame.function));
  }
  return absl::StrJoin(names, " < ");
}

std::string Site::owner() const {
  if (!tag.empty()) return tag;
  if (const Frame* frame = own_frame()) return frame->label();
  // Nearly all of PyTorch's operators allocate through these.
  const auto telling = std::find_if(path.rbegin(), path.rend(), [](const std::string& name) {
    return !name.starts_with("aten::") ||
           !(absl::StrContains(name, "empty") || absl::StrContains(name, "resize_"));
  });
  return telling != path.rend() ? *telling : label();
}

std::string_view to_string(MemoryEventType type) {
  static constexpr std::array<std::string_view, 5> kNames{"allocate", "free", "reserve", "release",
                                                          "failure"};
  return kNames.at(static_cast<std::size_t>(type));
}

std::int64_t MemoryEvent::change_bytes() const {
  using enum MemoryEventType;
  const auto size = static_cast<std::int64_t>(std::min<std::uint64_t>(bytes, INT64_MAX));
  if (type == Failure) return 0;
  return type == Allocate || type == Reserve ? size : -size;
}

}  // namespace prof
