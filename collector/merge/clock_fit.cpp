// First the offset at which the ends in a short window coincide best is searched for. Then the
// window grows, and each time the line through its matches says where to look for more.
#include "collector/merge/clock_fit.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>

namespace prof::merge {
namespace {

using store::ClockMap;
using Collectives = std::span<const Collective>;

constexpr std::size_t kWindow = 48;
constexpr std::size_t kAnchors = 6;
constexpr std::size_t kMaxMatches = 512;
// Many traces have whole microseconds.
constexpr double kResolutionNs = 1000;
// Linux steers a clock by 500 ppm at most.
constexpr double kMaxRate = 2.1e-3;
constexpr std::size_t kMinMatchesForDrift = 5;

double real(std::integral auto number) { return static_cast<double>(number); }

template <class Number>
Number median(std::vector<Number> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

bool overlap(const Collective& theirs, const Collective& ours, const ClockMap& clock) {
  return clock(ours.start) <= theirs.end && theirs.start <= clock(ours.end);
}

struct Match {
  const Collective* theirs;
  const Collective* ours;
  double gap_ns;  // between their ends around here

  [[nodiscard]] std::int64_t miss(const ClockMap& clock) const {
    return theirs->end - clock(ours->end);
  }
};

// The one of its sort that ends nearest to it, unless it is outside them all.
std::optional<Match> nearest(const Guide& guide, const Collective& ours, const ClockMap& clock) {
  constexpr double kGapOfOneNs = 1e9;
  const Collectives all = guide.of_sort(ours.sort);
  if (all.empty()) return std::nullopt;
  const std::int64_t end = clock(ours.end);
  Match match{all.data(), &ours, kGapOfOneNs};
  if (all.size() > 1) {
    const auto after =
        std::ranges::lower_bound(all.begin() + 1, all.end() - 1, end, {}, &Collective::end);
    const auto before = after - 1;
    match.theirs = &*(after->end - end < end - before->end ? after : before);
    match.gap_ns = real(after->end - before->end);
  }
  if (2 * std::abs(real(match.miss(clock))) > match.gap_ns) return std::nullopt;
  const bool are_numbered = ours.sequence >= 0 && match.theirs->sequence >= 0;
  if (are_numbered && ours.sequence != match.theirs->sequence) return std::nullopt;
  return match;
}

// A straight line through the misses, which a minority of false matches cannot move.
class LineFit {
 public:
  LineFit(std::span<const Match> matches, std::int64_t offset_ns) : offset_ns_(offset_ns) {
    for (const Match& match : matches)
      points_.push_back({real(match.ours->end), real(match.miss({offset_ns}))});
  }

  ClockFit fit() {
    const double rough = rough_slope();
    const double level = level_at(rough);
    const double limit = 5 * spread_at(rough) + kResolutionNs;
    std::erase_if(points_,
                  [&](Point point) { return std::abs(point.above(rough) - level) > limit; });
    const ClockMap drift{.drift = ClockMap::drift_of(certain_slope())};
    return {.clock = {offset_ns_ + std::llround(level_at(drift.rate())), drift.drift},
            .matches = std::ssize(points_),
            .spread_ns = std::llround(spread_at(drift.rate()))};
  }

 private:
  struct Point {
    double time;
    double miss;
    [[nodiscard]] double above(double slope) const { return miss - slope * time; }
  };

  [[nodiscard]] double median_of(auto value) const {
    return median(points_ | std::views::transform(value) | std::ranges::to<std::vector>());
  }
  [[nodiscard]] double level_at(double slope) const {
    return median_of([=](Point point) { return point.above(slope); });
  }
  [[nodiscard]] double spread_at(double slope) const {
    const double level = level_at(slope);
    return median_of([=](Point point) { return std::abs(point.above(slope) - level); });
  }

  [[nodiscard]] double rough_slope() const {
    if (points_.size() < kMinMatchesForDrift) return 0;
    std::vector<double> slopes;
    for (const auto& [early, late] :
         std::views::zip(points_, points_ | std::views::drop(points_.size() / 2))) {
      if (late.time > early.time)
        slopes.push_back((late.miss - early.miss) / (late.time - early.time));
    }
    const double slope = median(std::move(slopes));
    return std::abs(slope) <= kMaxRate ? slope : 0;
  }

  // By least squares. 0 unless it stands well out of the noise, since it stretches the whole trace.
  [[nodiscard]] double certain_slope() const {
    if (points_.size() < kMinMatchesForDrift) return 0;
    const auto sum = [&](auto value) {
      return std::ranges::fold_left(points_ | std::views::transform(value), 0.0, std::plus());
    };
    const double count = real(points_.size());
    const Point mean{sum(&Point::time) / count, sum(&Point::miss) / count};
    const double variation = sum([&](Point point) { return std::pow(point.time - mean.time, 2); });
    if (variation == 0) return 0;
    const double slope =
        sum([&](Point point) { return (point.time - mean.time) * (point.miss - mean.miss); }) /
        variation;
    const double noise = std::sqrt(
        sum([&](Point point) { return std::pow(point.above(slope) - mean.above(slope), 2); }) /
        (count - 2));
    const bool is_certain = std::abs(slope) * std::sqrt(variation) > (4 + 12 / (count - 2)) * noise;
    const double gain = std::abs(slope) * (points_.back().time - points_.front().time);
    return is_certain && gain > noise + 2 * kResolutionNs && std::abs(slope) <= kMaxRate ? slope
                                                                                         : 0;
  }

  std::int64_t offset_ns_;
  std::vector<Point> points_;
};

// How well the ends in a window coincide at one offset. Each match adds the logarithm of how much
// nearer it is than it had to be, which by chance averages 1.
struct Trial {
  std::int64_t offset_ns = 0;
  // Both leave out the best match, since offsets are chosen to make one exact.
  double score = 0;
  double matches = 0;

  [[nodiscard]] bool is_beyond_chance() const {
    return score > matches + 5 * std::sqrt(matches) + 3;
  }
  [[nodiscard]] bool is_tight() const { return is_beyond_chance() && score > 4 * matches; }
  [[nodiscard]] bool beats(const Trial& other) const { return score - other.score > matches; }
};

class Matcher {
 public:
  Matcher(const Guide& guide, Collectives ours, const ClockMap& prior)
      : guide_(guide), ours_(ours), prior_(prior) {}

  [[nodiscard]] std::optional<ClockFit> run() const {
    return find().transform([&](const ClockFit& fit) { return or_prior(fit); });
  }

 private:
  struct Search {
    Trial best{};
    // Steps are much alike, so any job fits itself fairly well a few steps on. Only an offset that
    // beats all those is proof.
    bool is_proof = false;
  };

  [[nodiscard]] std::optional<ClockFit> find() const {
    constexpr std::ptrdiff_t kNear = 8;
    constexpr std::ptrdiff_t kFar = 512;
    const Search head = search(0, kNear);
    if (head.is_proof) return grow(0, head.best.offset_ns);
    std::optional<ClockFit> in_turn;
    const Trial first_on_first = trial(window_at(0), offset_in_turn());
    if (first_on_first.is_beyond_chance() && !head.best.beats(first_on_first))
      in_turn = grow(0, first_on_first.offset_ns);
    if (in_turn && joins_the_last(in_turn->clock)) return in_turn;

    // Either rank may have begun to record first.
    const auto before_theirs = std::ranges::count_if(
        ours_, [&](const Collective& one) { return prior_(one.end) < guide_.all().front().end; });
    const std::size_t last_start = ours_.size() - std::min(kWindow, ours_.size());
    const std::size_t in_common = std::min(static_cast<std::size_t>(before_theirs), last_start);
    for (const std::size_t start : std::set{std::size_t{0}, in_common, last_start / 2}) {
      if (const Search wide = search(start, kFar); wide.is_proof)
        return grow(start, wide.best.offset_ns);
    }
    // The steps are too even to tell apart, so the clocks say which is which.
    const Collectives window = window_at(in_common);
    if (const Trial near = trial(window, offset_near_prior(window)); near.is_tight())
      return grow(in_common, near.offset_ns);
    return first_on_first.is_tight() && in_turn ? in_turn : fit_in_turn();
  }

  [[nodiscard]] Collectives window_at(std::size_t start) const {
    return ours_.subspan(start, std::min(kWindow, ours_.size() - start));
  }

  [[nodiscard]] Trial trial(Collectives window, std::int64_t offset_ns) const {
    double score = 0;
    double highest = 0;
    double matches = 0;
    for (const Collective& one : window) {
      const std::optional<Match> match = nearest(guide_, one, {offset_ns});
      if (!match) continue;
      const double miss = std::abs(real(match->miss({offset_ns}))) + kResolutionNs;
      const double term = std::log(std::max(match->gap_ns / 2 / miss, 1.0));
      score += term;
      highest = std::max(highest, term);
      ++matches;
    }
    return {offset_ns, score - highest, std::max(matches - 1, 0.0)};
  }

  // Adds those of theirs that are near one of ours by the clocks, by count or by number.
  void add_candidates(std::size_t index, std::ptrdiff_t reach,
                      std::vector<Match>& candidates) const {
    const Collective& anchor = ours_[index];
    const Collectives theirs = guide_.of_sort(anchor.sort);
    std::array centres{
        std::ranges::lower_bound(theirs, prior_(anchor.end), {}, &Collective::end) - theirs.begin(),
        anchor.sequence >= 0
            ? std::ranges::find(theirs, anchor.sequence, &Collective::sequence) - theirs.begin()
            : std::ranges::count(ours_.first(index), anchor.sort, &Collective::sort)};
    std::ranges::sort(centres);
    std::ptrdiff_t next = 0;
    for (const std::ptrdiff_t centre : centres) {
      const std::ptrdiff_t end = std::min(centre + reach + 1, std::ssize(theirs));
      for (next = std::max(next, centre - reach); next < end; ++next)
        candidates.push_back({theirs.data() + next, &anchor, 0});
    }
  }

  [[nodiscard]] Search search(std::size_t start, std::ptrdiff_t reach) const {
    const Collectives window = window_at(start);
    const std::size_t step = window.size() > 2 * kAnchors ? window.size() / kAnchors : 1;
    std::vector<Match> candidates;
    for (std::size_t index = 0; index < window.size(); index += step)
      add_candidates(start + index, reach, candidates);
    std::vector<Trial> trials;
    trials.reserve(candidates.size());
    for (const Match& candidate : candidates) trials.push_back(trial(window, candidate.miss({})));
    if (trials.empty()) return {};

    const Trial best = std::ranges::max(trials, {}, &Trial::score);
    for (const auto& [candidate, rival] : std::views::zip(candidates, trials)) {
      if (best.beats(rival)) continue;
      const std::optional<Match> at_best = nearest(guide_, *candidate.ours, {best.offset_ns});
      if (!at_best || at_best->theirs != candidate.theirs) return {best, false};
    }
    return {best, best.is_beyond_chance()};
  }

  // If the first is the first, the second the second, and so on.
  [[nodiscard]] std::int64_t offset_in_turn() const {
    std::vector<std::int64_t> offsets;
    for (const auto& [theirs, ours] : std::views::zip(guide_.all(), window_at(0)))
      offsets.push_back(theirs.end - ours.end);
    return median(std::move(offsets));
  }

  [[nodiscard]] std::int64_t offset_near_prior(Collectives window) const {
    std::vector<std::int64_t> offsets;
    for (const Collective& one : window) {
      if (const std::optional<Match> match = nearest(guide_, one, prior_))
        offsets.push_back(match->miss({}));
    }
    return offsets.empty() ? prior_.offset_ns : median(std::move(offsets));
  }

  [[nodiscard]] bool joins_the_last(const ClockMap& clock) const {
    const std::optional<Match> match = nearest(guide_, ours_.back(), clock);
    return match && match->theirs == &guide_.of_sort(ours_.back().sort).back();
  }

  [[nodiscard]] std::optional<ClockFit> grow(std::size_t start, std::int64_t offset_ns) const {
    std::optional<ClockFit> fit;
    for (std::size_t reach = kWindow;; reach *= 3) {
      const std::size_t first = start - std::min(start, reach - kWindow);
      const std::size_t last = std::min(ours_.size(), start + reach);
      const ClockMap clock = fit ? fit->clock : ClockMap{offset_ns};
      // An odd step does not keep to one of the collectives that take turns.
      const std::size_t step = (last - first) / kMaxMatches | 1;
      std::vector<Match> matches;
      for (std::size_t index = first; index < last; index += step) {
        const std::optional<Match> match = nearest(guide_, ours_[index], clock);
        if (match && 4 * std::abs(real(match->miss(clock))) <= match->gap_ns)
          matches.push_back(*match);
      }
      if (matches.empty()) return fit;
      fit = LineFit(matches, offset_ns).fit();
      if (last - first == ours_.size()) return fit;
    }
  }

  // For too few or too ragged ends to prove a match: both have the same collectives, and the line
  // lets each begin on both ranks before it ends on either.
  [[nodiscard]] std::optional<ClockFit> fit_in_turn() const {
    if (!std::ranges::equal(guide_.all(), ours_, {}, &Collective::sort, &Collective::sort))
      return std::nullopt;
    std::vector<Match> matches;
    for (const auto& [theirs, ours] : std::views::zip(guide_.all(), ours_))
      matches.push_back({&theirs, &ours, 0});
    const auto count_overlaps = [&](const ClockMap& clock) {
      return std::ranges::count_if(
          matches, [&](const Match& match) { return overlap(*match.theirs, *match.ours, clock); });
    };
    ClockFit fit = LineFit(matches, offset_in_turn()).fit();
    if (count_overlaps(prior_) == std::ssize(matches)) fit.clock = prior_;
    return 5 * count_overlaps(fit.clock) >= 4 * std::ssize(matches) ? std::optional(fit)
                                                                    : std::nullopt;
  }

  [[nodiscard]] ClockFit or_prior(ClockFit fit) const {
    const auto agree_at = [&](const Collective& one) {
      return std::abs(fit.clock(one.end) - prior_(one.end)) <= fit.spread_ns;
    };
    if (agree_at(ours_.front()) && agree_at(ours_.back())) fit.clock = prior_;
    return fit;
  }

  const Guide& guide_;
  Collectives ours_;
  ClockMap prior_;
};

}  // namespace

Guide::Guide(std::vector<Collective> collectives, const ClockMap& clock)
    : all_(std::move(collectives)) {
  for (Collective& one : all_) {
    one.start = clock(one.start);
    one.end = clock(one.end);
    by_sort_[one.sort].push_back(one);
  }
}

Collectives Guide::of_sort(std::uint64_t sort) const {
  const auto found = by_sort_.find(sort);
  return found != by_sort_.end() ? Collectives(found->second) : Collectives();
}

std::optional<ClockFit> Guide::fit(Collectives collectives, const ClockMap& prior) const {
  if (collectives.empty() || all_.empty()) return std::nullopt;
  return Matcher(*this, collectives, prior).run();
}

}  // namespace prof::merge
