#pragma once

#include <sys/epoll.h>

#include <array>
#include <chrono>
#include <vector>

#include "collector/base/system.hpp"

namespace prof {

// Waits until one of some descriptors can be read. Closing one takes it off the list.
class Poller {
 public:
  Poller() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
    if (!epoll_) throw_system_error("cannot wait for events");
  }

  void watch(const Descriptor& descriptor, int tag = 0) const {
    epoll_event event{.events = EPOLLIN, .data = {.fd = tag}};
    epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor.get(), &event);
  }

  // Returns the tags of those that are ready.
  [[nodiscard]] std::vector<int> wait(std::chrono::nanoseconds timeout) const {
    std::array<epoll_event, 64> events;
    const auto ms =
        std::max<std::int64_t>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count(), 0);
    const int ready = epoll_wait(epoll_.get(), events.data(), events.size(), static_cast<int>(ms));
    std::vector<int> tags(static_cast<std::size_t>(std::max(ready, 0)));
    for (std::size_t index = 0; index < tags.size(); ++index) tags[index] = events[index].data.fd;
    return tags;
  }

 private:
  Descriptor epoll_;
};

}  // namespace prof
