#include "cli/units.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <prof/error.hpp>

#include <algorithm>
#include <array>
#include <span>

namespace prof::cli {
namespace {

struct Unit {
  std::string_view name;
  std::int64_t size;
};

constexpr std::int64_t kSecond = 1'000'000'000;
constexpr std::array<Unit, 6> kTimeUnits{{{"ns", 1},
                                          {"us", 1000},
                                          {"ms", 1'000'000},
                                          {"s", kSecond},
                                          {"min", 60 * kSecond},
                                          {"h", 3600 * kSecond}}};
constexpr std::array<Unit, 3> kOtherTimeSpellings{
    {{"\u00b5s", 1000}, {"\u03bcs", 1000}, {"m", 60 * kSecond}}};
constexpr std::array<Unit, 5> kByteUnits{
    {{"B", 1}, {"kB", 1000}, {"MB", 1'000'000}, {"GB", 1'000'000'000}, {"TB", 1'000'000'000'000}}};

// In the smallest unit that needs no more than three digits.
std::string format_in(std::span<const Unit> units, std::int64_t amount) {
  if (amount < 1000) return fmt::format("{} {}", amount, units.front().name);
  const auto value_in = [=](const Unit& unit) {
    return static_cast<double>(amount) / static_cast<double>(unit.size);
  };
  const Unit& unit = *std::find_if(units.begin(), units.end() - 1,
                                   [&](const Unit& one) { return value_in(one) < 999.5; });
  const double value = value_in(unit);
  return fmt::format("{:.{}f} {}", value,
                     static_cast<int>(value < 9.995) + static_cast<int>(value < 99.95), unit.name);
}

std::string trimmed(std::string_view text) {
  return std::string(absl::StripAsciiWhitespace(std::string(text)));
}

std::optional<std::int64_t> size_of_time_unit(const std::string& name) {
  for (const std::span<const Unit> units :
       {std::span<const Unit>(kTimeUnits), std::span<const Unit>(kOtherTimeSpellings)}) {
    if (const auto unit = std::ranges::find(units, name, &Unit::name); unit != units.end())
      return unit->size;
  }
  return std::nullopt;
}

}  // namespace

std::string format_duration(std::int64_t ns) { return format_in(kTimeUnits, ns); }
std::string format_bytes(std::int64_t bytes) { return format_in(kByteUnits, bytes); }

std::string format_count(std::int64_t count) {
  std::string digits = std::to_string(count);
  const std::size_t sign = count < 0 ? 1 : 0;
  for (std::size_t end = digits.size(); end > 3 + sign; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string format_percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string count_of(std::int64_t count, std::string_view singular, std::string_view plural) {
  if (count != 1 && !plural.empty()) return fmt::format("{} {}", format_count(count), plural);
  return fmt::format("{} {}{}", format_count(count), singular, count != 1 ? "s" : "");
}

std::int64_t parse_time(std::string_view text) {
  const std::string time = absl::AsciiStrToLower(trimmed(text));
  const std::string number = time.substr(0, time.find_first_not_of("0123456789."));
  if (time == "0") return 0;
  const std::optional<std::int64_t> unit = size_of_time_unit(trimmed(time.substr(number.size())));
  if (!unit || number.empty() || number == "." || std::ranges::count(number, '.') > 1) {
    throw Error(fmt::format(
        "'{}' is not a time: give a number and a unit (ns, us, ms, s, min, h), as in 1.5s", text));
  }

  // In integers, since a double would round the nanoseconds of a long run.
  const std::size_t point = std::min(number.find('.'), number.size());
  std::int64_t fraction = 0;
  for (std::size_t index = number.size(); index > point + 1; --index) {
    fraction = (fraction + (number[index - 1] - '0') * *unit) / 10;
  }
  constexpr std::int64_t kLongestNs = std::int64_t{1} << 59;
  std::int64_t whole = 0;
  for (const char digit : number.substr(0, point)) {
    whole = whole * 10 + (digit - '0') * *unit;
    if (whole > kLongestNs) throw Error(fmt::format("'{}' is too long a time", text));
  }
  return whole + fraction;
}

TimeRange parse_range(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) {
    throw Error(
        fmt::format("'{}' is not a range: give START:END, as in 1.5s:2s, 10s: or :300ms", text));
  }
  TimeRange range;
  if (const std::string start = trimmed(text.substr(0, colon)); !start.empty())
    range.start_ns = parse_time(start);
  if (const std::string end = trimmed(text.substr(colon + 1)); !end.empty())
    range.end_ns = parse_time(end);
  if (range.end_ns <= std::max<std::int64_t>(range.start_ns, 0)) {
    throw Error(fmt::format("the range '{}' is empty: its end must come after its start", text));
  }
  return range;
}

}  // namespace prof::cli
