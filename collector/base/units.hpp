// Quantities as people read and type them. None of this follows the locale.
#pragma once

#include <prof/model.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace prof {

// Three digits: "140 ns", "1.25 ms", "20.0 s".
std::string format_duration(std::int64_t ns);
std::string format_bytes(std::int64_t bytes);
// In powers of 1,024, as allocators count: "1.50 MiB".
std::string format_size(std::uint64_t bytes);
std::string format_count(std::int64_t count);
std::string format_percent(double share);
// "1 span", "2,000 spans".
std::string count_of(std::int64_t count, std::string_view singular, std::string_view plural = {});

// "1.5s", "20ms", "300us". Throws an Error that says what is wrong.
std::int64_t parse_time(std::string_view text);
// "2GB", "512MiB", or a plain number of bytes.
std::uint64_t parse_size(std::string_view text);
// "A:B", where either may be left out.
TimeRange parse_range(std::string_view text);

}  // namespace prof
