#include "collector/base/units.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>
#include <prof/error.hpp>

#include <algorithm>
#include <array>
#include <span>

namespace prof {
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

constexpr std::array<Unit, 7> kSizeUnits{{{"B", 1},
                                          {"KiB", 1LL << 10},
                                          {"MiB", 1LL << 20},
                                          {"GiB", 1LL << 30},
                                          {"TiB", 1LL << 40},
                                          {"PiB", 1LL << 50},
                                          {"EiB", 1LL << 60}}};
constexpr std::array<Unit, 5> kOtherSizeSpellings{
    {{"", 1}, {"K", 1LL << 10}, {"M", 1LL << 20}, {"G", 1LL << 30}, {"T", 1LL << 40}}};

// In the smallest unit that needs no more than three digits.
template <class Amount>
std::string format_in(std::span<const Unit> units, Amount amount) {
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

// A number and one of the units, in any letter case. `what` and `how` go into messages.
std::int64_t parse_amount(std::string_view text, std::initializer_list<std::span<const Unit>> units,
                          std::string_view what, std::string_view how) {
  const std::string amount = trimmed(text);
  if (amount == "0") return 0;
  const std::string number = amount.substr(0, amount.find_first_not_of("0123456789."));
  const std::string unit_name = trimmed(amount.substr(number.size()));
  std::int64_t unit = 0;
  for (const std::span<const Unit> some : units) {
    for (const Unit& one : some) {
      if (absl::EqualsIgnoreCase(std::string(one.name), unit_name)) unit = one.size;
    }
  }
  if (unit == 0 || number.empty() || number == "." || std::ranges::count(number, '.') > 1)
    throw Error(fmt::format("'{}' is not a {}: give a number and a unit {}", text, what, how));

  // In integers, since a double would round the nanoseconds of a long run.
  const std::size_t point = std::min(number.find('.'), number.size());
  std::int64_t fraction = 0;
  for (std::size_t index = number.size(); index > point + 1; --index)
    fraction = (fraction + (number[index - 1] - '0') * unit) / 10;
  constexpr std::int64_t kLargest = std::int64_t{1} << 59;
  std::int64_t whole = 0;
  for (const char digit : number.substr(0, point)) {
    whole = whole * 10 + (digit - '0') * unit;
    if (whole > kLargest)
      throw Error(
          fmt::format("'{}' is too {} a {}", text, what == "time" ? "long" : "large", what));
  }
  return whole + fraction;
}

}  // namespace

std::string format_duration(std::int64_t ns) { return format_in(kTimeUnits, ns); }
std::string format_bytes(std::int64_t bytes) { return format_in(kByteUnits, bytes); }

std::string format_size(std::uint64_t bytes) { return format_in(kSizeUnits, bytes); }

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
  return parse_amount(text, {kTimeUnits, kOtherTimeSpellings}, "time",
                      "(ns, us, ms, s, min, h), as in 1.5s");
}

std::uint64_t parse_size(std::string_view text) {
  return static_cast<std::uint64_t>(
      parse_amount(text, {kByteUnits, std::span(kSizeUnits).first(5), kOtherSizeSpellings}, "size",
                   "(B, kB, MB, GB, TB, KiB, MiB, GiB, TiB), as in 512MiB"));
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

}  // namespace prof
