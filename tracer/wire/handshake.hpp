// How a recorder finds its readers.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "tracer/wire/clock.hpp"
#include "tracer/wire/moments.hpp"
#include "tracer/wire/pool.hpp"
#include "tracer/wire/records.hpp"

namespace prof::wire {

// `prof run` sets this to "SOCKET VERSION SWITCHES CLOCK OBEYS FIRST_STEP END_STEP". The first two
// stay in every version. OBEYS says whether the program may pause and resume, and an END_STEP of 0
// is none.
constexpr const char* kCollectorVariable = "PROF_COLLECTOR";
constexpr std::size_t kSocketNameBytes = 64;
// While a run is paused, a datagram socket has its name and this. So a new process knows at once,
// and needs no reply.
constexpr std::string_view kPausedSuffix = "-paused";

// The one message that a process sends, with its pool's descriptor. `version` stays first.
struct Hello {
  std::uint32_t version;
  std::int32_t error;  // why there is no pool
  std::uint32_t halvings;
  std::int32_t parent_pid;
  std::uint64_t first_token;  // lower ones began before a fork
  std::uint64_t ticks;
  std::uint32_t is_paused;
  std::uint32_t has_chosen;  // by itself, or its parent did, so it does not follow the run
  std::array<char, 128> process_name;
};

// A message with room for one descriptor.
class HelloMessage {
 public:
  explicit HelloMessage(Hello& hello) : data_{.iov_base = &hello, .iov_len = sizeof hello} {
    header_.msg_iov = &data_;
    header_.msg_iovlen = 1;
    header_.msg_control = control_.data();
    header_.msg_controllen = control_.size();
  }
  HelloMessage(const HelloMessage&) = delete;
  HelloMessage& operator=(const HelloMessage&) = delete;

  msghdr* get() { return &header_; }

 private:
  iovec data_;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
  msghdr header_{};
};

// In the abstract namespace, which needs no writable folder and leaves nothing behind.
class SocketAddress {
 public:
  explicit SocketAddress(std::string_view name, std::string_view suffix = {})
      : size_(std::min(name.size(), kSocketNameBytes)) {
    address_.sun_family = AF_UNIX;
    std::ranges::copy(suffix, std::copy_n(name.data(), size_, &address_.sun_path[1]));
    size_ += suffix.size();
  }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  [[nodiscard]] socklen_t size() const {
    return static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + size_);
  }

 private:
  sockaddr_un address_{};
  std::size_t size_;
};

// What a Profiler gets from the recorder in its own process.
struct Attachment {
  Pool pool;
  ClockKind clock;
  std::uint64_t first_token;  // lower ones may have begun before the start
  std::uint64_t start_ticks;
  std::uint64_t steps;  // that the process has ended so far
};

}  // namespace prof::wire

extern "C" {
// Returns 0 or an errno: EBUSY if a Profiler is attached, EPROTO for another version. `clock` is a
// wish, since a process keeps the clock that it first recorded with.
PROF_DETAIL_API int prof_detail_attach(std::uint32_t version, prof::wire::ClockKind clock,
                                       prof::wire::Attachment* attachment);
// What an attached Profiler wants recorded from now on. It starts with nothing.
PROF_DETAIL_API void prof_detail_set_switches(std::uint32_t switches);
// `listener` is called after each step, on its thread. Null is none.
PROF_DETAIL_API void prof_detail_on_step(void (*listener)());
PROF_DETAIL_API void prof_detail_detach();
// The calling thread records nothing from now on, even from the program's own allocator.
PROF_DETAIL_API void prof_detail_mute_thread();
}
