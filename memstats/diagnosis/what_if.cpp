// Replays the recorded requests against other policies.
#include <prof/memory_report.hpp>

#include <array>
#include <map>
#include <numeric>

#include "memstats/diagnosis/moment.hpp"
#include "memstats/diagnosis/simulator.hpp"
#include "memstats/diagnosis/torch_counters.hpp"
#include "memstats/diagnosis/torch_replay.hpp"

namespace prof {
namespace {

namespace torch = memstats::torch;
using memstats::Simulator;
using store::LabelId;
using store::MemoryOp;
using store::MemoryRow;

constexpr std::uint64_t kLargestAlignment = 4096;
constexpr std::uint64_t kUnitWithoutSegments = 4096;

// The window's events, after what was live at its start, oldest first, which counts as listed.
void for_each_row(trace::MemoryWindow& window, trace::ProgressMeter& meter,
                  const std::function<void(std::span<const MemoryRow>)>& visit) {
  store::LiveMemory before = window.log.live_at(window.first);
  for (auto [address, segment] : before.segments().by_address()) {
    segment.flags |= MemoryRow::kListed;
    visit({&segment, 1});
  }
  std::vector<MemoryRow> blocks = before.take_blocks();
  std::ranges::sort(blocks, {},
                    [](const MemoryRow& block) { return std::pair(block.time, block.address); });
  for (MemoryRow& block : blocks) block.flags |= MemoryRow::kListed;
  visit(blocks);
  window.log.for_each_batch(window.first, window.last, [&](std::span<const MemoryRow> batch) {
    visit(batch);
    meter.add(batch.size());
  });
}

void count_failure(Outcome& outcome, const MemoryRow& request) {
  if (outcome.failures++ > 0) return;
  outcome.first_failure_ns = request.time;
  outcome.first_failure_bytes =
      request.op == MemoryOp::Failure ? request.bytes : request.requested_bytes();
}

// What the recorded allocator's sizes tell of it.
struct Geometry {
  std::uint64_t size_bits = kLargestAlignment;
  std::map<LabelId, std::uint64_t> units;
  std::int64_t reservations = 0;
  bool has_listed_blocks = false;
  bool has_begun = false;
  std::uint64_t reserved_at_start = 0;
  Outcome recorded;

  void note(const MemoryRow& row) {
    if (row.op == MemoryOp::Allocate) size_bits |= row.bytes;
    if (row.address == store::kNoAddress && row.op == MemoryOp::Reserve) return;
    has_begun |= (row.flags & MemoryRow::kListed) == 0;
    if (row.op == MemoryOp::Reserve && !has_begun) reserved_at_start += row.bytes;
    if (row.op == MemoryOp::Reserve) units[row.label] = std::gcd(units[row.label], row.bytes);
    has_listed_blocks |= row.op == MemoryOp::Allocate && !row.is_new_allocation();
    reservations += row.op == MemoryOp::Reserve ? 1 : 0;
    if (row.op == MemoryOp::Failure) count_failure(recorded, row);
  }
  [[nodiscard]] std::uint64_t alignment() const { return size_bits & -size_bits; }
};

bool is_torchs(Policy policy) {
  return policy == Policy::Torch || policy == Policy::TorchExpandable;
}

// For all of the result's policies but PyTorch's. It also finds the lower bound.
class Replay {
 public:
  Replay(const Geometry& geometry, const WhatIfOptions& options, WhatIf& result)
      : geometry_(geometry), options_(options), result_(result) {
    for (auto& [policy, outcome] : result.policies) {
      if (is_torchs(policy)) continue;
      outcome.repacks_blocks = geometry.has_listed_blocks;
      outcomes_.push_back(&outcome);
      simulators_.emplace_back(Simulator::Options{policy, result.capacity_bytes,
                                                  geometry.alignment(), options.split_limit_bytes});
    }
  }

  [[nodiscard]] std::uint64_t unit_of(LabelId pool) const {
    const auto found = geometry_.units.find(pool);
    return options_.segment_bytes.value_or(found != geometry_.units.end() ? found->second
                                                                          : kUnitWithoutSegments);
  }

