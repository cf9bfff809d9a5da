#include "tracer/opencl/command_log.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace prof::opencl {
namespace {

// Few enough that their events are still in the processor's cache.
constexpr std::size_t kCommandsPerCollection = 256;

std::uint64_t time_of(cl_event event, cl_profiling_info which) {
  return info_of<cl_ulong>(api.clGetEventProfilingInfo, event, which);
}

}  // namespace

void CommandLog::add(const Command& command) {
  std::unique_lock lock(mutex_);
  if (is_closed_) {
    lock.unlock();
    api.clReleaseEvent(command.event);
    return host_.lose(PROF_LOSS_UNFINISHED, 1);
  }
  added_.push_back(command);
  if (added_.size() < kCommandsPerCollection) return;
  lock.unlock();
  submit_completed();
}

CommandLog::Turn CommandLog::take_turn(std::chrono::nanoseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  const auto clear = [](std::atomic_flag* flag) { flag->clear(std::memory_order_release); };
  while (is_collecting_.test_and_set(std::memory_order_acquire)) {
    if (std::chrono::steady_clock::now() >= deadline) return {nullptr, clear};
    std::this_thread::yield();
  }
  return {&is_collecting_, clear};
}

void CommandLog::submit_completed(std::chrono::milliseconds patience) {
  if (const Turn turn = take_turn(patience)) collect();
}

std::uint64_t CommandLog::wait_for(std::uint64_t last, std::chrono::nanoseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  const auto count_pending = [&] {
    const Turn turn = take_turn();
    collect();
    std::uint64_t pending = 0;
    for (const auto& [queue, commands] : waiting_) {
      for (const Command& command : commands)
        pending += command.activity.correlation <= last ? 1 : 0;
    }
    return pending;
  };
  for (;; std::this_thread::sleep_for(std::chrono::microseconds(500))) {
    const std::uint64_t pending = count_pending();
    if (pending == 0 || std::chrono::steady_clock::now() >= deadline) return pending;
  }
}

void CommandLog::close() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  const Turn turn = take_turn();
  // Waiting or releasing is no option at exit: the device's own libraries may be shutting down.
  collect();
  for (const auto& [queue, commands] : std::exchange(waiting_, {})) {
    host_.lose(PROF_LOSS_UNFINISHED, commands.size());
    for (const Command& command : commands) given_up_.push_back(command.event);
  }
}

void CommandLog::open() {
  const Turn turn = take_turn();
  std::ranges::for_each(std::exchange(given_up_, {}), api.clReleaseEvent);
  const std::scoped_lock lock(mutex_);
  is_closed_ = false;
}

void CommandLog::collect() {
  {
    const std::scoped_lock lock(mutex_);
    taken_.swap(added_);
  }
  for (auto queue = waiting_.begin(); queue != waiting_.end();) {
    std::deque<Command>& commands = queue->second;
    while (!commands.empty() && take_if_done(commands.front())) commands.pop_front();
    if (!commands.empty() && !commands.front().is_in_order) {
      std::erase_if(commands, [this](Command& command) { return take_if_done(command); });
    }
    queue = commands.empty() ? waiting_.erase(queue) : std::next(queue);
  }
  for (Command& command : taken_) {
    const std::uint32_t queue = command.activity.work.stream;
    const bool is_behind_another = command.is_in_order && waiting_.contains(queue);
    if (is_behind_another || !take_if_done(command)) waiting_[queue].push_back(command);
  }
  taken_.clear();

  sync_clocks();
  for (const prof_activity& activity : completed_) host_.submit(&host_, &activity);
  completed_.clear();
}

bool CommandLog::take_if_done(Command& command) {
  // There are times once it is complete, so the status is needed only when there are none.
  prof_activity& activity = command.activity;
  activity.end_ns = time_of(command.event, CL_PROFILING_COMMAND_END);
  if (activity.end_ns == 0) {
    if (info_of<cl_int>(api.clGetEventInfo, command.event, CL_EVENT_COMMAND_EXECUTION_STATUS) >
        CL_COMPLETE)
      return false;
    activity.end_ns = time_of(command.event, CL_PROFILING_COMMAND_END);
  }
  if (activity.end_ns == 0) {
    host_.lose(PROF_LOSS_UNFINISHED, 1);
  } else {
    activity.start_ns = time_of(command.event, CL_PROFILING_COMMAND_START);
    activity.queued_ns = time_of(command.event, CL_PROFILING_COMMAND_QUEUED);
    activity.submitted_ns = time_of(command.event, CL_PROFILING_COMMAND_SUBMIT);
    completed_.push_back(activity);

    const std::uint64_t queued_ns =
        activity.queued_ns != 0 ? activity.queued_ns : activity.start_ns;
    Offset& offset = offsets_[activity.work.device];
    offset.at_least =
        std::max(offset.at_least, static_cast<std::int64_t>(command.called_ns - queued_ns));
    offset.at_most =
        std::min(offset.at_most, static_cast<std::int64_t>(command.returned_ns - queued_ns));
    offset.earliest_ns = std::min(offset.earliest_ns, queued_ns);
  }
  api.clReleaseEvent(command.event);
  return true;
}

// Few drivers can read both clocks at once, but each call bounds the offset. It moves only as far
// as the bounds force it to, and the lower one wins, so no command starts before its call.
void CommandLog::sync_clocks() {
  for (auto& [device, offset] : offsets_) {
    if (offset.at_least == INT64_MIN) continue;
    const std::int64_t ns =
        std::max(offset.at_least, std::min(offset.ns.value_or(INT64_MIN), offset.at_most));
    if (ns != offset.ns) {
      // As a step rather than a slope, so that durations stay exactly the device's.
      const std::uint64_t time = offset.changed_at_ns =
          std::max(offset.earliest_ns, offset.changed_at_ns + 2);
      if (offset.ns)
        host_.sync_clock(&host_, device, time - 1,
                         time - 1 + static_cast<std::uint64_t>(*offset.ns));
      host_.sync_clock(&host_, device, time, time + static_cast<std::uint64_t>(ns));
    }
    offset = {.ns = ns, .changed_at_ns = offset.changed_at_ns};
  }
}

}  // namespace prof::opencl
