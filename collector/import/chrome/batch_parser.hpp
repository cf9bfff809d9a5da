#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "collector/import/chrome/event.hpp"

namespace prof::import::chrome {

// Parses an array of whole events with simdjson, and checks all of it.
class BatchParser {
 public:
  // There must be this many bytes to read after the text.
  static constexpr std::size_t kPadding = 64;

  BatchParser();
  ~BatchParser();

  // Returns what is wrong, if anything. The events refer to `array`.
  std::optional<std::string> parse(std::string_view array);
  [[nodiscard]] std::span<const Event> events() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace prof::import::chrome
