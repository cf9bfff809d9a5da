// The verdict on a failed request.
#include <fmt/format.h>
#include <prof/memory_report.hpp>

#include <array>
#include <deque>
#include <map>

#include "collector/base/incident_kinds.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/units.hpp"
#include "memstats/diagnosis/growth.hpp"
#include "memstats/diagnosis/torch_advice.hpp"
#include "memstats/model/fit.hpp"
#include "memstats/torch/pool.hpp"

namespace prof {
namespace {

using memstats::Blame;
using store::MemoryRow;

constexpr std::size_t kMaxAttempts = 64;
// A heap can have a million sites, each with a long stack.
constexpr std::size_t kMaxHolders = 2000;

// A failure, with the owner's actions since the one before it.
struct Case {
  MemoryIncident failure;
  std::deque<MemoryIncident> actions;
};

class Diagnosis {
 public:
  Diagnosis(const Trace& trace, trace::MemoryWindow& window, const Case& one)
      : trace_(trace),
        window_(window),
        names_(window.log.store()),
        position_(one.failure.sequence),
        moment_(memstats::moment_at(window.log, position_)),
        event_(
            memstats::event_before(window.log, std::min(position_ + 1, window.log.info().events))),
        pool_(store::read_label(window.log.store(), event_.label)),
        request_{.bytes = one.failure.bytes,
                 .pool = {pool_, event_.stream},
                 .capacity_bytes = window.log.info().capacity_bytes} {
    const store::MemoryTotals totals = window.log.totals_at(position_);
    result_ = {.sequence = position_,
               .time_ns = one.failure.time_ns,
               .span = one.failure.span,
               .site = one.failure.site,
               .requested_bytes = request_.bytes,
               .pool = pool_,
               .stream = event_.stream,
               .allocated_bytes = totals.allocated,
               .reserved_bytes = totals.reserved(),
               .free_bytes =
                   has_layout() ? moment_.map.free_bytes() : totals.reserved() - totals.allocated,
               .largest_free_bytes = moment_.map.largest_free_bytes(),
               .largest_usable_bytes = moment_.map.largest_free_bytes(request_.pool)};
    // PyTorch reserves more than it is asked for, so room for the request itself was of no use.
    if (is_torchs() &&
        request_.capacity_bytes >= memstats::end_of(totals.reserved(), request_.bytes))
      request_.capacity_bytes = totals.reserved();
    for (const MemoryIncident& action : one.actions) {
      if (is_for_this_request(action)) result_.attempts.push_back(action);
    }
  }

  MemoryFailure run() && {
    history_ = memstats::history_until(trace_, window_, position_, result_.time_ns);
    without_growth_ =
        memstats::predict_without(moment_.map, request_, [this](const memstats::Piece& piece) {
          return history_.is_grown(moment_.blocks[piece.block]);
        });
    if (result_.free_bytes >= request_.bytes) {
      blame_fragmentation();
    } else {
      blame_holders();
    }
    std::ranges::stable_sort(result_.blamed, memstats::is_listed_before);
    add_remedies();
    return std::move(result_);
  }

 private:
  // Some imported traces have only the total of their segments.
  [[nodiscard]] bool has_layout() const { return !moment_.map.segments().empty(); }

  [[nodiscard]] bool is_torchs() const {
    return window_.log.info().name == memstats::torch::kAllocatorName;
  }

  bool releases_segments() {
    return request_.capacity_bytes != 0 ||
           window_.log.peak(0, position_).reserved > result_.reserved_bytes ||
           std::ranges::count(result_.attempts, prof_action_name(PROF_ACTION_RELEASE_CACHE),
                              &MemoryIncident::kind) > 0;
  }

  // Nothing was allocated in between, or it names the request and was only just done.
  bool is_for_this_request(const MemoryIncident& action) {
    constexpr std::int64_t kJustBeforeNs = 1'000'000'000;
    if (window_.log.totals_at(action.sequence).allocations ==
        window_.log.totals_at(position_).allocations) {
      return true;
    }
    const Json args = Json::parse(action.args, nullptr, false);
    return result_.time_ns - action.time_ns < kJustBeforeNs && args.contains("requested_bytes") &&
           args["requested_bytes"] == request_.bytes;
  }

