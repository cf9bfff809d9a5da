#include "memstats/diagnosis/growth.hpp"

#include <map>
#include <random>

#include "collector/trace/event_scan.hpp"
#include "memstats/diagnosis/steps.hpp"

namespace prof::memstats {
namespace {

using store::SiteId;

constexpr std::int64_t kSpreadSamples = 48;
constexpr std::int64_t kLatestSteps = 16;
constexpr std::int64_t kMinSteps = 3;
constexpr std::size_t kMinRisesInSteps = 3;
// With no steps, an instant can be anywhere in the program's cycle, so it takes more to be sure.
constexpr std::size_t kMinRisesInEvents = 8;
// Events after the last step count only if they would fill this many steps.
constexpr std::int64_t kStepsInLongTail = 8;

// Up to kSpreadSamples numbers from `first` to `last`, both included. They are a little uneven, or
// they could fall into step with a cycle of the program's.
std::vector<std::int64_t> spread(std::int64_t first, std::int64_t last) {
  const std::int64_t stride = (last - first) / kSpreadSamples + 1;
  std::minstd_rand random;  // NOLINT(*-seed): a report is to be the same each time.
  std::vector<std::int64_t> numbers{first};
  for (std::int64_t at = first + 1; at + stride <= last; at += stride)
    numbers.push_back(at + static_cast<std::int64_t>(random()) % stride);
  if (last > first) numbers.push_back(last);
  return numbers;
}

// How far the level usually falls when it does. One or two falls are events, not noise.
std::uint64_t noise_of(std::span<const std::uint64_t> levels) {
  std::vector<std::uint64_t> falls;
  for (std::size_t index = 1; index < levels.size(); ++index) {
    if (levels[index] < levels[index - 1]) falls.push_back(levels[index - 1] - levels[index]);
  }
  if (falls.size() < 3) return 0;
  std::ranges::sort(falls);
  return falls[falls.size() * 3 / 4];
}

// Of --heap, whose stacks are all native.
bool is_of_whole_process(const AllocatorInfo& info) {
  return info.name == "heap" || info.name == "mmap";
}

// What each site holds at each of a row of instants.
class Samples {
 public:
  explicit Samples(store::MemoryReader& log) : log_(log), names_(log.store()) {}

  // `tick` is a step's number or a position.
  void add(std::int64_t tick, std::int64_t position, std::int64_t time) {
    latest_ = log_.sites_at(position, std::move(latest_), std::exchange(position_, position));
    for (const auto& [site, total] : latest_.by_site()) {
      if (total.live_blocks == 0) continue;
      std::vector<Held>& series = series_[site];
      if (series.empty() || series.back().end != ticks_.size() ||
          series.back().bytes != total.live_bytes || series.back().blocks != total.live_blocks)
        series.push_back({ticks_.size(), 0, total.live_bytes, total.live_blocks});
      series.back().end = ticks_.size() + 1;
    }
    ticks_.push_back(tick);
    times_.push_back(time);
  }

  [[nodiscard]] const store::SiteTotals& latest() const { return latest_; }
  void hand_over(History& history) {
    history.latest = std::move(latest_);
    history.latest_position = position_;
  }

  // Calls visit(growth, the time from which it grew).
  template <class Visit>
  void for_each_growth(std::size_t min_rises, Visit visit) {
    // A scope with a new number in each step is a new site in each, and only together do they grow.
    std::map<std::string, std::vector<SiteId>> families;
    for (const auto& [site, total] : holders(latest_)) {
      if (look_at({site}, min_rises, visit) || series_[site].front().first == 0) continue;
      families[family_of(site)].push_back(site);
    }
    for (const auto& [label, sites] : families) {
      if (sites.size() > 1) look_at(sites, min_rises, visit);
    }
  }

 private:
  // Through a run of samples.
  struct Held {
    std::size_t first;
    std::size_t end;
    std::uint64_t bytes;
    std::uint64_t blocks;
  };

  // Unrelated native stacks often have one label, that of a wrapper of malloc.
  std::string family_of(SiteId site) {
    const store::SiteNode node = site != SiteId{} ? names_.node(site) : store::SiteNode{};
    if (node.stack == store::FrameId{} ||
        (!is_of_whole_process(log_.info()) &&
         log_.store().frame(node.stack).module == store::LabelId{}))
      return without_numbers(names_.site(site)).label();
    return without_numbers(names_.site(node.parent)).label() + '\n' +
           std::to_string(store::number(node.stack));
  }

