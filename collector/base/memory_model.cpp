#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <prof/memory_model.hpp>

#include <algorithm>
#include <array>

namespace prof {

std::optional<std::int64_t> AllocatorInfo::device() const {
  const std::size_t colon = place.rfind(':');
  std::int64_t ordinal = 0;
  if (colon == std::string::npos || !absl::SimpleAtoi(place.substr(colon + 1), &ordinal))
    return std::nullopt;
  return ordinal;
}

std::string Site::label() const {
  constexpr std::ptrdiff_t kOuter = 2;
  constexpr std::ptrdiff_t kInner = 4;
  std::string text = std::ssize(path) <= kOuter + kInner + 1
                         ? absl::StrJoin(path, " > ")
                         : absl::StrJoin(path.begin(), path.begin() + kOuter, " > ") + " > ... > " +
                               absl::StrJoin(path.end() - kInner, path.end(), " > ");
  if (!tag.empty()) text += (path.empty() ? "[" : " [") + tag + ']';
  return text.empty() ? "(no scope)" : text;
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
