#include "collector/diff/figures.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "collector/analysis/path_totals.hpp"

namespace prof::diff {
namespace {

using store::PathTotals;

// Whatever else a machine does only ever adds time, so the fast steps say most about the program.
constexpr double kQuantile = 0.1;

// As in "<built-in method cat of type object at 0x7f3a5c01e8c0>".
std::string without_addresses(std::string_view name) {
  constexpr std::size_t kFewestDigits = 8;
  std::string text(name);
  for (std::size_t at = text.find("0x"); at != std::string::npos; at = text.find("0x", at)) {
    at += 2;
    const std::size_t end = std::min(text.find_first_not_of("0123456789abcdef", at), text.size());
    if (end - at >= kFewestDigits) text.erase(at, end - at);
  }
  return text;
}

double quantile(const std::vector<double>& sorted, double share) {
  const double place = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   place - static_cast<double>(below));
}

// About three standard errors of the quantile, from the spread of the steps around it. With few
// steps it takes in more of them, and so errs on the large side.
double noise_of(const std::vector<double>& sorted) {
  const double root = std::sqrt(static_cast<double>(sorted.size()));
  const double spread =
      quantile(sorted, std::min(kQuantile + 2 / root, 0.75)) - quantile(sorted, kQuantile / 2);
  return 4 * spread / root;
}

std::vector<double> sorted_amounts(std::span<const std::int64_t> amounts) {
  std::vector<double> sorted;
  for (const std::int64_t amount : amounts) {
    if (amount > 0) sorted.push_back(static_cast<double>(amount));
  }
  std::ranges::sort(sorted);
  return sorted;
}

// A job is as slow as its slowest rank, and the fast steps of all ranks are the fastest one's.
std::vector<double> of_slowest_process(std::span<const std::int64_t> amounts,
                                       std::span<const Steps::Step> steps,
                                       std::vector<double> slowest) {
  constexpr std::size_t kFewestSteps = 4;
  if (steps.front().process == steps.back().process) return slowest;
  for (const auto own : steps | std::views::chunk_by([](const auto& one, const auto& next) {
                          return one.process == next.process;
                        })) {
    std::vector<double> sorted = sorted_amounts(amounts.subspan(own.front().slot, own.size()));
    if (sorted.size() >= kFewestSteps && quantile(sorted, kQuantile) > quantile(slowest, kQuantile))
      slowest = std::move(sorted);
  }
  return slowest;
}

void add_to(std::vector<std::int64_t>& sums, const std::vector<std::int64_t>& amounts) {
  std::ranges::transform(sums, amounts, sums.begin(), std::plus());
}

}  // namespace

store::PathId SharedPaths::child(store::PathId parent, std::string_view text, Kind kind) {
  const auto [found, is_new] =
      ids_.try_emplace({without_addresses(text), kind}, static_cast<store::NameId>(names_.size()));
  if (is_new) names_.push_back({.kind = kind});
  names_[store::number(found->second)].text = text;
  return paths_.child(parent, found->second);
}

void Ledger::add_to_ancestors(const SharedPaths& shared) {
  for (std::size_t path = entries_.size(); path-- > 1;) {
    if (entries_[path].amounts.empty()) continue;
    Entry& parent = entry_of(entries_, store::number(shared.paths().nodes()[path].parent));
    add_to(parent.amounts, entries_[path].amounts);
    parent.calls += entries_[path].calls;
  }
}

Figure Ledger::figure_of(const Entry& entry, double grain) const {
  const std::vector<double> sorted = sorted_amounts(entry.amounts);
  if (sorted.empty()) return {};
  const auto all = static_cast<double>(steps_.size());
  const std::vector<double> slowest = of_slowest_process(entry.amounts, steps_, sorted);
  const double value = quantile(slowest, kQuantile);
  double noise = std::max(noise_of(slowest), 3 * std::sqrt(value * grain));
  // What happened once or twice has next to no spread, and is not the more certain for it.
  if (sorted.size() < steps_.size())
    noise = std::max(noise, value / static_cast<double>(2 * sorted.size()));
  const auto nearest = std::ranges::min_element(entry.amounts, {}, [=](std::int64_t amount) {
    return amount > 0 ? std::abs(static_cast<double>(amount) - value) : HUGE_VAL;
  });
  const Steps::Step& step = steps_[static_cast<std::size_t>(nearest - entry.amounts.begin())];
  return {.value = value,
          .noise = noise,
          .mean = std::reduce(sorted.begin(), sorted.end()) / all,
          .calls = static_cast<double>(entry.calls) / all,
          .steps = sorted.size(),
          .evidence = {step.start_ns, step.end_ns}};
}

Figures Ledger::figures(const SharedPaths& shared, double grain) const {
  Figures figures{.steps = steps_.size()};
  for (const Entry& entry : entries_) figures.paths.push_back(figure_of(entry, grain));
  if (!entries_.empty()) figures.whole = figures.paths.front();
  const std::vector<bool> is_outermost = analysis::outermost_paths(shared.paths());
  std::vector<Entry> names;
  for (std::size_t path = PathTotals::kFirstNode; path < entries_.size(); ++path) {
    if (entries_[path].amounts.empty() || !is_outermost[path]) continue;
    Entry& name = entry_of(names, store::number(shared.paths().nodes()[path].name));
    add_to(name.amounts, entries_[path].amounts);
    name.calls += entries_[path].calls;
  }
  for (const Entry& entry : names) figures.names.push_back(figure_of(entry, grain));
  return figures;
}

std::vector<Figure> Ledger::selves(const SharedPaths& shared,
                                   const std::vector<std::int64_t>& in_scopes) const {
  std::vector<Figure> figures(entries_.size());
  std::vector<Entry> in_children(entries_.size());
  for (std::size_t path = entries_.size(); path-- > 0;) {
    Entry self = entries_[path];
    const Entry under = path == 0 ? Entry{in_scopes} : std::move(in_children[path]);
    if (self.amounts.empty()) continue;
    const std::size_t parent = store::number(shared.paths().nodes()[path].parent);
    if (parent != 0) add_to(entry_of(in_children, parent).amounts, self.amounts);
    std::ranges::transform(self.amounts, under.amounts, self.amounts.begin(), std::minus());
    figures[path] = figure_of(self, 0);
  }
  return figures;
}

}  // namespace prof::diff