  void blame_fragmentation() {
    result_.verdict = Verdict::Fragmentation;
    const Blame blame = memstats::cheapest_blame(moment_.map, request_, releases_segments());
    std::map<store::SiteId, Blamed> by_site;
    for (const std::uint32_t index : blame.blocks) {
      const MemoryRow& block = moment_.blocks[index];
      Blamed& blamed = by_site[block.origin.site];
      blamed.bytes += block.bytes;
      ++blamed.count;
      blamed.addresses.push_back(block.address);
    }
    for (auto& [site, blamed] : by_site) {
      blamed.site = names_.site(site);
      result_.blamed.push_back(std::move(blamed));
    }

    std::string& text = result_.explanation;
    text = fmt::format("{} was free, enough for the request, ", format_size(result_.free_bytes));
    if (!has_layout()) {
      text += "but the trace does not say how that was split up.";
    } else if (result_.largest_usable_bytes >= request_.bytes) {
      text += fmt::format(
          "and a free block of {} would have held it. The allocator passed that over for a reason "
          "that it did not report, such as alignment or a limit on splitting.",
          format_size(result_.largest_usable_bytes));
    } else if (result_.largest_free_bytes >= request_.bytes) {
      text += fmt::format("but the free block of {} was in another pool, or of another stream.",
                          format_size(result_.largest_free_bytes));
    } else {
      text += fmt::format("but the largest free block was {}.",
                          format_size(result_.largest_free_bytes));
    }
    if (blame.way != Blame::Way::None) {
      text += fmt::format(" Without {} ({}), {}.", count_of(std::ssize(blame.blocks), "block"),
                          format_size(blame.bytes),
                          blame.way == Blame::Way::Join
                              ? "one free run would have been long enough"
                              : "enough segments could have been released to make room");
    }
    // A leak ends like this when the request that happens to fail is a small one.
    if (without_growth_.gained_bytes > result_.free_bytes) {
      text += fmt::format(" But sites that kept growing held {}, so look at that leak first.",
                          format_size(without_growth_.gained_bytes));
    }
  }

  void blame_holders() {
    const std::uint64_t growing_bytes = without_growth_.gained_bytes;
    const bool is_leak = growing_bytes >= request_.bytes - result_.free_bytes;
    result_.verdict = is_leak ? Verdict::Leak : Verdict::Capacity;
    const store::SiteTotals totals = window_.log.sites_at(position_);
    for (const memstats::Growth& growth : history_.growing) {
      const store::SiteTotal held = growth.held_in(totals);
      const SiteUse use =
          is_leak ? growth.grown(held) : SiteUse{growth.site, held.live_bytes, held.live_blocks};
      if (use.bytes > 0)
        result_.blamed.push_back(
            {use, growth.bytes_per_step, {}, is_leak ? growth.steady_until_ns : -1});
    }
    for (const auto& [site, total] : memstats::holders(totals)) {
      if (result_.blamed.size() >= kMaxHolders) break;
      if (!is_leak && !history_.growth_of.contains(site))
        result_.blamed.push_back({names_.use(site, total)});
    }

    std::string& text = result_.explanation;
    text = result_.free_bytes == 0
               ? "Nothing was free"
               : fmt::format("Only {} was free", format_size(result_.free_bytes));
    if (is_leak) {
      text += fmt::format(
          ", but {} was held by {} that kept growing. Without that, the request "
          "would have fitted.",
          format_size(growing_bytes), count_of(std::ssize(result_.blamed), "site"));
      return;
    }
    const std::uint64_t needed = memstats::end_of(result_.allocated_bytes, request_.bytes);
    text += fmt::format(
        ". The live blocks and the request need {} together{}.", format_size(needed),
        needed <= request_.capacity_bytes ? ", which the capacity would hold if the free bytes and "
                                            "the unreserved ones were in one piece"
                                          : "");
    if (growing_bytes > 0) {
      text += fmt::format(" Sites that kept growing held {}, too little to be the cause.",
                          format_size(growing_bytes));
    } else if (!history_.late) {
      text += " A leak is not ruled out: that takes a recording of three steps or more.";
    }
  }

