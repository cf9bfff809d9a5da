#include "collector/profiler/result_queue.hpp"

#include <pthread.h>

#include <utility>

#include "tracer/wire/handshake.hpp"

namespace prof::profiler {
namespace {

thread_local bool is_result_thread = false;

}  // namespace

bool ResultQueue::is_in_callback() { return is_result_thread; }

void ResultQueue::add(std::filesystem::path trace) {
  if (!callback_) return;
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(trace));
}

// Its signals are not blocked, since the programs that the callback starts would inherit that.
void ResultQueue::deliver() {
  const std::scoped_lock lock(mutex_);
  if (is_working_ || waiting_.empty()) return;
  if (thread_.joinable()) thread_.join();
  thread_ = std::thread([this] { work(); });
  is_working_ = true;
}

void ResultQueue::work() {
  pthread_setname_np(pthread_self(), "prof-result");
  prof_detail_mute_thread();
  is_result_thread = true;
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    const std::filesystem::path trace = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      callback_(Trace::open(trace));
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
    lock.lock();
  }
  is_working_ = false;
}

std::exception_ptr ResultQueue::finish() {
  deliver();
  if (thread_.joinable()) thread_.join();
  return std::exchange(failure_, nullptr);
}

}  // namespace prof::profiler
