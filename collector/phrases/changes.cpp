#include "collector/phrases/changes.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <cmath>

#include "collector/base/text.hpp"
#include "collector/base/units.hpp"

namespace prof::phrases {

std::string amount_text(Quantity quantity, std::int64_t amount) {
  return quantity == Quantity::PeakMemory ? format_size(static_cast<std::uint64_t>(amount))
                                          : format_duration(amount);
}

std::string difference_text(Quantity quantity, std::int64_t difference) {
  return (difference < 0 ? '-' : '+') + amount_text(quantity, std::abs(difference));
}

std::string growth_text(double growth) {
  if (std::isinf(growth)) return "new";
  return growth > -1 ? fmt::format("{:+.1f}%", 100 * growth) : "gone";
}

std::string growth_text(const Change& change) {
  return growth_text(change.growth().value_or(change.after.value > 0 ? HUGE_VAL : 0));
}

std::string_view trend_text(Quantity quantity, Trend trend) {
  if (trend == Trend::Same) return "same";
  if (quantity == Quantity::PeakMemory) return trend == Trend::Worse ? "larger" : "smaller";
  return trend == Trend::Worse ? "slower" : "faster";
}

std::string title_of(const Comparison& comparison) {
  std::string name = comparison.whole.name;
  if (comparison.quantity == Quantity::PeakMemory)
    return comparison.allocator == AllocatorId{} ? "Peak resident memory" : "Peak of " + name;
  name.front() = absl::ascii_toupper(static_cast<unsigned char>(name.front()));
  return name;
}

std::string path_text(const Comparison& comparison, std::size_t node) {
  constexpr std::size_t kWidestCaller = 32;
  constexpr std::size_t kWidestName = 60;
  Site site{.path = comparison.path_of(node)};
  for (std::string& name : site.path)
    name = shortened(printable(name), &name == &site.path.back() ? kWidestName : kWidestCaller);
  return site.label();
}

std::string change_text(Quantity quantity, const Change& change) {
  return fmt::format("{} to {} ({})", amount_text(quantity, change.before.value),
                     amount_text(quantity, change.after.value), growth_text(change));
}

std::string describe_basis(const Diff& diff) {
  if (!diff.is_by_step()) return "Times are for the whole of each run.";
  return fmt::format("Times are for one step: the lowest decile of {} old and {} new steps.",
                     format_count(diff.steps_before), format_count(diff.steps_after));
}

}  // namespace prof::phrases