  void apply(const MemoryRow& row) {
    if (row.op == MemoryOp::Reserve || row.op == MemoryOp::Release) segments_.apply(row);
    if (row.op == MemoryOp::Free) free(row.address);
    if (row.op == MemoryOp::Allocate) {
      const MemoryRow* segment = segments_.holding(row.address);
      const PoolKey pool =
          segment != nullptr ? PoolKey(segment->label, segment->stream) : PoolKey();
      if (row.bytes >= largest_.first) largest_ = {row.bytes, pool};
      slots_[row.address] = allocate(pool, row);
    }
    // The program did not get this block, so the trace cannot say how long it would have kept it.
    if (row.op == MemoryOp::Failure) release(allocate(pool_of_failure(row), row));
  }

  void finish() {
    for (std::size_t index = 0; index < simulators_.size(); ++index)
      outcomes_[index]->peak_reserved_bytes = simulators_[index].peak_reserved_bytes();
  }

 private:
  using PoolKey = std::pair<LabelId, std::uint64_t>;

  // Where the owner does not say, it is taken for a large request.
  [[nodiscard]] PoolKey pool_of_failure(const MemoryRow& row) const {
    const PoolKey& usual = largest_.second;
    if (pools_.empty() && row.label == LabelId{} && !geometry_.units.empty())
      return {geometry_.units.begin()->first, row.stream};
    return {row.label != LabelId{} ? row.label : usual.first,
            row.stream != 0 ? row.stream : usual.second};
  }

  // Returns its slot.
  std::size_t allocate(const PoolKey& key, const MemoryRow& request) {
    const auto [pool, is_new] = pools_.try_emplace(key, pools_.size());
    if (spare_slots_.empty()) {
      spare_slots_.push_back(sizes_.size());
      sizes_.emplace_back();
      blocks_.resize(sizes_.size() * simulators_.size());
    }
    const std::size_t slot = spare_slots_.back();
    spare_slots_.pop_back();
    const std::uint64_t bytes = sizes_[slot] = request.requested_bytes();
    result_.lower_bound_bytes =
        std::max(result_.lower_bound_bytes, memstats::end_of(live_bytes_, bytes));
    live_bytes_ += bytes;
    for (std::size_t index = 0; index < simulators_.size(); ++index) {
      if (is_new) simulators_[index].add_pool(unit_of(key.first));
      Simulator::Block& block = blocks_[slot * simulators_.size() + index];
      block = simulators_[index].allocate(pool->second, bytes);
      if (block.bytes == 0) count_failure(*outcomes_[index], request);
    }
    return slot;
  }

  void free(std::uint64_t address) {
    if (const auto slot = slots_.extract(address)) release(slot.mapped());
  }

  void release(std::size_t slot) {
    live_bytes_ -= sizes_[slot];
    for (std::size_t index = 0; index < simulators_.size(); ++index)
      simulators_[index].free(blocks_[slot * simulators_.size() + index]);
    spare_slots_.push_back(slot);
  }

  const Geometry& geometry_;
  const WhatIfOptions& options_;
  WhatIf& result_;
  std::vector<Simulator> simulators_;
  std::vector<Outcome*> outcomes_;  // one for each
  store::LiveSegments segments_;
  absl::flat_hash_map<PoolKey, std::size_t> pools_;
  std::pair<std::uint64_t, PoolKey> largest_;
  absl::flat_hash_map<std::uint64_t, std::size_t> slots_;
  std::vector<std::size_t> spare_slots_;
  std::vector<std::uint64_t> sizes_;
  std::vector<Simulator::Block> blocks_;  // for each slot, one from each simulator
  std::uint64_t live_bytes_ = 0;
};

// One of PyTorch's policies, with the recorded settings where the allocator was PyTorch's.
class TorchPolicy {
 public:
  TorchPolicy(const torch::Replay::Options& options, bool is_recorded_policy,
              store::StoreReader& reader, Outcome& outcome)
      : replay_(options, [&reader](LabelId label) { return store::read_label(reader, label); }),
        is_recorded_policy_(is_recorded_policy),
        outcome_(outcome) {}

  void apply(const MemoryRow& row) {
    if (!replay_.apply(row)) count_failure(outcome_, row);
  }

  void finish() {
    outcome_.peak_reserved_bytes = replay_.peak_reserved_bytes();
    if (!is_recorded_policy_) return;
    outcome_.compared_blocks = replay_.placed();
    outcome_.blocks_as_recorded = replay_.placed_as_recorded();
  }

