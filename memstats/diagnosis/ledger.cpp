// Splits the driver's figure for a device.
#include <prof/memory_report.hpp>

#include "memstats/diagnosis/moment.hpp"

namespace prof {
namespace {

using Range = std::pair<std::uint64_t, std::uint64_t>;

// The middle one of the samples that share the highest value: the first may have caught an
// allocator halfway through growing, and the last halfway through giving back.
std::optional<CounterSample> highest_usage(const Trace& trace, const Device& device) {
  std::vector<std::int64_t> times;
  double highest = 0;
  trace.for_each_counter_sample({.process = device.process, .name = device.label() + ".used_bytes"},
                                [&](const CounterSample& sample) {
                                  if (sample.value > highest) times.clear();
                                  if (sample.value >= highest) times.push_back(sample.time_ns);
                                  highest = std::max(highest, sample.value);
                                });
  if (times.empty()) return std::nullopt;
  return CounterSample{.time_ns = times[times.size() / 2], .value = std::min(highest, 0x1p62)};
}

bool serves(const AllocatorInfo& allocator, const Device& device) {
  return allocator.process == device.process &&
         (allocator.place == device.label() ||
          allocator.place == "gpu:" + std::to_string(device.ordinal));
}

std::vector<Range> joined(std::vector<Range> ranges) {
  std::ranges::sort(ranges);
  std::vector<Range> apart;
  for (const Range& range : ranges) {
    if (apart.empty() || range.first > apart.back().second) apart.push_back(range);
    apart.back().second = std::max(apart.back().second, range.second);
  }
  return apart;
}

std::uint64_t bytes_outside(const store::MemoryRow& block, const std::vector<Range>& ranges) {
  const std::uint64_t end = memstats::end_of(block.address, block.bytes);
  std::uint64_t bytes = block.bytes;
  for (auto range = std::ranges::upper_bound(ranges, block.address, {}, &Range::second);
       range != ranges.end() && range->first < end; ++range) {
    bytes -= std::min(end, range->second) - std::max(block.address, range->first);
  }
  return bytes;
}

void split(const Trace& trace, DeviceLedger& ledger) {
  std::vector<store::MemoryRow> from_driver;
  std::vector<Range> in_allocators;
  for (const AllocatorInfo& allocator : trace.allocators()) {
    if (!serves(allocator, ledger.device)) continue;
    store::MemoryReader log(trace.view().reader(), allocator);
    const memstats::Moment moment = memstats::moment_at(log, log.position_at(ledger.time_ns + 1));
    if (allocator.is_driver) {
      from_driver.insert(from_driver.end(), moment.blocks.begin(), moment.blocks.end());
      continue;
    }
    for (const memstats::Piece& piece : moment.map.pieces()) {
      (piece.is_free() ? ledger.cached_bytes : ledger.live_bytes) += piece.bytes;
      in_allocators.emplace_back(piece.address, memstats::end_of(piece.address, piece.bytes));
    }
  }
  in_allocators = joined(std::move(in_allocators));
  for (const store::MemoryRow& block : from_driver)
    ledger.outside_bytes += bytes_outside(block, in_allocators);
  ledger.unexplained_bytes = static_cast<std::int64_t>(ledger.driver_bytes - ledger.live_bytes -
                                                       ledger.cached_bytes - ledger.outside_bytes);
}

}  // namespace

std::vector<DeviceLedger> device_ledgers(const Trace& trace) {
  std::vector<DeviceLedger> ledgers;
  for (const Device& device : trace.devices()) {
    const std::optional<CounterSample> usage = highest_usage(trace, device);
    if (!usage) continue;
    split(trace, ledgers.emplace_back(
                     DeviceLedger{.device = device,
                                  .time_ns = usage->time_ns,
                                  .driver_bytes = static_cast<std::uint64_t>(usage->value)}));
  }
  return ledgers;
}

}  // namespace prof
