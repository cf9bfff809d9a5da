#include "collector/doctor/steps.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collector/base/arg_members.hpp"
#include "collector/base/units.hpp"
#include "collector/doctor/path.hpp"

namespace prof::doctor {
namespace {

constexpr std::size_t kLeastSteps = 4;
constexpr std::int64_t kMaxSampled = 1 << 16;
// Six standard deviations of a normal spread, in median absolute deviations.
constexpr std::int64_t kDeviations = 9;

std::int64_t median_of(std::vector<std::int64_t>& values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

Steps::Steps(Context& context, ProcessId process)
    : context_(context), lane_(context.reader.step_lane(process)) {
  bool starts_the_run = false;

  for_each([&](const Interval& step, std::int64_t number) {
    if (count_++ == 0) {
      first_ = step;
      starts_the_run = number == 0;
    }
    end_ = step.end;
  });
  if (count_ >= 2 && starts_the_run) counted_.start_ns = first_.end;
}

TimeRange Steps::steady(Timeline& timeline) const {
  if (count_ < 2) return timeline.extent();
  const TimeRange range = trace::intersect(
      timeline.extent(), {.start_ns = std::max(first_.start, counted_.start_ns),
                          .end_ns = std::max(end_, timeline.last_launched_by(end_).end)});
  return length(range) > 0 ? range : timeline.extent();
}

void Steps::for_each(const std::function<void(const Interval&, std::int64_t)>& visit) const {
  if (!lane_) return;
  const store::LaneInfo lane = context_.reader.lane(*lane_);
  std::int64_t number = -1;
  for (trace::LaneCursor cursor(context_.reader, lane.id, context_.trace.view().window());
       const std::optional<trace::Slice> slice = cursor.next();) {
    for (std::size_t index = slice->first; index < slice->last; ++index) {
      const trace::Event event{.lane = &lane, .chunk = slice->chunk.get(), .index = index};
      number = integer_member(event.arg_members(), R"("step":)")
                   .value_or(std::min(number, INT64_MAX - 1) + 1);
      visit(interval_of(context_, event), number);
    }
    context_.meter.add(slice->rows().size());
  }
}

void Steps::for_each_lap(Timeline& timeline, const std::function<void(const Lap&)>& visit) const {
  const TimeRange window = context_.trace.view().window();
  std::int64_t done = kLongAgo;
  for_each([&](const Interval& step, std::int64_t number) {
    Lap lap{.step = step, .number = number, .last_work = timeline.last_launched_by(step.end)};
    if (lap.last_work.end <= step.end) lap.last_work = {};
    lap.step.start = std::max(step.start, done);
    lap.step.end = done = std::max({step.end, lap.last_work.end, done});
    if (step.finished && step.id != first_.id && done <= window.end_ns) visit(lap);
  });
}

std::int64_t Steps::warm_time(TimeRange range) const {
  return count_ >= 2 ? first_.end : range.start_ns + length(range) / 2;
}

std::optional<Finding> Steps::find_slow(Timeline& timeline) const {
  // An odd stride keeps a sample from falling in step with what happens every tenth or so.
  const std::int64_t stride = count_ / kMaxSampled * 10 + 1;
  std::vector<std::int64_t> sample;
  std::int64_t compared = 0;
  for_each_lap(timeline, [&](const Lap& lap) {
    if (compared++ % stride == 0) sample.push_back(lap.step.duration());
  });
  if (sample.size() < kLeastSteps) return std::nullopt;
  const std::int64_t median = median_of(sample);
  for (std::int64_t& duration : sample) duration = std::abs(duration - median);
  const std::int64_t deviation = std::min(median_of(sample), kNever / kDeviations);
  const std::int64_t limit = median + std::max(median / 2, kDeviations * deviation);

  Lap typical;
  Lap worst;
  std::int64_t slow = 0;
  std::int64_t excess = 0;
  for_each_lap(timeline, [&](const Lap& lap) {
    const std::int64_t duration = lap.step.duration();
    if (duration == median) typical = lap;
    if (duration <= limit) return;
    ++slow;
    excess += duration - median;
    if (duration > worst.step.duration()) worst = lap;
  });
  if (!matters(Problem::SlowSteps, excess, end_ - first_.end)) return std::nullopt;

  Tally more;
  Tally usual;
  const Interval& slowest = worst.step;
  add_path(timeline, slowest.range(), worst.last_work, more);
  add_path(timeline, typical.step.range(), typical.last_work, usual);
  more.subtract(usual);
  std::vector<Culprit> culprits = more.largest(context_, kCulpritsOfAFinding);
  Finding finding = finding_of(
      Problem::SlowSteps, excess,
      fmt::format("{} of {} took far longer than the median of {}. The slowest, step {}, took {}; "
                  "beyond a typical step it has {}.",
                  format_count(slow), count_of(compared, "step"), format_duration(median),
                  worst.number, format_duration(slowest.duration()), list_of(culprits)));
  culprits.insert(culprits.begin(), {.name = fmt::format("step {}", worst.number),
                                     .time_ns = slowest.duration() - median,
                                     .count = 1,
                                     .span = slowest.id,
                                     .range = slowest.range()});
  finding.culprits = std::move(culprits);
  return finding;
}

}  // namespace prof::doctor
