#include "collector/doctor/ranks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <ranges>

#include "collector/base/units.hpp"
#include "collector/doctor/path.hpp"

namespace prof::doctor {
namespace {

// Clocks that were aligned afterwards may still disagree by this much.
constexpr std::int64_t kClockError = 50 * kMicrosecond;
constexpr std::size_t kWaitsExplained = 32;

// A process's spans of one role, in order of start. It holds those of one chunk for each lane.
class Collectives {
 public:
  Collectives(Context& context, const std::vector<Track>& tracks, Role role,
              std::span<const store::NameId> names)
      : context_(&context), role_(role) {
    for (const Track& track : names.empty() ? std::span<const Track>() : tracks) {
      if ((track.kind == TrackKind::Stream) != (role == Role::Collective)) continue;
      for (const store::LaneInfo& lane : context.reader.lanes_of(track.id)) {
        if (lane.kind != LaneKind::Span) continue;
        Source source{lane, {context.reader, lane.id, context.trace.view().window(), names}};
        if (refill(source)) sources_.push_back(std::move(source));
      }
    }
    std::ranges::make_heap(sources_, std::greater(), start_of);
  }

  [[nodiscard]] bool is_empty() const { return sources_.empty(); }
  [[nodiscard]] const Interval& head() const { return sources_.front().spans.back(); }
  void pop() {
    std::ranges::pop_heap(sources_, std::greater(), start_of);
    sources_.back().spans.pop_back();
    if (!refill(sources_.back())) return sources_.pop_back();
    std::ranges::push_heap(sources_, std::greater(), start_of);
  }

 private:
  struct Source {
    store::LaneInfo lane;
    trace::LaneCursor cursor;
    std::vector<Interval> spans{};  // the earliest last
  };

  static std::int64_t start_of(const Source& source) { return source.spans.back().start; }

  bool refill(Source& source) {
    while (source.spans.empty()) {
      const std::optional<trace::Slice> slice = source.cursor.next();
      if (!slice) return false;
      for (std::size_t index = slice->last; index-- > slice->first;) {
        const trace::Event event{.lane = &source.lane, .chunk = slice->chunk.get(), .index = index};
        if (context_->role_of(event.row().name) == role_)
          source.spans.push_back(interval_of(*context_, event));
      }
      context_->meter.add(slice->rows().size());
    }
    return true;
  }

