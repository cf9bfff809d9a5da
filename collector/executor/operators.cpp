// What operators cost, by their ids, and in which precision they ran.
#include <absl/strings/ascii.h>
#include <prof/executor.hpp>

#include "collector/base/arg_members.hpp"
#include "collector/base/json_report.hpp"
#include "collector/trace/event_scan.hpp"
#include "collector/trace/memory_scan.hpp"

namespace prof {
namespace {

using Costs = std::map<std::pair<ProcessId, std::int64_t>, OperatorCost>;

void add_device_work(const Trace& trace, Costs& costs, trace::ProgressMeter& meter) {
  store::StoreReader& reader = trace.view().reader();
  const std::vector<Device> devices = trace.devices();
  for (const Track& track : trace.tracks()) {
    const auto device = std::ranges::find(devices, track.device, &Device::id);
    if (track.kind != TrackKind::Stream || device == devices.end()) continue;
    const std::string label = device->label();
    for (trace::EventScan scan(trace.view(), LaneKind::Span, {.track = track.id}); scan.next();
         meter.add()) {
      const store::Row& work = scan.event().row();
      if (!work.has(store::Row::kOnDevice)) continue;
      // Counted, in case the parents of a damaged file go round in a circle.
      std::optional<store::FoundRow> above = reader.find_row(work.parent);
      for (int depth = 0; above && depth < 65536;
           above = reader.find_row(above->row().parent), ++depth) {
        const auto id = integer_member(above->chunk->args_of(above->index), kOperatorIdKey);
        const auto cost = id ? costs.find({track.process, *id}) : costs.end();
        if (cost == costs.end()) continue;
        cost->second.device_ns += work.duration();
        cost->second.placement = label;
      }
    }
  }
}

// As PyTorch, NumPy, Paddle and C++ spell them. Null for what is no floating-point type.
std::int64_t PrecisionRow::* precision_of(std::string dtype) {
  absl::AsciiStrToLower(&dtype);
  dtype.erase(0, dtype.find_last_of(".:") + 1);
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, dtype) > 0;
  };
  if (is_one_of({"float16", "fp16", "f16", "half"})) return &PrecisionRow::fp16;
  if (is_one_of({"bfloat16", "bf16"})) return &PrecisionRow::bf16;
  if (is_one_of({"float32", "fp32", "f32", "float"})) return &PrecisionRow::fp32;
  return is_one_of({"double", "fp64", "f64"}) || dtype.starts_with("float") ||
                 dtype.starts_with("fp8")
             ? &PrecisionRow::other
             : nullptr;
}

std::int64_t PrecisionRow::* first_precision_in(std::string_view list) {
  for (const Json& dtype :
       Json::parse(list, [](int depth, auto, auto&) { return depth < 2; }, false)) {
    if (const auto precision = dtype.is_string() ? precision_of(dtype.get<std::string>()) : nullptr)
      return precision;
  }
  return &PrecisionRow::other;
}

}  // namespace

std::uint64_t RunCost::device_bytes() const {
  std::uint64_t sum = 0;
  for (const auto& [place, bytes] : peak_bytes) sum += place != "host" ? bytes : 0;
  return sum;
}

const OperatorCost* RunCost::find(std::int64_t id) const {
  if (operators.empty()) return nullptr;
  const auto key_of = [](const OperatorCost& cost) { return std::pair(cost.process, cost.id); };
  const std::pair key(operators.front().process, id);
  const auto found = std::ranges::lower_bound(operators, key, {}, key_of);
  return found != operators.end() && key_of(*found) == key ? &*found : nullptr;
}

RunCost run_cost(const Trace& trace, const Progress& progress) {
  RunCost run{.total_ns = trace.extent().end_ns - trace.extent().start_ns};
  for (const AllocatorInfo& allocator : trace.allocators()) {
    trace::MemoryWindow window(trace.view(), allocator.id);
    std::uint64_t& peak = run.peak_bytes[allocator.place];
    peak = std::max(peak, window.log.peak(window.first, window.last).reserved);
  }
  Costs costs;
  trace::Presenter presenter(trace.view().reader());
  trace::ProgressMeter meter(progress, trace::expected_events(trace.view()));
  for (trace::EventScan scan(trace.view(), LaneKind::Span, {}); scan.next(); meter.add()) {
    const trace::Event event = scan.event();
    const std::optional<std::int64_t> id = integer_member(event.arg_members(), kOperatorIdKey);
    if (!id || event.row().has(store::Row::kOnDevice)) continue;
    OperatorCost& cost = costs[{event.lane->process, *id}];
    if (cost.calls++ == 0)
      cost = {event.lane->process, *id, std::string(presenter.name(event.row().name).text), 1};
    cost.host_ns += event.row().duration();
  }
  if (!costs.empty()) add_device_work(trace, costs, meter);
  for (auto& [key, cost] : costs) run.operators.push_back(std::move(cost));
  return run;
}

std::vector<PrecisionRow> summarize_precisions(const Trace& trace, const Progress& progress) {
  absl::flat_hash_map<store::NameId, PrecisionRow> by_name;
  store::Memo<std::string, std::int64_t PrecisionRow::*> precisions;
  std::string dtypes;
  trace::Presenter presenter(trace.view().reader());
  trace::ProgressMeter meter(progress, trace::expected_events(trace.view()));
  for (trace::EventScan scan(trace.view(), LaneKind::Span, {}); scan.next(); meter.add()) {
    const store::NameId name = scan.event().row().name;
    if (presenter.name(name).kind != Kind::Operator) continue;
    const std::string_view rest = after_key(scan.event().arg_members(), R"("dtypes":)");
    dtypes = rest.substr(0, rest.find(R"("])") + 2);
    ++(by_name[name].*precisions.get(dtypes, [&] { return first_precision_in(dtypes); }));
  }
  std::vector<PrecisionRow> rows;
  for (auto& [name, row] : by_name) {
    row.name = presenter.name(name).text;
    rows.push_back(std::move(row));
  }
  std::ranges::sort(rows, {}, [](const PrecisionRow& row) {
    return std::pair<std::int64_t, std::string_view>(-row.calls(), row.name);
  });
  return rows;
}

}  // namespace prof
