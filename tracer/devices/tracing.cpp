#include "tracer/devices/tracing.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "tracer/wire/clock.hpp"
#include "tracer/wire/quiet_thread.hpp"

namespace prof::devices {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstPeriod{10};
constexpr milliseconds kPeriod{100};

}  // namespace

template <class Step>
bool Tracing::attempt(Step step) {
  try {
    if (!has_failed_) step();
  } catch (const std::exception& error) {
    has_failed_ = true;
    warn(std::string(error.what()) + "; its devices are not traced from there on");
  }
  return !has_failed_;
}

bool Tracing::start() {
  pid_ = getpid();
  const bool has_started = attempt([this] {
    plugin_.call(&prof_plugin::trace_initialize, "initialise tracing", &host_, &state_);
    is_initialized_ = true;
    plugin_.call(&prof_plugin::trace_prepare, "prepare tracing", state_);
    start_ns_ = static_cast<std::uint64_t>(wire::monotonic_ns());
    plugin_.call(&prof_plugin::trace_start, "start tracing", state_);
    // A thread changes what a program may do, so there is none unless the plug-in needs it.
    if (plugin_.table().trace_collect != nullptr || plugin_.table().measure_device != nullptr) {
      thread_ = wire::start_quiet_thread("prof-devices", [this] { collect_until_stopped(); });
    }
  });
  if (!has_started) finalize();
  return has_started;
}

void Tracing::collect_until_stopped() {
  std::unique_lock lock(mutex_);
  for (milliseconds period = kFirstPeriod;
       !wake_.wait_for(lock, period, [this] { return is_stopping_; });
       period = std::min(2 * period, kPeriod)) {
    lock.unlock();
    collect();
    lock.lock();
  }
}

void Tracing::collect() {
  attempt(
      [this] { plugin_.call(&prof_plugin::trace_collect, "collect records", state_, start_ns_); });
  if (!has_failed_) look_at_devices();
}

// Only those that the process uses: on a node with eight, each rank would repeat the others'.
void Tracing::look_at_devices() {
  try {
    for (std::uint32_t device = 0; device < Host::kMaxDevices && can_look_at_devices_; ++device) {
      if (!host_.is_in_use(device)) continue;
      if (!std::exchange(is_set_up_, true)) plugin_.call(&prof_plugin::setup, "set up");
      if (!described_[device]) host_.describe(device, plugin_.describe(device));
      described_[device] = true;
      if (plugin_.table().measure_device != nullptr) host_.report(device, plugin_.measure(device));
    }
  } catch (const std::exception& error) {
    can_look_at_devices_ = false;
    warn(error.what());
  }
}

void Tracing::stop() {
  if (pid_ != getpid()) return;
  if (thread_.joinable()) {
    {
      const std::scoped_lock lock(mutex_);
      is_stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }
  attempt([this] { plugin_.call(&prof_plugin::trace_stop, "stop tracing", state_); });
  collect();
  finalize();
  if (is_set_up_ && plugin_.table().teardown != nullptr) plugin_.table().teardown();
}

void Tracing::finalize() {
  if (std::exchange(is_initialized_, false) && plugin_.table().trace_finalize != nullptr) {
    plugin_.table().trace_finalize(state_);
  }
}

}  // namespace prof::devices
