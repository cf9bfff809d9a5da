#include "tracer/preload/preload.hpp"

#include <array>
#include <cerrno>
#include <string_view>

#include "tracer/wire/device_calls.hpp"

namespace prof::preload {

// It may be in a signal handler, where snprintf() is not safe.
void warn_of_program(const char* text) {
  std::array<char, 256> line{};
  constexpr std::size_t kLongestName = 64;
  std::size_t size =
      std::string_view(program_invocation_short_name).copy(line.data(), kLongestName);
  line[size++] = ' ';
  size += std::string_view(text).copy(&line[size], line.size() - size);
  prof_detail_device_record(wire::Type::Warning, nullptr, line.data(), size);
}

}  // namespace prof::preload
