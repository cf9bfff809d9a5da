#include "viewer/model/text.hpp"

#include <fmt/format.h>

#include <QStringList>

#include <algorithm>
#include <cmath>

#include "collector/base/text.hpp"
#include "collector/base/units.hpp"

namespace prof::viewer {
namespace {

constexpr std::int64_t kMinute = 60 * kSecond;

std::string cut(std::string_view text, std::size_t most) {
  if (text.size() <= most) return std::string(text);
  while (most > 0 && (static_cast<unsigned char>(text[most]) & 0xc0) == 0x80) --most;
  return fmt::format("{}\u2026", text.substr(0, most));
}

std::string_view from_function_on(std::string_view name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)";
  std::size_t start = name.starts_with("void ") ? 5 : 0;
  int depth = 0;
  for (std::size_t at = start; at < name.size(); ++at) {
    const std::string_view rest = name.substr(at);
    if (rest.starts_with(kAnonymous)) {
      at += kAnonymous.size() - 1;
    } else if (depth == 0 && rest.starts_with('(')) {
      break;
    } else if (depth == 0 && rest.starts_with("::")) {
      start = at + 2;
    }
    depth += static_cast<int>(rest.starts_with('<')) - static_cast<int>(rest.starts_with('>'));
  }
  return start < name.size() ? name.substr(start) : name;
}

// From PyTorch's "folder/model.py(41): forward" to "forward  model.py(41)".
std::string function_first(std::string_view name) {
  const std::size_t close = name.rfind("): ");
  const std::size_t open = name.rfind(".py(", close);
  if (close == std::string_view::npos || open == std::string_view::npos) return std::string(name);
  const std::size_t file = name.find_last_of("/\\", open) + 1;
  return fmt::format("{}  {}({})", name.substr(close + 3), name.substr(file, open + 3 - file),
                     name.substr(open + 4, close - open - 4));
}

}  // namespace

QString shown(std::string_view text, std::size_t most) {
  return QString::fromStdString(printable(cut(text, most)));
}

QString shown_lines(std::string_view text, std::size_t most) {
  QStringList lines = QString::fromStdString(cut(text, most)).split('\n');
  for (QString& line : lines) line = shown(line.toStdString(), SIZE_MAX);
  return lines.join('\n');
}

QString as_html(const QString& text) {
  return "<span style='white-space:pre-wrap'>" + text.toHtmlEscaped() + "</span>";
}

std::string label_of(std::string_view name, Kind kind) {
  if (kind == Kind::Kernel) return std::string(from_function_on(name));
  return kind == Kind::Python ? function_first(name) : std::string(name);
}

std::string exact_time(std::int64_t ns) {
  if (ns < 0) return '-' + exact_time(-ns);
  if (ns >= kMinute) {
    const bool in_hours = ns >= 60 * kMinute;
    const std::int64_t unit = in_hours ? 60 * kMinute : kMinute;
    return fmt::format("{} {}{}", ns / unit, in_hours ? "h" : "min",
                       ns % unit != 0 ? ' ' + exact_time(ns % unit) : "");
  }
  if (ns < 1000) return ns == 0 ? "0" : fmt::format("{} ns", ns);
  const int thousands = 1 + static_cast<int>(ns >= 1'000'000) + static_cast<int>(ns >= kSecond);
  std::string digits = std::to_string(ns);
  digits.insert(digits.end() - 3 * thousands, '.');
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  return fmt::format("{} {}", digits,
                     std::array{"us", "ms", "s"}[static_cast<std::size_t>(thousands - 1)]);
}

std::string describe_range(TimeRange range) {
  const std::int64_t length = range.end_ns - range.start_ns;
  std::int64_t grain = 1;
  while (grain <= length / 1000) grain *= 10;
  const auto rounded = [=](std::int64_t time) {
    return exact_time((time + grain / 2) / grain * grain);
  };
  return fmt::format("{} to {} ({})", rounded(range.start_ns), rounded(range.end_ns),
                     format_duration(length));
}

std::string counter_value(std::string_view name, double value) {
  if (!(std::abs(value) < 0x1p53)) return fmt::format("{:.4g}", value);
  const std::int64_t whole = std::llround(value);
  if (name.ends_with("bytes_per_s") && whole >= 0) return format_bytes(whole) + "/s";
  if (name.ends_with("bytes") && whole >= 0) return format_bytes(whole);
  const std::string number = is_whole(value) ? format_count(whole) : fmt::format("{:.4g}", value);
  return name.ends_with("percent") ? number + '%' : number;
}

}  // namespace prof::viewer
