#include "memstats/diagnosis/torch_counters.hpp"

#include "collector/trace/event_scan.hpp"
#include "memstats/torch/rules.hpp"

namespace prof::memstats::torch {
namespace {

std::optional<std::uint64_t> latest(const Trace& trace, ProcessId process, const std::string& name,
                                    std::int64_t time_ns) {
  const trace::View whole = trace.view().whole();
  trace::Presenter presenter(whole.reader());
  std::optional<CounterSample> last;
  for (trace::EventScan scan(whole, LaneKind::Counter, {.process = process, .name = name});
       scan.next();) {
    const CounterSample sample = presenter.counter_sample(scan.event());
    if (sample.time_ns <= time_ns && (!last || sample.time_ns >= last->time_ns)) last = sample;
  }
  // Any program can write a counter of that name.
  const bool is_a_size = last && last->value >= 0 && last->value <= 0x1p56;
  return is_a_size ? std::optional(static_cast<std::uint64_t>(last->value)) : std::nullopt;
}

}  // namespace

Settings settings_at(const Trace& trace, const AllocatorInfo& allocator, std::int64_t time_ns) {
  Settings settings;
  for_each_setting(settings, [&]<class Value>(const std::string& name, Value& value, Value) {
    if (const std::optional<std::uint64_t> found = latest(trace, allocator.process, name, time_ns))
      value = static_cast<Value>(*found);
  });
  settings.large_segment_bytes = std::max(settings.large_segment_bytes, kOwnSegmentFromBytes);
  return settings;
}

std::optional<std::uint64_t> device_free_bytes(const Trace& trace, const AllocatorInfo& allocator,
                                               std::int64_t time_ns) {
  return latest(trace, allocator.process, device_free_counter(allocator.place), time_ns);
}

}  // namespace prof::memstats::torch