  void add_remedy(Remedy remedy, const std::string& advice) {
    remedy.in_effect |=
        std::ranges::count(result_.attempts, remedy.name, &MemoryIncident::kind) > 0;
    if (remedy.fits && !remedy.in_effect && remedy.gained_bytes > 0) remedy.advice = advice;
    result_.remedies.push_back(std::move(remedy));
  }

  // Returns what it gains.
  std::uint64_t add_action(prof_action action, fmt::format_string<std::string> advice) {
    const prof_prediction predicted =
        memstats::predict(moment_.map, action, request_).value_or(prof_prediction{});
    add_remedy({prof_action_name(action), predicted.gained_bytes, predicted.fits != 0},
               fmt::format(advice, format_size(predicted.gained_bytes)));
    return predicted.gained_bytes;
  }

  void add_remedies() {
    if (const std::uint64_t bytes = without_growth_.gained_bytes; bytes > 0) {
      add_remedy(
          {"fix_leak", bytes, without_growth_.fits != 0 || result_.verdict == Verdict::Leak},
          is_torchs()
              ? memstats::torch::advice_on_leak(bytes)
              : fmt::format("Free the {} that growing sites keep; prof mem leaks lists them.",
                            format_size(bytes)));
    }
    is_torchs() ? add_torchs_remedies() : add_owners_remedies();
  }

  void add_torchs_remedies() {
    for (Remedy& remedy :
         memstats::torch::remedies_for(trace_, window_.log.info(), result_, moment_.map)) {
      const std::string advice = std::exchange(remedy.advice, {});
      add_remedy(std::move(remedy), advice);
    }
  }

  void add_owners_remedies() {
    const std::uint64_t cached =
        add_action(PROF_ACTION_RELEASE_CACHE,
                   "Release the cache before failing: {} was in wholly free segments.");
    add_action(PROF_ACTION_COMPACT, "Compact the pool: its largest free block would grow by {}.");
    add_action(PROF_ACTION_OFFLOAD, "Offload the movable blocks: {}.");

    const std::uint64_t capacity = std::max(request_.capacity_bytes, result_.reserved_bytes);
    const std::uint64_t room = capacity - result_.reserved_bytes + cached;
    if (room >= request_.bytes) return;
    const std::uint64_t more = request_.bytes - room;
    add_remedy({"more_memory", more, true},
               fmt::format("Give the allocator {} more, for a new segment.", format_size(more)));
  }

  const Trace& trace_;
  trace::MemoryWindow& window_;
  memstats::SiteNames names_;
  std::int64_t position_;
  memstats::Moment moment_;
  MemoryRow event_;
  std::string pool_;
  memstats::Request request_;
  memstats::History history_;
  prof_prediction without_growth_{};
  MemoryFailure result_;
};

}  // namespace

std::string_view to_string(Verdict verdict) {
  constexpr std::array kNames{"fragmentation", "leak", "capacity"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

MemoryFailures memory_failures(const Trace& trace, AllocatorId allocator, std::size_t most,
                               const Progress& progress) {
  trace::MemoryWindow window(trace.view(), allocator);
  MemoryFailures report;
  if (window.log.info().failures == 0) return report;
  std::deque<Case> cases;
  std::deque<MemoryIncident> actions;
  trace.for_each_memory_incident(allocator, [&](const MemoryIncident& one) {
    if (one.kind == incident::kOutOfMemory) {
      ++report.count;
      cases.push_back({one, std::exchange(actions, {})});
      if (cases.size() > most) cases.erase(cases.begin() + (most > 1 ? 1 : 0));
    } else if (incident::explain_anomaly(one.kind).empty()) {
      actions.push_back(one);
      if (actions.size() > kMaxAttempts) actions.pop_front();
    }
  });
  for (const Case& one : cases) {
    if (progress) progress(std::ssize(report.failures), std::ssize(cases));
    report.failures.push_back(Diagnosis(trace, window, one).run());
  }
  return report;
}

}  // namespace prof
