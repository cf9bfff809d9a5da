#include "collector/phrases/doctor_phrases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "collector/analysis/share.hpp"
#include "collector/base/units.hpp"

namespace prof::phrases {
namespace {

std::string percent_of(std::int64_t part_ns, std::int64_t whole_ns) {
  return format_percent(analysis::share_of(part_ns, {.start_ns = 0, .end_ns = whole_ns}));
}

// The parts that are not negligible, the largest first.
template <std::size_t kCount, class Format>
std::string list_parts(const std::array<const char*, kCount>& names,
                       const std::array<std::int64_t, kCount>& times, Format format) {
  std::vector<std::pair<std::int64_t, std::string>> parts;
  for (std::size_t index = 0; index < kCount; ++index) {
    if (times[index] > std::ranges::max(times) / 1000)
      parts.emplace_back(times[index], names[index]);
  }
  std::ranges::sort(parts, std::greater());
  std::string text;
  for (const auto& [time, name] : parts)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, format(time));
  return text;
}

}  // namespace

std::string place_of(std::optional<std::int64_t> rank, const std::string& device) {
  if (!rank) return device;
  return fmt::format("rank {}{}{}", *rank, device.empty() ? "" : ", ", device);
}

std::string headline_of(const Finding& finding) {
  std::string text = finding.title;
  if (finding.cost_ns > 0)
    text +=
        fmt::format(": {}, {}", format_duration(finding.cost_ns), format_percent(finding.share));
  const std::string place = place_of(finding.rank, finding.device);
  return place.empty() ? text : fmt::format("{} ({})", text, place);
}

std::string part_of(std::int64_t part_ns, std::int64_t whole_ns) {
  if (part_ns == 0) return "-";
  return fmt::format("{} ({})", format_duration(part_ns), percent_of(part_ns, whole_ns));
}

std::string describe_idle(const TimeSplit& split) {
  constexpr std::array kNames{"host late", "waiting on data", "waiting on another stream",
                              "between queued work", "launch not recorded"};
  return list_parts(kNames, split.idle_by_cause, format_duration);
}

std::string describe_path(const CriticalPath& path) {
  constexpr std::array kNames{"host",          "untraced host code", "compute",
                              "communication", "transfers",          "device gaps"};
  return fmt::format(
      "Critical path{}: {}, of which {}", path.rank ? " of " + place_of(path.rank, {}) : "",
      format_duration(path.duration_ns()), list_parts(kNames, path.by_part, [&](std::int64_t time) {
        return percent_of(time, path.duration_ns());
      }));
}

std::string explain_no_findings(const Diagnosis& diagnosis) {
  if (!diagnosis.critical_path)
    return "There are no spans to examine. prof summary --view samples and prof mem show what "
           "else a trace holds.";
  return "No known problem costs much here. To go faster, speed up the owners of the critical "
         "path.";
}

}  // namespace prof::phrases
