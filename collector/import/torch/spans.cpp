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

bool add_steps(const DeviceSnapshot& device, ProcessId process, Timeline& timeline,
               tree::TraceBuilder& builder) {
  const auto optimizer =
      std::ranges::find(device.annotations, true, &Annotation::is_optimizer_step);
  if (optimizer == device.annotations.end()) return false;
  const Timeline::TrackRef track = timeline.add_track(
      {.process = process, .kind = TrackKind::Step, .name = "steps"}, Timeline::Layout::Nested);
  const store::NameId name = builder.intern("step", Kind::Step);
  std::int64_t start = to_ns(device.history.front().time_us);
  std::int64_t steps = 0;
  for (const Annotation& annotation : device.annotations) {
    const std::int64_t end = to_ns(annotation.time_us);
    if (annotation.name != optimizer->name || annotation.is_start || end <= start) continue;
    timeline.add_span({track, name, start, end}, fmt::format("\"step\":{}", steps++));
    start = end;
  }
  return steps > 0;
}

void add_forward_passes(const DeviceSnapshot& device, Timeline::TrackRef track, store::NameId name,
                        Timeline& timeline) {
  const Entry* first = nullptr;
  const Entry* last = nullptr;
  const auto end_pass = [&] {
    if (first != nullptr)
      timeline.add_span({track, name, to_ns(first->time_us), to_ns(last->time_us)}, {});
    first = nullptr;
  };
  for (const Entry& entry : device.history) {
    if (entry.action != Entry::Action::Alloc && entry.action != Entry::Action::Oom) continue;
    // Passes can follow with nothing between them, and then each begins as the first did. A line
    // that makes several requests in a row is no new beginning.
    const bool begins_again =
        first != nullptr && entry.stack.id == first->stack.id && entry.stack.id != last->stack.id;
    if (!entry.stack.is_in_forward || begins_again) end_pass();
    if (entry.stack.is_in_forward && first == nullptr) first = &entry;
    last = &entry;
  }
  end_pass();
}

}  // namespace prof::import::torch
