#include "cli/diff_command.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "cli/reports.hpp"
#include "cli/text_table.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/text.hpp"
#include "collector/base/units.hpp"
#include "collector/phrases/changes.hpp"

namespace prof::cli {
namespace {

using Style = TextTable::Style;

constexpr std::size_t kRowsShown = 10;
constexpr int kGateFailed = 1;

double parse_percent(const std::string& given) {
  double percent = 0;
  if (!absl::SimpleAtod(given.substr(0, given.size() - (given.ends_with('%') ? 1 : 0)), &percent) ||
      !std::isfinite(percent) || percent < 0) {
    throw Error(
        fmt::format("--fail-above cannot be '{}'; it takes a percentage, such as 10", given));
  }
  return percent;
}

struct Entry {
  const Comparison* comparison;
  const Change* change;
  std::optional<std::size_t> node{};  // of a path

  [[nodiscard]] std::string label() const {
    return node ? path_text(*comparison, *node) : change->name;
  }
};

enum class By : std::uint8_t { Name, Path };

// Of all the comparisons that `is_wanted` picks: the worse first, and then the better.
std::vector<Entry> entries_of(const Diff& diff, By by, auto is_wanted) {
  std::vector<Entry> entries;
  for (const Comparison& comparison : diff.comparisons) {
    if (!is_wanted(comparison)) continue;
    if (by == By::Name) {
      for (const Change& change : comparison.names) entries.push_back({&comparison, &change});
    } else {
      for (const std::size_t node : comparison.paths)
        entries.push_back({&comparison, &comparison.tree[node], node});
    }
  }
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) {
    return std::pair(entry.change->trend, -entry.change->responsibility());
  });
  return entries;
}

bool is_of_time(const Comparison& comparison) {
  return comparison.quantity != Quantity::PeakMemory;
}

std::vector<Entry> only(Trend trend, std::vector<Entry> entries, std::size_t top) {
  std::erase_if(entries, [=](const Entry& entry) { return entry.change->trend != trend; });
  entries.resize(std::min(top, entries.size()));
  return entries;
}

Json json_of(const Entry& entry) {
  const Change& change = *entry.change;
  const bool is_time = is_of_time(*entry.comparison);
  const std::string unit = is_time ? "_ns" : "_bytes";
  const std::optional<double> growth = change.growth();
  Json json{{"name", change.name}};
  if (entry.node) json["path"] = entry.comparison->path_of(*entry.node);
  json["old" + unit] = change.before.value;
  json["new" + unit] = change.after.value;
  json["own" + unit] = change.own;
  json["noise" + unit] = change.noise;
  json["percent"] = growth ? Json(100 * *growth) : Json();
  json["trend"] = trend_text(entry.comparison->quantity, change.trend);
  json["fails"] = change.fails;
  if (!is_time) return json;
  json.update({{"kind", to_string(change.kind)},
               {"on", entry.comparison->quantity == Quantity::HostTime ? "host" : "device"},
               {"old_mean_ns", change.before.mean},
               {"new_mean_ns", change.after.mean},
               {"old_calls", change.before.calls},
               {"new_calls", change.after.calls}});
  const TimeRange& step = change.evidence;
  json["evidence"] =
      change.after.value > 0 ? Json{{"start_ns", step.start_ns}, {"end_ns", step.end_ns}} : Json();
  return json;
}

void add_lists(Json& json, const Diff& diff, std::size_t top, auto is_wanted) {
  for (const auto& [key, by, trend] : {std::tuple("regressions", By::Name, Trend::Worse),
                                       {"improvements", By::Name, Trend::Better},
                                       {"path_regressions", By::Path, Trend::Worse},
                                       {"path_improvements", By::Path, Trend::Better}}) {
    json[key] = Json::array();
    for (const Entry& entry : only(trend, entries_of(diff, by, is_wanted), top))
      json[key].push_back(json_of(entry));
  }
}

