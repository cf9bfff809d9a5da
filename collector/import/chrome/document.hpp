// Reads a trace-event file of any size, a batch of events at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "collector/import/chrome/event.hpp"

namespace prof::import::chrome {

constexpr std::size_t kMaxEventBytes = 16 << 20;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

struct DocumentVisitor {
  // Fills the buffer, or less of it at the end.
  std::function<std::size_t(std::span<char>)> read;
  // The members beside "traceEvents", with their strings repaired but not otherwise checked. One
  // that is larger than an event may be is left out.
  std::function<void(std::string_view key, std::string_view json)> on_member;
  std::function<void(std::span<const Event>)> on_events;
  std::size_t batch_bytes = 256 << 10;
};

// Returns the byte at which the last whole event or member ends, if the file is cut off after it.
// Throws an Error with the cause and the byte.
std::optional<std::int64_t> read_document(const DocumentVisitor& visitor);

}  // namespace prof::import::chrome
