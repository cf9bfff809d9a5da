#include "collector/import/torch/spans.hpp"

#include <fmt/format.h>

namespace prof::import::torch {

// Annotations name no thread, so an end belongs to the latest start of its name.
void add_annotations(const DeviceSnapshot& device, Timeline::TrackRef track, Timeline& timeline) {
  const std::int64_t first = to_ns(device.history.front().time_us);
  std::map<store::NameId, std::vector<std::int64_t>> open;
  for (const Annotation& annotation : device.annotations) {
    std::vector<std::int64_t>& starts = open[annotation.name];
    const std::int64_t time = to_ns(annotation.time_us);
    if (annotation.is_start) {
      starts.push_back(std::max(time, first));
    } else if (!starts.empty()) {
      if (time >= starts.back())
        timeline.add_span({track, annotation.name, starts.back(), time}, {});
      starts.pop_back();
    }
  }
  for (const auto& [name, starts] : open) {
    for (const std::int64_t start : starts)
      timeline.add_span({track, name, start, Timeline::kNever, {}, store::Row::kUnfinished}, {});
  }
}

std::optional<std::int64_t> add_steps(const DeviceSnapshot& device, ProcessId process,
                                      Timeline& timeline, tree::TraceBuilder& builder) {
  const auto optimizer =
      std::ranges::find(device.annotations, true, &Annotation::is_optimizer_step);
  if (optimizer == device.annotations.end()) return std::nullopt;
  const Timeline::TrackRef track = timeline.add_track(
      {.process = process, .kind = TrackKind::Step, .name = "steps"}, Timeline::Layout::Nested);
  const store::NameId name = builder.intern("step", Kind::Step);
  std::int64_t start = to_ns(device.history.front().time_us);
  std::int64_t steps = 0;
  std::optional<std::int64_t> first_end;
  for (const Annotation& annotation : device.annotations) {
    const std::int64_t end = to_ns(annotation.time_us);
    if (annotation.name != optimizer->name || annotation.is_start || end <= start) continue;
    timeline.add_span({track, name, start, end}, fmt::format("\"step\":{}", steps++));
    start = end;
    if (!first_end) first_end = end;
  }
  return first_end;
}

store::NameId name_of(Pass pass, tree::TraceBuilder& builder) {
  return pass == Pass::Forward ? builder.intern("forward", Kind::Forward)
                               : builder.intern("backward", Kind::Backward);
}

void add_passes(const DeviceSnapshot& device, Timeline::TrackRef track, Timeline& timeline,
                tree::TraceBuilder& builder) {
  Pass open = Pass::None;
  bool has_run_forward = false;
  Entry first;
  Entry last;
  const auto end_pass = [&] {
    if (open == Pass::None) return;
    timeline.add_span({track, name_of(open, builder), to_ns(first.time_us), to_ns(last.time_us)},
                      {});
  };
  for (const Entry& entry : device.history) {
    if (entry.action != Entry::Action::Alloc && entry.action != Entry::Action::Oom) continue;
    has_run_forward |= entry.stack.pass == Pass::Forward;
    // The thread that runs a backward pass has no Python frames.
    const Pass pass =
        has_run_forward && entry.stack.id == store::FrameId{} ? Pass::Backward : entry.stack.pass;
    // Forward passes can follow with nothing between them, and then each begins as the first did.
    // A line that makes several requests in a row is no new beginning.
    const bool begins_again = pass == Pass::Forward && entry.stack.id == first.stack.id &&
                              entry.stack.id != last.stack.id;
    if (pass != open || begins_again) {
      end_pass();
      open = pass;
      first = entry;
    }
    last = entry;
  }
  end_pass();
}

}  // namespace prof::import::torch
