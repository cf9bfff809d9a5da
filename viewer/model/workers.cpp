#include "viewer/model/workers.hpp"

#include <malloc.h>

#include <algorithm>

#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

struct Cancelled {};

}  // namespace

Workers::Workers() {
  for (std::size_t worker = 0; worker < Document::kWorkers; ++worker)
    threads_.emplace_back([this, worker] { serve(worker); });
}

Workers::~Workers() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
}

void Workers::submit(const TaskPtr& task) {
  const auto is_over = [](const TaskPtr& one) { return one->is_over.load(); };
  std::erase_if(unanswered_, is_over);
  unanswered_.push_back(task);
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(waiting_, is_over);
    waiting_.push_back(task);
  }
  changed_.notify_one();
  submitted();
}

Workers::TaskPtr Workers::oldest() const {
  const auto found =
      std::ranges::find_if(unanswered_, [](const TaskPtr& one) { return !one->is_over; });
  return found != unanswered_.end() ? *found : nullptr;
}

bool Workers::is_only_refining() const {
  return std::ranges::all_of(
      unanswered_, [](const TaskPtr& one) { return one->is_over || one->title == kRefining; });
}

void Workers::cancel_all() {
  for (const TaskPtr& task : std::exchange(unanswered_, {})) {
    if (!task->is_over.exchange(true)) task->on_failure({});
  }
}

Workers::TaskPtr Workers::take(std::unique_lock<std::mutex>& lock) {
  for (; !is_stopping_; changed_.wait(lock)) {
    const auto next = std::ranges::find_if(waiting_, [this](const TaskPtr& task) {
      return std::ranges::count(busy_queues_, task->queue) == 0;
    });
    if (next == waiting_.end()) continue;
    TaskPtr task = *next;
    waiting_.erase(next);
    busy_queues_.push_back(task->queue);
    return task;
  }
  return nullptr;
}

std::function<void()> Workers::run(Task& task, std::size_t worker) const try {
  const Progress progress = [&](std::int64_t done, std::int64_t total) {
    if (task.is_over || is_stopping_) throw Cancelled();
    task.done = done;
    task.total = total;
  };
  // Taken out, so that a finished task does not keep its trace open.
  const Work work = std::exchange(task.work, {});
  progress(0, 0);
  return work(worker, progress);
} catch (const Cancelled&) {
  return [] {};
} catch (const std::exception& error) {
  return [fail = task.on_failure, cause = shown(error.what())] { fail(cause); };
}

void Workers::serve(std::size_t worker) {
  std::unique_lock lock(mutex_);
  while (const TaskPtr task = take(lock)) {
    lock.unlock();
    const Clock::time_point start = Clock::now();
    QMetaObject::invokeMethod(
        &receiver_,
        [task, answer = run(*task, worker)] {
          if (!task->is_over.exchange(true)) answer();
        },
        Qt::QueuedConnection);
    // Each thread's heap would otherwise stay as large as its largest task.
    if (Clock::now() - start > std::chrono::milliseconds(100)) malloc_trim(0);
    lock.lock();
    std::erase(busy_queues_, task->queue);
    changed_.notify_all();
  }
}

void Job::submit(Workers::Work work) {
  drop();
  task_ = std::make_shared<Workers::Task>();
  task_->title = title_;
  task_->queue = queue_;
  task_->work = std::move(work);
  task_->on_failure = on_failure_;
  workers_.submit(task_);
}

}  // namespace prof::viewer