  Context* context_;
  Role role_;
  std::vector<Source> sources_;  // a heap
};

struct Rank;

// One rank's late arrival, beside that of a punctual one.
struct Wait {
  std::int64_t time_ns = 0;
  std::int64_t since = 0;  // when the ranks were last together
  Interval late;
  Interval punctual;
  Rank* peer = nullptr;
};

struct Rank {
  Patient* patient;
  Collectives collectives;
  RankWaits waits;
  // Several collectives can be in flight, and their waits count once.
  std::int64_t waited_until = kLongAgo;
  std::int64_t caused_until = kLongAgo;
  std::int64_t met_at = kLongAgo;
  std::vector<Wait> longest{};
  Interval latest{};  // collective
};

// Adds the part of the range that is after `until`, and returns it.
std::int64_t add_once(std::int64_t& total, std::int64_t& until, TimeRange range) {
  const std::int64_t added = length({std::max(range.start_ns, until), range.end_ns});
  until = std::max(until, range.end_ns);
  total += added;
  return added;
}

void judge(std::vector<Rank*>& group) {
  std::ranges::stable_sort(group, {}, [](Rank* rank) { return rank->collectives.head().start; });
  Rank& last = *group.back();
  // Not the median, since all the ranks of a host can be late together.
  Rank& peer = *group[(group.size() - 1) / 4];
  const Interval late = last.collectives.head();
  const Interval punctual = peer.collectives.head();
  const TimeRange counted = trace::intersect(last.patient->steady, peer.patient->steady);
  const bool counts = punctual.start >= counted.start_ns && punctual.start < counted.end_ns;
  last.waits.last_arrivals += counts ? 1 : 0;
  for (Rank* rank : group) {
    const std::int64_t since = std::max(std::exchange(rank->met_at, late.start), counted.start_ns);
    if (!counts) continue;
    const Interval own = rank->collectives.head();
    ++rank->waits.collectives;
    add_once(rank->waits.waited_ns, rank->waited_until, {own.start, late.start});
    if (own.start <= punctual.start) continue;
    const std::int64_t caused =
        add_once(rank->waits.caused_ns, rank->caused_until, {punctual.start, own.start});
    rank->longest.push_back({caused, since, own, punctual, &peer});
    if (rank->longest.size() > kWaitsExplained)
      rank->longest.erase(std::ranges::min_element(rank->longest, {}, &Wait::time_ns));
  }
}

// No rank leaves a collective before the last has entered it. So the one that ends first is matched
// with those of its name that have begun by then, which needs no count from the start of the job.
void match(std::vector<Rank>& ranks) {
  std::vector<Rank*> group;
  for (;;) {
    Interval first{.end = INT64_MAX};
    for (const Rank& rank : ranks) {
      if (!rank.collectives.is_empty() && rank.collectives.head().end < first.end)
        first = rank.collectives.head();
    }
    if (!first) return;
    group.clear();
    for (Rank& rank : ranks) {
      if (!rank.collectives.is_empty() && rank.collectives.head().name == first.name &&
          rank.collectives.head().start <= first.end + kClockError)
        group.push_back(&rank);
    }
    if (group.size() > 1) judge(group);
    for (Rank* rank : group) {
      rank->latest = rank->collectives.head();
      rank->collectives.pop();
    }
  }
}

void add_way_to(const Interval& collective, std::int64_t since, Rank& rank, Tally& tally) {
  add_path(rank.patient->timeline, {since, collective.start},
           collective.role == Role::Collective ? collective : Interval(), tally);
  rank.patient->timeline.release();
}

std::optional<Finding> find_straggler(Context& context, std::vector<Rank>& ranks) {
  Rank& worst = *std::ranges::max_element(ranks, {}, [](auto& one) { return one.waits.caused_ns; });
  std::vector<std::int64_t> also_late;
  std::int64_t usual = 0;
  for (const Rank& rank : ranks) {
    if (2 * rank.waits.caused_ns < worst.waits.caused_ns) {
      usual += rank.waits.caused_ns;
    } else if (&rank != &worst) {
      also_late.push_back(rank.waits.rank);
    }
  }
  // Where ranks take turns at being late, none is to blame.
  const std::int64_t punctual = std::ssize(ranks) - std::ssize(also_late) - 1;
  if (punctual == 0) return std::nullopt;
  usual /= punctual;
  const std::int64_t cost = worst.waits.caused_ns - usual;
  if (cost < 2 * usual || !matters(Problem::Straggler, cost, length(worst.patient->steady)))
    return std::nullopt;

  Tally more;
  Tally others;
  for (const Wait& wait : worst.longest) {
    add_way_to(wait.late, wait.since, worst, more);
    add_way_to(wait.punctual, wait.since, *wait.peer, others);
  }
  more.subtract(others);
  std::vector<Culprit> culprits = more.largest(context, kCulpritsOfAFinding);
  Finding finding = finding_of(
      Problem::Straggler, cost,
      fmt::format("The others waited {} for rank {}, which came last to {} of {}. Before its {} it "
                  "spent longer than they did in {}.",
                  format_duration(worst.waits.caused_ns), worst.waits.rank,
                  format_count(worst.waits.last_arrivals),
                  count_of(worst.waits.collectives, "collective"),
                  worst.longest.size() == kWaitsExplained
                      ? fmt::format("{} latest arrivals", worst.longest.size())
                      : "late arrivals",
                  list_of(culprits)));
  if (constexpr std::size_t kNamed = 16; !also_late.empty()) {
    std::ranges::sort(also_late);
    finding.evidence += fmt::format(" Also late, by half as much or more: rank {}{}.",
                                    fmt::join(also_late | std::views::take(kNamed), ", "),
                                    also_late.size() > kNamed ? " and others" : "");
  }
  finding.process = worst.waits.process;
  finding.rank = worst.waits.rank;
  finding.culprits = std::move(culprits);
  return finding;
}

// Ranks outside a collective's group are absent too, so this takes a job that ended badly.
std::optional<Finding> find_absentee(Context& context, std::vector<Rank>& ranks) {
  Rank& absent = *std::ranges::min_element(ranks, {}, [](auto& one) { return one.latest.end; });
  Rank& waiter = *std::ranges::max_element(ranks, {}, [](auto& one) { return one.latest.end; });
  const Interval& wait = waiter.latest;
  const Process& process = absent.patient->process;
  const bool has_failed = process.signal || process.exit_code.value_or(0) != 0;
  const std::int64_t whole = length(absent.patient->steady) + wait.duration();
  if (absent.latest.start >= wait.start || absent.latest.name == kNoName ||
      absent.met_at >= wait.start || (wait.finished && !has_failed) ||
      !matters(Problem::Straggler, wait.duration(), whole))
    return std::nullopt;
  Tally meanwhile;
  add_path(absent.patient->timeline, wait.range(), {}, meanwhile);
  std::vector<Culprit> culprits = meanwhile.largest(context, kCulpritsOfAFinding);
  Finding finding = finding_of(
      Problem::Straggler, wait.duration(),
      fmt::format("Rank {} waited {} in its last collective, which rank {} never entered. That "
                  "was in {}.",
                  waiter.waits.rank, format_duration(wait.duration()), absent.waits.rank,
                  list_of(culprits)));
  finding.advice =
      "See why that rank stopped: prof info has how it ended, and prof summary "
      "--view samples --range what it was running.";
  finding.share = share_in(wait.duration(), whole);
  finding.process = absent.waits.process;
  finding.rank = absent.waits.rank;
  finding.culprits = std::move(culprits);
  return finding;
}

}  // namespace

RankVerdict examine_ranks(Context& context, std::deque<Patient>& patients) {
  const auto has_rank = [](const Patient& one) { return one.process.rank.has_value(); };
  if (std::ranges::count_if(patients, has_rank) < 2) return {};
  const std::vector<store::NameId> kernels = context.names_with(Role::Collective);
  const std::vector<store::NameId> calls = context.names_with(Role::Communication);
  std::vector<Rank> ranks;
  for (Patient& patient : patients) {
    if (!patient.process.rank) continue;
    // Where a device runs the collectives, the host's spans are only their launches.
    Collectives collectives(context, patient.tracks, Role::Collective, kernels);
    if (collectives.is_empty()) collectives = {context, patient.tracks, Role::Communication, calls};
    if (collectives.is_empty()) continue;
    ranks.push_back({.patient = &patient,
                     .collectives = std::move(collectives),
                     .waits = {.process = patient.process.id, .rank = *patient.process.rank}});
  }
  if (ranks.size() < 2) return {};
  match(ranks);
  RankVerdict verdict{.straggler = find_straggler(context, ranks)};
  if (std::optional<Finding> absentee = find_absentee(context, ranks);
      absentee && (!verdict.straggler || absentee->cost_ns > verdict.straggler->cost_ns))
    verdict.straggler = std::move(absentee);
  for (const Rank& rank : ranks) verdict.ranks.push_back(rank.waits);
  std::ranges::stable_sort(verdict.ranks, {}, &RankWaits::rank);
  return verdict;
}

}  // namespace prof::doctor