  // The count of blocks shows a leak that one large block of changing size hides.
  template <class Visit>
  bool look_at(const std::vector<SiteId>& sites, std::size_t min_rises, Visit visit) {
    if (sites.size() == 1 && series_[sites.front()].size() < min_rises) return false;
    std::vector<std::uint64_t> bytes(ticks_.size());
    std::vector<std::uint64_t> blocks(ticks_.size());
    for (const SiteId site : sites) {
      for (const Held& held : series_[site]) {
        for (std::size_t sample = held.first; sample < held.end; ++sample) {
          bytes[sample] += held.bytes;
          blocks[sample] += held.blocks;
        }
      }
    }
    std::optional<std::size_t> start = start_of_growth(bytes, ticks_, min_rises);
    if (!start) start = start_of_growth(blocks, ticks_, min_rises);
    if (!start || bytes.back() <= bytes[*start]) return false;

    const std::uint64_t gain = bytes.back() - bytes[*start];
    const auto rate = [&](const std::vector<std::int64_t>& clock) {
      return static_cast<double>(gain) /
             static_cast<double>(std::max<std::int64_t>(clock.back() - clock[*start], 1));
    };
    const Site site = names_.site(sites.front());
    Growth growth{.site = sites.size() > 1 ? without_numbers(site) : site,
                  .sites = sites,
                  .latest = {bytes.back(), blocks.back()},
                  .bytes_per_step = rate(ticks_),
                  .bytes_per_second = rate(times_) * 1e9};
    // Its start is no part of the growth if that is far more than the growth could have made by
    // then. A stack is one line of code, so there it is the same leak, from before the history.
    constexpr double kFarMore = 8;
    const auto ticks_before = static_cast<double>(ticks_[*start] + 1);
    if (site.stack.empty() && bytes[*start] > gain / 4 &&
        static_cast<double>(bytes[*start]) > kFarMore * rate(ticks_) * ticks_before) {
      growth.steady = {bytes[*start], blocks[*start]};
      growth.steady_until_ns = times_[*start];
    }
    visit(std::move(growth), times_[*start + 1]);
    return true;
  }

