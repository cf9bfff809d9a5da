#include "tracer/devices/tracing.hpp"

#include <algorithm>
#include <utility>

#include "tracer/devices/keepsakes.hpp"
#include "tracer/wire/clock.hpp"
#include "tracer/wire/moments.hpp"

namespace prof::devices {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstPeriod{10};
constexpr milliseconds kPeriod{100};

}  // namespace

template <class Step>
bool Tracing::attempt(Step step) {
  const std::scoped_lock lock(calls_mutex_);
  try {
    if (!has_failed_) step();
  } catch (const std::exception& error) {
    has_failed_ = true;
    keep_warning(std::string(error.what()) + "; its devices are not traced from there on");
  }
  return !has_failed_;
}

bool Tracing::prepare() {
  if (pid_ != getpid()) return false;
  const std::scoped_lock lock(steps_mutex_);
  return step_ != State::Finished && attempt([this] {
           if (step_ != State::New) return;
           plugin_.call(&prof_plugin::trace_initialize, "initialise tracing", &host_, &state_);
           is_initialized_ = true;
           plugin_.call(&prof_plugin::trace_prepare, "prepare tracing", state_);
           step_ = State::Prepared;
         });
}

bool Tracing::start() {
  if (!prepare()) return false;
  const std::scoped_lock lock(steps_mutex_);
  return attempt([this] {
    if (step_ != State::Prepared) return;
    start_ns_ = static_cast<std::uint64_t>(wire::monotonic_ns());
    plugin_.call(&prof_plugin::trace_start, "start tracing", state_);
    step_ = State::Started;
    // A thread changes what a program may do, so there is none unless the plug-in needs it.
    if (plugin_.table().trace_collect == nullptr && plugin_.table().measure_device == nullptr)
      return;
    ticker_.emplace("prof-devices", kFirstPeriod, [this, period = kFirstPeriod]() mutable {
      collect();
      return period = std::min(2 * period, kPeriod);
    });
  });
}

void Tracing::collect() {
  attempt([this] {
    plugin_.call(&prof_plugin::trace_collect, "collect records", state_, start_ns_);
    look_at_devices();
  });
}

// Only those that the process uses: on a node with eight, each rank would repeat the others'.
void Tracing::look_at_devices() {
  const std::uint32_t generation = prof_detail_generation();
  if (std::exchange(described_in_generation_, generation) != generation) described_.reset();
  try {
    for (std::uint32_t device = 0; device < kMaxDevices && can_look_at_devices_; ++device) {
      if (!host_.is_in_use(device)) continue;
      if (!std::exchange(is_set_up_, true)) plugin_.call(&prof_plugin::setup, "set up");
      if (!described_[device]) host_.describe(device, plugin_.describe(device));
      described_[device] = true;
      if (plugin_.table().measure_device != nullptr) host_.report(device, plugin_.measure(device));
    }
  } catch (const std::exception& error) {
    can_look_at_devices_ = false;
    keep_warning(error.what());
  }
}

std::uint64_t Tracing::flush(std::uint64_t timeout_ns) {
  if (pid_ != getpid()) return 0;
  const std::scoped_lock lock(steps_mutex_);
  if (step_ != State::Started) return 0;
  std::uint64_t pending = 0;
  attempt([&] {
    plugin_.call(&prof_plugin::trace_flush, "wait for its work", state_, timeout_ns, &pending);
  });
  collect();
  return pending;
}

void Tracing::stop() {
  if (pid_ != getpid()) return;
  const std::scoped_lock lock(steps_mutex_);
  if (step_ != State::Started) return;
  step_ = State::Prepared;
  ticker_.reset();
  attempt([this] { plugin_.call(&prof_plugin::trace_stop, "stop tracing", state_); });
  collect();
}

void Tracing::finish() {
  if (pid_ != getpid()) return;
  stop();
  const std::scoped_lock lock(steps_mutex_, calls_mutex_);
  if (std::exchange(step_, State::Finished) == State::Finished) return;
  const prof_plugin& table = plugin_.table();
  if (is_initialized_ && table.trace_finalize != nullptr) table.trace_finalize(state_);
  if (is_set_up_ && table.teardown != nullptr) table.teardown();
}

}  // namespace prof::devices
