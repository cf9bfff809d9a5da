// The kernel's side of CPU sampling. perf_event_open(2) describes the records.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "collector/base/poller.hpp"
#include "tracer/unwind/frame_rule.hpp"

namespace prof::sampling {

// Their text is valid only while they are visited.
namespace event {
struct Sample {
  std::int64_t period_ns;
  bool is_in_kernel;
  unwind::Registers registers;  // of the program. The pc is 0 if there are none
  std::string_view stack;       // from its stack pointer up
  std::uint64_t room;           // for that. The kernel stops short at a page that is not there
};
struct Code {
  std::uint64_t address;
  std::uint64_t bytes;
  std::uint64_t offset;
  std::uint64_t inode;
  std::string_view path;
};
struct Name {
  std::string_view name;
  bool is_exec;
};
struct Fork {
  std::uint32_t parent_pid;
  std::uint32_t parent_tid;
};
struct Exit {};
struct Lost {
  std::uint64_t count;
};
}  // namespace event

struct Event {
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::int64_t monotonic_ns = 0;
  std::variant<std::monostate, event::Sample, event::Code, event::Name, event::Fork, event::Exit,
               event::Lost>
      what{};
};

// Samples every program that this process starts from now on, and their descendants. The events are
// our own, are inherited, and are off until an exec: so nothing is missed, and prof is not sampled.
class PerfEvents {
 public:
  // Throws an Error that says why the kernel refuses. There is a second, fast clock, which is off.
  PerfEvents(std::int64_t period_ns, std::int64_t fast_period_ns);

  // It is then woken when a buffer is a quarter full.
  [[nodiscard]] const Poller& poller() const { return poller_; }
  // For all threads, prof's too. Returns whether it runs now.
  bool run_fast_clock(bool on);
  // For the threads that start from now on.
  void set_fast_period(std::uint64_t ns) const;
  // Visits all that has happened until now, in order of time.
  void read(const std::function<void(const Event&)>& visit);

 private:
  struct Ring {
    Descriptor event;
    std::shared_ptr<void> memory;
    std::uint64_t tail = 0;
  };

  // These return 0 or an errno.
  int open_all(std::int64_t period_ns, std::int64_t fast_period_ns, bool with_kernel);
  int map(Ring& ring);
  std::string_view record_at(const Ring& ring, std::uint64_t position);

  std::size_t ring_bytes_;
  Poller poller_;
  Descriptor anchor_;
  std::vector<Ring> rings_;  // one for each processor, as inherited events must have
  // Mapped when first needed. They are apart, so that their overflow loses no record of code.
  std::vector<Ring> fast_rings_;
  std::string wrapped_;
};

}  // namespace prof::sampling
