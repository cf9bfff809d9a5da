#include "thread_pool.hpp"

#include <string>

namespace sample {

ThreadPool::ThreadPool(int threads) {
  for (int index = 0; index < threads; ++index) {
    workers_.emplace_back([this, index](const std::stop_token& stop) { serve(stop, index); });
  }
}

void ThreadPool::submit(std::function<void()> work) {
  PROF_SCOPE("enqueue", prof::Kind::TaskEnqueue, prof::Level::Operator);
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_back({.work = std::move(work), .queued = prof::Range("queued")});
    prof::counter("queue depth", queue_.size());
  }
  has_work_.notify_one();
}

void ThreadPool::serve(const std::stop_token& stop, int index) {
  prof::thread_name("worker " + std::to_string(index));
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [this] { return !queue_.empty(); })) {
    Task task = std::move(queue_.front());
    queue_.pop_front();
    prof::counter("queue depth", queue_.size());
    lock.unlock();
    task.queued.end();
    task.work();
    lock.lock();
  }
}

}  // namespace sample