Json json_of(const Diff& diff, std::optional<double> percent, std::size_t top) {
  Json json{{"old_steps", diff.steps_before},
            {"new_steps", diff.steps_after},
            {"fail_above", percent ? Json(*percent) : Json()},
            {"failed", !diff.failures().empty()},
            {"warnings", diff.warnings},
            {"time", nullptr},
            {"device_time", nullptr}};
  add_lists(json, diff, top, is_of_time);
  json["memory"] = Json::array();
  for (const Comparison& comparison : diff.comparisons) {
    Json whole = json_of({&comparison, &comparison.whole});
    if (is_of_time(comparison)) {
      json[comparison.quantity == Quantity::HostTime ? "time" : "device_time"] = whole;
    } else {
      add_lists(whole, diff, top, [&](const Comparison& one) { return &one == &comparison; });
      json["memory"].push_back(whole);
    }
  }
  return json;
}

// Inside a code span nothing is markup, a mention or a link. Only the table sees its bars.
std::string as_code(std::string_view name, bool in_table, std::size_t width = 160) {
  std::string text;
  std::size_t ticks = 0;
  std::size_t longest = 0;
  for (const char letter : shortened(printable(name), width)) {
    ticks = letter == '`' ? ticks + 1 : 0;
    longest = std::max(longest, ticks);
    // A backslash of the name's own must not cancel the one before a bar.
    if (in_table && letter == '|') text += text.ends_with('\\') ? " \\" : "\\";
    text += letter;
  }
  const std::string fence(longest + 1, '`');
  return fmt::format("{0}{1}{2}{1}{0}", fence, longest > 0 || text.empty() ? " " : "", text);
}

// The report as text for a terminal, or as Markdown.
class Page {
 public:
  Page(Output& out, bool is_markdown, std::size_t top)
      : out_(out), is_markdown_(is_markdown), top_(top) {}

  void write(const Diff& diff, std::optional<double> percent) {
    if (is_markdown_) out_ << "### prof diff\n\n";
    if (is_markdown_ && percent) out_ << "**" << verdict(diff, *percent) << "**\n\n";
    out_ << describe_basis(diff) << "\n\n";
    std::vector<Entry> wholes;
    wholes.reserve(diff.comparisons.size());
    for (const Comparison& one : diff.comparisons) wholes.push_back({&one, &one.whole});
    write_table("Total", wholes);
    write_changes(diff, "Host time", Quantity::HostTime);
    write_changes(diff, "Device time", Quantity::DeviceTime);
    write_changes(diff, "Peak memory", Quantity::PeakMemory);
    if (std::ranges::all_of(diff.comparisons,
                            [](const Comparison& one) { return one.names.empty(); })) {
      out_ << "\nNo name changed by more than its noise.\n";
    }
    if (!is_markdown_ && percent) out_ << "\n" << verdict(diff, *percent) << "\n";
    for (const std::string& warning : is_markdown_ ? diff.warnings : std::vector<std::string>())
      out_ << "\n> " << as_code(warning, false, SIZE_MAX) << "\n";
  }

 private:
  [[nodiscard]] std::string verdict(const Diff& diff, double percent) const {
    constexpr std::size_t kNamed = 3;
    const auto failures = diff.failures();
    if (failures.empty()) return fmt::format("Passed: nothing grew by more than {}%.", percent);
    std::vector<std::string> names;
    for (const auto& [comparison, change] : failures | std::views::take(kNamed)) {
      const std::string name = change == &comparison->whole ? title_of(*comparison) : change->name;
      names.push_back(
          fmt::format("{} {}", is_markdown_ ? as_code(name, false) : shortened(printable(name), 60),
                      growth_text(*change)));
    }
    if (failures.size() > kNamed) names.push_back(fmt::format("{} more", failures.size() - kNamed));
    return fmt::format("Failed, at {}%: {}.", percent, fmt::join(names, ", "));
  }

  void write_changes(const Diff& diff, const std::string& title, Quantity quantity) {
    const auto is_wanted = [=](const Comparison& one) { return one.quantity == quantity; };
    for (const By by : {By::Name, By::Path}) {
      const std::vector<Entry> all = entries_of(diff, by, is_wanted);
      // Paths of one name each would only repeat the names.
      if (std::ranges::all_of(all,
                              [](const Entry& one) { return one.node && !one.change->parent; }))
        continue;
      std::vector<Entry> shown = only(Trend::Worse, all, top_);
      shown.append_range(only(Trend::Better, all, top_));
      out_ << "\n";
      write_table(title + (by == By::Name ? " by name" : " by call path"), shown);
      if (is_markdown_ && shown.size() < all.size()) out_ << "\n";
      print_remainder(out_, shown.size(), all.size(), "changes", "--top 0 shows all");
    }
  }

