// The reader of trace-event JSON. What it accepts must not depend on where its batches end, and
// the arguments that it passes on must be JSON.
#include <nlohmann/json.hpp>
#include <prof/error.hpp>

#include <cstdlib>
#include <string>

#include "collector/import/chrome/document.hpp"

namespace {

using namespace prof::import::chrome;

// Numbers may be too large for a double, which is no fault of the text.
bool is_json(const std::string& text) {
  try {
    return nlohmann::json::parse(text).is_object();
  } catch (const nlohmann::json::out_of_range&) {
    return true;
  } catch (const nlohmann::json::parse_error&) {
    return false;
  }
}

std::string describe(std::string_view file, std::size_t batch_bytes) {
  std::string all;
  const auto on_events = [&](std::span<const Event> events) {
    for (const Event& event : events) {
      std::string args;
      for (const Arg& arg : event.args) append_arg(args, arg);
      if (!is_json('{' + args + '}')) std::abort();
      all.append(event.name)
          .append(event.pid)
          .append(args)
          .append(std::to_string(event.time.value_or(0)));
    }
  };
  const auto read = [&](std::span<char> buffer) {
    const std::size_t count = file.copy(buffer.data(), buffer.size());
    file.remove_prefix(count);
    return count;
  };
  try {
    read_document({read, [&](std::string_view key, std::string_view) { all += key; }, on_events,
                   batch_bytes});
  } catch (const prof::Error&) {
    return "refused";
  }
  return all;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  if (describe(file, 1 << 16) != describe(file, 7)) std::abort();
  return 0;
}
