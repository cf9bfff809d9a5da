// The timers of <prof/devices.h>.
#include <vector>

#include "tracer/devices/device_call.hpp"

using namespace prof::devices;

struct prof_timer {
 public:
  explicit prof_timer(const prof_device& device)
      : plugin_(plugin_of(device)), ordinal_(device.ordinal) {
    if (plugin_.table().elapsed_ns == nullptr)
      throw PluginError(plugin_.type() + " has no way to time its events", PROF_DEVICE_UNSUPPORTED);
  }
  ~prof_timer() {
    reset();
    shrink();
  }
  prof_timer(const prof_timer&) = delete;
  prof_timer& operator=(const prof_timer&) = delete;

  [[nodiscard]] std::size_t size() const { return used_ / 2; }
  [[nodiscard]] std::size_t capacity() const { return events_.size() / 2; }

  void start(void* stream) {
    expect_running(false, "the timer was started already");
    reserve(size() + 1);
    stream_ = stream;
    record();
  }

  void stop() {
    expect_running(true, "the timer was not started");
    record();
  }

  void read(std::int64_t* total_ns, std::int64_t* each_ns) const {
    expect_running(false, "stop the timer before reading it");
    const OnDevice selected(plugin_, ordinal_);
    std::int64_t total = 0;
    for (std::size_t pair = 0; pair < size(); ++pair) {
      std::int64_t ns = 0;
      void* const end = events_[2 * pair + 1];
      plugin_.call(&prof_plugin::wait_for_event, "wait for an event", end);
      plugin_.call(&prof_plugin::elapsed_ns, "time its events", events_[2 * pair], end, &ns);
      total += ns;
      if (each_ns != nullptr) each_ns[pair] = ns;
    }
    if (total_ns != nullptr) *total_ns = total;
  }

  void reset() { used_ = 0; }

  void reserve(std::size_t pairs) {
    if (capacity() >= pairs) return;
    const OnDevice selected(plugin_, ordinal_);
    while (capacity() < pairs) {
      void* event = nullptr;
      plugin_.call(&prof_plugin::create_event, "create an event", &event);
      events_.push_back(event);
    }
  }

  void shrink() {
    for (; events_.size() > used_ + used_ % 2; events_.pop_back())
      plugin_.table().destroy_event(events_.back());
  }

 private:
  void expect_running(bool is_running, const char* otherwise) const {
    if ((used_ % 2 != 0) != is_running) throw PluginError(otherwise, PROF_DEVICE_MISUSE);
  }

  void record() {
    const OnDevice selected(plugin_, ordinal_);
    plugin_.call(&prof_plugin::record_event, "record an event", events_[used_], stream_);
    ++used_;
  }

  const Plugin& plugin_;
  std::uint32_t ordinal_;
  std::vector<void*> events_;  // a start, its stop, and so on
  std::size_t used_ = 0;
  void* stream_ = nullptr;
};

prof_device_status prof_timer_create(const prof_device* device, prof_timer** timer) {
  return guarded([=] { *timer = new prof_timer(*device); });
}
void prof_timer_destroy(prof_timer* timer) { delete timer; }

prof_device_status prof_timer_start(prof_timer* timer, void* stream) {
  return guarded([=] { timer->start(stream); });
}
prof_device_status prof_timer_stop(prof_timer* timer) {
  return guarded([=] { timer->stop(); });
}
prof_device_status prof_timer_read(prof_timer* timer, int64_t* total_ns, int64_t* each_ns) {
  return guarded([=] { timer->read(total_ns, each_ns); });
}
prof_device_status prof_timer_reserve(prof_timer* timer, size_t pairs) {
  return guarded([=] { timer->reserve(pairs); });
}

void prof_timer_reset(prof_timer* timer) { timer->reset(); }
void prof_timer_shrink(prof_timer* timer) { timer->shrink(); }
size_t prof_timer_size(const prof_timer* timer) { return timer->size(); }
size_t prof_timer_capacity(const prof_timer* timer) { return timer->capacity(); }