  [[nodiscard]] std::vector<std::string> cells_of(const Entry& entry) const {
    const Comparison& comparison = *entry.comparison;
    const Change& change = *entry.change;
    const Quantity quantity = comparison.quantity;
    const bool is_whole = &change == &comparison.whole;
    std::string label = is_whole ? title_of(comparison) : entry.label();
    if (!is_whole && !is_of_time(comparison)) label += " in " + comparison.whole.name;
    const auto calls = [](double count) {
      return fmt::format("{:.{}f}", count, count < 10 && count != std::round(count) ? 2 : 0);
    };
    const std::string before = calls(change.before.calls);
    const std::string after = calls(change.after.calls);
    return {is_markdown_ && !(is_whole && is_of_time(comparison)) ? as_code(label, true) : label,
            amount_text(quantity, change.before.value),
            amount_text(quantity, change.after.value),
            difference_text(quantity, change.difference()),
            growth_text(change),
            amount_text(quantity, change.noise),
            is_whole ? "" : before + (before != after ? " to " + after : ""),
            std::string(trend_text(quantity, change.trend)) + (change.fails ? ", fails" : "")};
  }

  void write_table(const std::string& title, const std::vector<Entry>& entries) {
    const Entry& first = entries.front();
    const std::vector<TextTable::Column> columns{
        {title, Style::Text},
        {"Old"},
        {"New"},
        {"Change", Style::Number, 1},
        {"%"},
        {"Noise", Style::Number, 2},
        {is_of_time(*first.comparison) ? "Calls" : "Blocks", Style::Number, 3,
         first.change == &first.comparison->whole},
        {"Result", Style::Text}};
    if (!is_markdown_) {
      TextTable table(out_, columns);
      for (const Entry& entry : entries) table.add(cells_of(entry));
      return table.finish();
    }
    const auto write_row = [&](const auto& cell_of) {
      for (std::size_t index = 0; index < columns.size(); ++index) {
        if (!columns[index].is_hidden) out_ << "| " << cell_of(index) << " ";
      }
      out_ << "|\n";
    };
    write_row([&](std::size_t index) { return columns[index].title; });
    write_row(
        [&](std::size_t index) { return columns[index].style == Style::Text ? "---" : "--:"; });
    for (const Entry& entry : entries)
      write_row([cells = cells_of(entry)](std::size_t index) { return cells[index]; });
  }

  Output& out_;
  bool is_markdown_;
  std::size_t top_;
};

}  // namespace

int compare_runs(const DiffArguments& arguments) {
  const std::optional<double> percent = arguments.fail_above.transform(parse_percent);
  const auto open = [&](Input input) {
    if (!input.range) input.range = arguments.range;
    return input.open();
  };
  const Trace before = open(arguments.before);
  const Trace after = open(arguments.after);
  Diff diff = diff_traces(before, after,
                          {.fail_above = percent.transform([](double one) { return one / 100; }),
                           .step = arguments.step,
                           .ignores_steps = arguments.whole,
                           .progress = ProgressLine("Comparing").callback()});
  for (const auto& [side, trace] : {std::pair("old", &before), {"new", &after}}) {
    for (const std::string& caveat : caveats_of(*trace))
      diff.warnings.push_back(fmt::format("the {} run: {}", side, caveat));
  }
  const std::size_t top = rows_to_show(arguments.top, arguments.json, kRowsShown);
  Output out(STDOUT_FILENO);
  if (arguments.json) {
    out << dump(json_of(diff, percent, top)) << "\n";
  } else {
    Page(out, arguments.markdown, top).write(diff, percent);
  }
  out.flush();
  std::ranges::for_each(diff.warnings, print_message);
  return diff.failures().empty() ? 0 : kGateFailed;
}

}  // namespace prof::cli
