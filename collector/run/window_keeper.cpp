#include "collector/run/window_keeper.hpp"

#include "collector/base/units.hpp"

namespace prof::run {

WindowKeeper::WindowKeeper(const RunOptions& options, drain::Recording& recording,
                           Listener& listener, const Poller& poller)
    : recording_(recording),
      listener_(listener),
      control_(poller),
      keeps_last_(options.keep_last.bytes != 0),
      has_heap_(options.heap.has_value()),
      duration_ns_(options.windows.duration_ns) {
  const Windows& windows = options.windows;
  recording.builder().set_property(store::kControlProperty, control_.name());
  if (windows.starts_paused()) {
    recording.start_paused();
    note_pause();
  }
  if (windows.steps) recording.follow_steps();
  if (windows.delay_ns > 0) resume_at_ = windows.delay_ns;
  // So that a command finds the socket as soon as the program has started.
  recording.commit();
}

void WindowKeeper::note_pause() {
  if (!std::exchange(has_paused_, true) && has_heap_)
    recording_.builder().warn(
        "the heap lacks the blocks that were allocated while the run was paused");
}

void WindowKeeper::switch_to(bool is_on) {
  if (!is_on) note_pause();
  listener_.set_paused(!is_on);
  recording_.switch_to(is_on);
  resume_at_ = pause_at_ = INT64_MAX;
}

std::int64_t WindowKeeper::work() {
  control_.serve([this](Command command, const std::string& text) { return obey(command, text); });
  const std::int64_t now = recording_.clock().now();
  if (now >= resume_at_) switch_to(true);
  if (const auto since = recording_.first_recorded_at(); since && duration_ns_)
    pause_at_ = *since + std::exchange(duration_ns_, std::nullopt).value_or(0);
  if (now >= pause_at_) switch_to(false);
  listener_.set_paused(!recording_.is_on());
  return std::min(resume_at_, pause_at_);
}

std::string WindowKeeper::obey(Command command, const std::string& text) {
  if (command != Command::Trigger) {
    switch_to(command == Command::Resume);
    return (command == Command::Resume ? "resumed at " : "paused at ") +
           format_duration(recording_.clock().now());
  }
  if (!keeps_last_)
    throw Refusal("the run has no --keep-last, so its trace has everything already");
  if (std::optional<std::string> outcome = recording_.save_window(text)) return std::move(*outcome);
  throw Refusal("the run has saved as many windows as its --max-windows allows");
}

}  // namespace prof::run
