// What an executor says of its own plan: steps, pipeline jobs and tuning caches.
#include <fmt/format.h>
#include <prof/executor.hpp>

#include "collector/base/arg_members.hpp"
#include "collector/base/json_report.hpp"
#include "collector/trace/sweep.hpp"

namespace prof {
namespace {

constexpr std::string_view kStepKey = R"("step":)";

// With each step of the process that overlaps `range`, and its number, until `visit` returns false.
template <class Visit>
void for_each_step(store::StoreReader& reader, ProcessId process, TimeRange range, Visit visit) {
  const std::optional<LaneId> lane = reader.step_lane(process);
  if (!lane) return;
  for (trace::LaneCursor cursor(reader, *lane, range);
       const std::optional<trace::Slice> slice = cursor.next();) {
    for (std::size_t index = slice->first; index < slice->last; ++index) {
      if (!visit(slice->chunk->rows[index], integer_member(slice->chunk->args_of(index), kStepKey)))
        return;
    }
  }
}

}  // namespace

TimeRange step_range(const Trace& trace, std::int64_t step, std::optional<ProcessId> process) {
  std::optional<TimeRange> found;
  for (const Process& one : trace.processes()) {
    if (process.value_or(one.id) != one.id) continue;
    for_each_step(trace.view().reader(), one.id, trace.view().window(),
                  [&](const store::Row& row, auto number) {
                    if (number == step) found = TimeRange{row.start, row.end};
                    return !found;
                  });
    if (found) return *found;
  }
  throw Error(fmt::format("{} has no step {}", trace.path().string(), step));
}

void for_each_job(const Trace& trace, const std::function<void(const PipelineJob&)>& visit) {
  trace::Presenter presenter(trace.view().reader());
  for (const Track& track : trace.tracks()) {
    if (track.kind == TrackKind::Stream) continue;
    for (trace::Sweep sweep(trace.view(), track.id); sweep.next();) {
      const trace::Event event = sweep.event();
      const store::Name name = presenter.name(event.row().name);
      if (name.kind != Kind::Job) continue;
      visit({.span = event.id(),
             .process = track.process,
             .track = track.id,
             .type = name.text,
             .micro_batch = integer_member(event.arg_members(), R"("micro_batch":)"),
             .start_ns = event.row().start,
             .end_ns = event.row().end});
    }
  }
}

std::vector<TuningCache> tuning_caches(const Trace& trace) {
  std::map<std::pair<ProcessId, std::string>, std::pair<std::int64_t, Json>> latest;
  trace.for_each_instant({.name = "tuning cache"}, [&](const Instant& instant) {
    Json args = parse_args(instant.args);
    if (!args["cache"].is_string()) return;
    auto& kept = latest[{instant.process, args["cache"].get<std::string>()}];
    if (instant.time_ns >= kept.first) kept = {instant.time_ns, std::move(args)};
  });
  std::vector<TuningCache> caches;
  for (auto& [key, state] : latest) {
    auto& [time, args] = state;
    const auto number = [&](const char* name) {
      return args[name].is_number() ? args[name].get<std::int64_t>() : 0;
    };
    TuningCache& cache = caches.emplace_back(key.first, key.second, std::nullopt, number("size"),
                                             number("hits"), number("misses"));
    for_each_step(trace.view().reader(), key.first, {time, time + 1},
                  [&](const store::Row&, auto step) {
                    cache.step = step;
                    return false;
                  });
  }
  return caches;
}

}  // namespace prof