  store::MemoryReader& log_;
  SiteNames names_;
  std::vector<std::int64_t> ticks_;
  std::vector<std::int64_t> times_;
  absl::flat_hash_map<SiteId, std::vector<Held>> series_;
  store::SiteTotals latest_;
  std::int64_t position_ = 0;
};

void look_at_steps(store::MemoryReader& log, const StepEnds& steps, std::int64_t last_position,
                   History& history) {
  const auto position_after = [&](std::int64_t step) {
    return std::min(log.position_at(steps.time_of(step) + 1), last_position);
  };
  std::vector<std::int64_t> chosen =
      spread(0, std::max<std::int64_t>(steps.count() - kLatestSteps, 0));
  while (chosen.back() + 1 < steps.count()) chosen.push_back(chosen.back() + 1);
  Samples samples(log);
  for (const std::int64_t step : chosen)
    samples.add(steps.earlier() + step, position_after(step), steps.time_of(step));
  samples.for_each_growth(std::min(kMinRisesInSteps, chosen.size() - 1),
                          [&](Growth growth, std::int64_t) { history.add(std::move(growth)); });
  history.early = log.sites_at(position_after(std::max<std::int64_t>(steps.count() / 4, 1)));
  history.late = samples.latest();
  samples.hand_over(history);
}

// Activations pile up through one forward pass just as a leak would.
bool is_within_one_pass(const Trace& trace, ProcessId process, SiteNames& names, SiteId site,
                        TimeRange grew) {
  trace::Presenter presenter(trace.view().reader());
  bool is_within = false;
  for (; site != SiteId{} && !is_within; site = names.node(site).parent) {
    const store::Name name = presenter.name(names.node(site).name);
    if (name.kind != Kind::Forward && name.kind != Kind::Backward) continue;
    trace.for_each_span(
        {.range = {grew.start_ns, grew.start_ns + 1},
         .process = process,
         .name = std::string(name.text)},
        [&](const Span& span) { is_within |= span.start_ns + span.duration_ns >= grew.end_ns; });
  }
  return is_within;
}

// A process's whole heap has the start-up of libc and of every runtime, which builds tables and
// frees as it goes. Only time or size tells a leak from that.
bool may_be_start_up(const AllocatorInfo& info, const Growth& growth, TimeRange grew) {
  constexpr std::int64_t kBriefNs = 1'000'000'000;
  constexpr std::uint64_t kSmallBytes = 16 << 20;
  return is_of_whole_process(info) && !growth.site.stack.empty() &&
         grew.end_ns - grew.start_ns < kBriefNs && growth.latest.live_bytes < kSmallBytes;
}

// The last allocation up to `position`. What comes after it is the program cleaning up.
std::int64_t before_clean_up(store::MemoryReader& log, std::int64_t first, std::int64_t position) {
  const std::uint64_t allocations = log.totals_at(position).allocations;
  while (first < position) {
    const std::int64_t middle = first + (position - first) / 2;
    log.totals_at(middle).allocations == allocations ? position = middle : first = middle + 1;
  }
  return position;
}

// Memory that only fills up, as when a model is loaded, looks like a leak too. So with no steps the
// allocator must have kept freeing meanwhile, which shows a program that repeats its work.
void look_at_events(const Trace& trace, store::MemoryReader& log, std::int64_t first,
                    std::int64_t last, History& history) {
  last = before_clean_up(log, first, last);
  const std::vector<std::int64_t> positions = spread(first, last);
  Samples samples(log);
  std::size_t stretches_with_frees = 0;
  std::uint64_t frees = log.totals_at(first).frees;
  for (const std::int64_t position : positions) {
    samples.add(position, position, event_before(log, position).time);
    const std::uint64_t now = log.totals_at(position).frees;
    stretches_with_frees += std::exchange(frees, now) != now ? 1U : 0U;
  }
  if (stretches_with_frees < kMinRisesInEvents) return;
  SiteNames names(log.store());
  const std::int64_t end = event_before(log, last).time;
  samples.for_each_growth(kMinRisesInEvents, [&](Growth growth, std::int64_t since) {
    growth.bytes_per_step.reset();
    if (may_be_start_up(log.info(), growth, {since, end})) return;
    if (!is_within_one_pass(trace, log.info().process, names, growth.sites.front(), {since, end}))
      history.add(std::move(growth));
  });
  samples.hand_over(history);
}

}  // namespace

// A rise counts only if it is never given back and stands out from the noise. The last must be no
// longer ago than the gaps between them lead one to expect, or it is a cache that has filled.
std::optional<std::size_t> start_of_growth(std::span<const std::uint64_t> levels,
                                           std::span<const std::int64_t> times,
                                           std::size_t min_rises) {
  std::vector<std::uint64_t> floors(levels.begin(), levels.end());
  for (std::size_t index = floors.size(); index > 1; --index)
    floors[index - 2] = std::min(floors[index - 2], floors[index - 1]);
  const std::uint64_t noise = noise_of(levels);
  std::vector<std::size_t> rises;
  for (std::size_t index = 1; index < floors.size(); ++index) {
    if ((floors[index] - floors[rises.empty() ? 0 : rises.back()]) / 2 >= noise &&
        floors[index] > floors[index - 1]) {
      rises.push_back(index);
    }
  }
  if (rises.size() < std::max<std::size_t>(min_rises, 2)) return std::nullopt;

  std::vector<std::int64_t> gaps;
  for (std::size_t rise = 1; rise < rises.size(); ++rise)
    gaps.push_back(times[rises[rise]] - times[rises[rise - 1]]);
  // A buffer that doubles waits twice as long each time, and the samples blur that.
  const auto size_of = [&](std::size_t rise) { return floors[rise] - floors[rise - 1]; };
  const std::int64_t until_doubling =
      size_of(rises.back()) > size_of(rises[rises.size() - 2]) ? 3 * gaps.back() : 0;
  std::ranges::sort(gaps);
  if (times.back() - times[rises.back()] >
      std::max(2 * gaps[(gaps.size() - 1) * 3 / 4], until_doubling))
    return std::nullopt;

  // A buffer that fills and is flushed ends on a rise too, but has been as high before. The first
  // level is left out, since a first step often takes more than the rest.
  std::size_t start = rises.front() - 1;
  while (start > 0 && floors[start - 1] < floors[start]) --start;
  std::uint64_t earlier_high = floors[start];
  for (std::size_t index = 1; index < start; ++index)
    earlier_high = std::max(earlier_high, levels[index]);
  if (levels.back() <= earlier_high ||
      levels.back() - earlier_high < (levels.back() - floors[start]) / 2)
    return std::nullopt;
  return levels[start] < levels.back() ? start : start + 1;
}

store::SiteTotal Growth::held_in(const store::SiteTotals& totals) const {
  store::SiteTotal sum;
  for (const SiteId one : sites) {
    sum.live_bytes += totals.of(one).live_bytes;
    sum.live_blocks += totals.of(one).live_blocks;
  }
  return sum;
}

void History::add(Growth growth) {
  if (std::ranges::any_of(growth.sites, [this](SiteId site) { return growth_of.contains(site); }))
    return;
  for (const SiteId site : growth.sites) growth_of[site] = growing.size();
  growing.push_back(std::move(growth));
}

History history_until(const Trace& trace, trace::MemoryWindow& window, std::int64_t position,
                      std::int64_t time) {
  store::MemoryReader& log = window.log;
  const AllocatorInfo& info = log.info();
  const std::int64_t start = std::max(trace.view().window().start_ns, info.warm_up_end_ns);
  const StepEnds steps(trace, info.process,
                       {start, std::min(time, info.destroyed_ns.value_or(time)) + 1});
  History history{.steps = steps.count()};
  if (steps.count() >= kMinSteps) look_at_steps(log, steps, position, history);

  std::int64_t first = std::clamp(log.position_at(start), window.first, position);
  if (steps.count() >= kMinSteps) {
    const std::int64_t stepped =
        std::clamp(log.position_at(steps.time_of(steps.count() - 1) + 1), first, position);
    if (position - stepped < kStepsInLongTail * ((stepped - first) / steps.count())) return history;
    first = stepped;
  }
  look_at_events(trace, log, first, position, history);
  return history;
}

}  // namespace prof::memstats