 private:
  torch::Replay replay_;
  bool is_recorded_policy_;
  Outcome& outcome_;
};

std::vector<TorchPolicy> torch_policies(const Trace& trace, store::MemoryReader& log,
                                        const Geometry& geometry, const WhatIfOptions& options,
                                        WhatIf& result) {
  const AllocatorInfo& allocator = log.info();
  const bool is_torch = torch::is_caching_allocator(allocator.name, allocator.place);
  const torch::Settings recorded =
      is_torch ? torch::settings_at(trace, allocator, INT64_MAX) : torch::Settings{};
  std::vector<TorchPolicy> policies;
  for (auto& [policy, outcome] : result.policies) {
    if (!is_torchs(policy)) continue;
    torch::Settings settings = recorded;
    settings.has_expandable_segments = policy == Policy::TorchExpandable;
    settings.max_split_bytes = options.split_limit_bytes.value_or(recorded.max_split_bytes);
    const bool is_as_recorded =
        is_torch && settings == recorded && geometry.reservations > 0 &&
        (result.capacity_bytes == 0 || result.capacity_bytes >= geometry.reserved_at_start);
    outcome.repacks_blocks = geometry.has_listed_blocks && !is_as_recorded;
    policies.emplace_back(torch::Replay::Options{.settings = settings,
                                                 .capacity_bytes = result.capacity_bytes,
                                                 .follows_releases = is_torch,
                                                 .keeps_start = is_as_recorded},
                          is_as_recorded, log.store(), outcome);
  }
  return policies;
}

std::vector<Policy> default_policies(const AllocatorInfo& allocator) {
  const bool is_torch = torch::is_caching_allocator(allocator.name, allocator.place);
  std::vector<Policy> policies(kPolicies.begin(), kPolicies.end());
  std::erase_if(policies, [&](Policy policy) { return is_torchs(policy) != is_torch; });
  return policies;
}

}  // namespace

std::string_view to_string(Policy policy) {
  constexpr std::array kNames{"best_fit",   "size_classes", "split_limit",
                              "expandable", "torch",        "torch_expandable"};
  return kNames.at(static_cast<std::size_t>(policy));
}

WhatIf memory_what_if(const Trace& trace, AllocatorId allocator, const WhatIfOptions& options) {
  trace::MemoryWindow window(trace.view(), allocator);
  trace::ProgressMeter meter(options.progress, window.last - window.first);
  trace::ProgressMeter unreported({}, 0);
  Geometry geometry;
  for_each_row(window, unreported, [&](std::span<const MemoryRow> rows) {
    for (const MemoryRow& row : rows) geometry.note(row);
  });

  WhatIf result{.alignment_bytes = geometry.alignment(), .recorded = geometry.recorded};
  result.recorded.peak_reserved_bytes = window.log.peak(window.first, window.last).reserved;
  // An allocator that failed without saying what it may have could have at least what it did.
  const std::uint64_t declared = window.log.info().capacity_bytes;
  result.capacity_bytes = options.capacity_bytes.value_or(
      declared != 0 || result.recorded.failures == 0 ? declared
                                                     : result.recorded.peak_reserved_bytes);

  // Another capacity for one arena is an arena of that size.
  if (geometry.reservations == 1 && options.capacity_bytes.value_or(0) != 0)
    geometry.units.begin()->second = result.capacity_bytes;
  for (const Policy policy :
       options.policies.empty() ? default_policies(window.log.info()) : options.policies)
    result.policies.emplace_back(policy, Outcome{});

  Replay replay(geometry, options, result);
  std::vector<TorchPolicy> torchs = torch_policies(trace, window.log, geometry, options, result);
  if (torchs.size() < result.policies.size()) {
    for (const auto& [pool, unit] : geometry.units)
      result.pools.push_back({store::read_label(window.log.store(), pool), replay.unit_of(pool)});
    if (result.pools.empty()) result.pools.push_back({"", replay.unit_of({})});
  }
  for_each_row(window, meter, [&](std::span<const MemoryRow> rows) {
    for (const MemoryRow& row : rows) replay.apply(row);
    for (TorchPolicy& policy : torchs) {
      for (const MemoryRow& row : rows) policy.apply(row);
    }
  });
  replay.finish();
  for (TorchPolicy& policy : torchs) policy.finish();
  for (const auto& [policy, outcome] : result.policies)
    result.repacks_blocks |= outcome.repacks_blocks;
  return result;
}

}  // namespace prof
