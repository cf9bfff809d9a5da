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
  bool is_in_kernel;
  unwind::Registers registers;  // of the program. The pc is 0 if there are none
  std::string_view stack;       // from its stack pointer up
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
  // Throws an Error that says why the kernel refuses.
  explicit PerfEvents(std::int64_t period_ns);

  // It is then woken when a buffer is a quarter full.
  void watch_with(const Poller& poller) const;
  // Visits all that has happened until now, in order of time.
  void read(const std::function<void(const Event&)>& visit);

 private:
  struct Ring {
    Descriptor event;
    std::shared_ptr<void> memory;
    std::uint64_t tail = 0;
  };

  // Returns 0 or an errno.
  int open_all(std::int64_t period_ns, bool with_kernel);
  std::string_view record_at(const Ring& ring, std::uint64_t position);

  std::size_t ring_bytes_;
  std::vector<Ring> rings_;  // one for each processor, as inherited events must have
  std::string wrapped_;
};

}  // namespace prof::sampling
