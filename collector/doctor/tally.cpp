#include "collector/doctor/tally.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "collector/base/json_report.hpp"

namespace prof::doctor {
namespace {

constexpr std::size_t kMaxEntries = 50'000;

Blame outside(const Thread& thread) { return {.scope = thread.previous().name}; }

// As in " (train.py:12)", for an operator that was recorded with its line.
std::string line_of(Context& context, SpanId span) {
  const auto found = context.reader.find_row(span);
  if (!found) return {};
  const Json args = parse_args(fmt::format("{{{}}}", found->chunk->args_of(found->index)));
  const auto file = args.find("file");
  const auto line = args.find("line");
  if (file == args.end() || !file->is_string() || line == args.end()) return {};
  return fmt::format(
      " ({}:{})", std::filesystem::path(file->get<std::string>()).filename().string(), dump(*line));
}

std::string label_of(Context& context, const Blame& blame) {
  if (blame.name == Blame::kGap) return "(gaps before device work)";
  const std::string scope(blame.scope != kNoName ? context.text_of(blame.scope) : "");
  if (blame.name == kNoName)
    return blame.scope != kNoName ? "(untraced code) after " + scope : "(untraced code)";
  std::string label(context.text_of(blame.name));
  label += line_of(context, blame.span);
  return blame.scope != kNoName ? label + " in " + scope : label;
}

}  // namespace

Blame Blame::innermost(const Thread& thread) {
  return thread.innermost() ? of(thread.innermost()) : outside(thread);
}

Blame Blame::operation(const Thread& thread) {
  const Interval& operation = thread.operation();
  if (!operation) return scope_of(thread);
  return {.name = operation.name, .scope = thread.scope().name, .span = operation.id};
}

Blame Blame::scope_of(const Thread& thread) {
  if (thread.scope()) return of(thread.scope());
  return thread.operation() ? of(thread.operation()) : innermost(thread);
}

void Tally::add(const Blame& blame, TimeRange range, std::int64_t time_ns) {
  if (time_ns <= 0) return;
  if (entries_.size() >= kMaxEntries) forget_the_smaller_half();
  Entry& entry = entries_[Key(blame.name, blame.scope)];
  Run& run = entry.latest;
  if (blame.span != SpanId{} && run.span == blame.span) {
    run.range = {.start_ns = std::min(run.range.start_ns, range.start_ns),
                 .end_ns = std::max(run.range.end_ns, range.end_ns)};
    run.time_ns += time_ns;
  } else {
    run = {.span = blame.span, .range = range, .time_ns = time_ns};
    ++entry.count;
    ++count_;
  }
  if (run.time_ns > entry.costliest.time_ns) entry.costliest = run;
  entry.time_ns += time_ns;
  total_ += time_ns;
}

// The total stays exact.
void Tally::forget_the_smaller_half() {
  std::vector<std::pair<std::int64_t, Key>> order;
  order.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) order.emplace_back(entry.time_ns, key);
  const auto middle = order.begin() + std::ssize(order) / 2;
  std::ranges::nth_element(order, middle);
  std::for_each(order.begin(), middle, [this](const auto& one) { entries_.erase(one.second); });
}

void Tally::subtract(const Tally& other) {
  for (auto& [key, entry] : entries_) {
    if (const auto found = other.entries_.find(key); found != other.entries_.end())
      entry.time_ns -= found->second.time_ns;
  }
  drop_below(1);
}

void Tally::drop_below(std::int64_t time_ns) {
  absl::erase_if(entries_, [&](const auto& one) { return one.second.time_ns < time_ns; });
  total_ = count_ = 0;
  for (const auto& [key, entry] : entries_) {
    total_ += entry.time_ns;
    count_ += entry.count;
  }
}

std::vector<Culprit> Tally::largest(Context& context, std::size_t most) const {
  std::vector<std::pair<std::int64_t, Key>> order;
  order.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) order.emplace_back(entry.time_ns, key);
  std::ranges::sort(order, std::greater());
  order.resize(std::min(order.size(), most));
  std::vector<Culprit> culprits;
  for (const auto& [time_ns, key] : order) {
    const Entry& entry = entries_.at(key);
    const Run& run = entry.costliest;
    culprits.push_back({.name = label_of(context, {key.first, key.second, run.span}),
                        .time_ns = time_ns,
                        .count = entry.count,
                        .span = run.span,
                        .range = run.range});
  }
  return culprits;
}

}  // namespace prof::doctor
