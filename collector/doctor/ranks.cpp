#include "collector/doctor/ranks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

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

// One rank's late arrival, beside that of a typical other.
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
  Rank& peer = *group[(group.size() - 1) / 2];
  const Interval late = last.collectives.head();
  const Interval punctual = peer.collectives.head();
  const TimeRange counted = trace::intersect(last.patient->steady, peer.patient->steady);
  const std::int64_t since = std::max(last.met_at, counted.start_ns);
  for (Rank* rank : group) rank->met_at = late.start;
  if (punctual.start < counted.start_ns || punctual.start >= counted.end_ns) return;
  for (Rank* rank : group) {
    ++rank->waits.collectives;
    add_once(rank->waits.waited_ns, rank->waited_until,
             {rank->collectives.head().start, late.start});
  }
  ++last.waits.last_arrivals;
  const std::int64_t caused =
      add_once(last.waits.caused_ns, last.caused_until, {punctual.start, late.start});
  last.longest.push_back({caused, since, late, punctual, &peer});
  if (last.longest.size() > kWaitsExplained)
    last.longest.erase(std::ranges::min_element(last.longest, {}, &Wait::time_ns));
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
    for (Rank* rank : group) rank->collectives.pop();
  }
}

void add_way_to(const Interval& collective, std::int64_t since, Rank& rank, Tally& tally) {
  add_path(rank.patient->timeline, {since, collective.start},
           collective.role == Role::Collective ? collective : Interval(), tally);
  rank.patient->timeline.release();
}

std::optional<Finding> find_straggler(Context& context, std::vector<Rank>& ranks) {
  Rank& worst = *std::ranges::max_element(ranks, {}, [](auto& one) { return one.waits.caused_ns; });
  // Where ranks take turns at being last, none is to blame.
  std::int64_t usual = 0;
  for (const Rank& rank : ranks)
    usual += &rank != &worst ? rank.waits.caused_ns / (std::ssize(ranks) - 1) : 0;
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
                  worst.waits.last_arrivals > std::ssize(worst.longest)
                      ? fmt::format("{} latest arrivals", worst.longest.size())
                      : "late arrivals",
                  list_of(culprits)));
  finding.process = worst.waits.process;
  finding.rank = worst.waits.rank;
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
  for (const Rank& rank : ranks) verdict.ranks.push_back(rank.waits);
  std::ranges::stable_sort(verdict.ranks, {}, &RankWaits::rank);
  return verdict;
}

}  // namespace prof::doctor
