#include "tracer/metrics/thread_numbers.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

namespace prof::metrics {
namespace {

constinit std::mutex mutex;
__thread bool holds_lock __attribute__((tls_model("initial-exec")));

std::vector<bool>& taken() {
  static auto* const numbers = new std::vector<bool>;
  return *numbers;
}

void give_back(void* /*value*/) {
  const Lock lock;
  if (thread_number != kNoNumber) taken()[std::exchange(thread_number, kNoNumber)] = false;
}

[[gnu::constructor]] void on_load() {
  const auto unlock = [] {
    holds_lock = false;
    mutex.unlock();
  };
  pthread_atfork(
      [] {
        mutex.lock();
        holds_lock = true;
      },
      unlock, unlock);
}

}  // namespace

__thread std::uint32_t thread_number = kNoNumber;

Lock::Lock() : is_first_(!std::exchange(holds_lock, true)) {
  if (is_first_) mutex.lock();
}

Lock::~Lock() {
  if (!is_first_) return;
  mutex.unlock();
  holds_lock = false;
}

std::uint32_t number_this_thread() {
  if (thread_number != kNoNumber) return thread_number;
  static pthread_key_t exit_key;
  static const bool has_exit_key = pthread_key_create(&exit_key, give_back) == 0;
  const auto number =
      static_cast<std::size_t>(std::find(taken().begin(), taken().end(), false) - taken().begin());
  if (number == taken().size()) taken().push_back(false);
  taken()[number] = true;
  if (has_exit_key) pthread_setspecific(exit_key, &exit_key);
  return thread_number = static_cast<std::uint32_t>(number);
}

}  // namespace prof::metrics
