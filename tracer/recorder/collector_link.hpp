// The recorder's side of the handshake with `prof run`.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>

#include "tracer/wire/handshake.hpp"

namespace prof::recorder {

struct Invitation {
  std::array<char, wire::kSocketNameBytes> socket;
  unsigned version;
  unsigned switches;
  wire::ClockKind clock;
  bool obeys_program;
  std::uint64_t first_step;
  std::uint64_t end_step;  // 0 for none
};

// Empty unless the process runs under `prof run`.
std::optional<Invitation> read_invitation();

bool is_run_paused(const Invitation& invitation);

// Sends `pool_descriptor`, if it is not -1, and waits for no reply, so that a stopped collector
// holds nothing up. Returns the collector's pid, which is 0 from inside another pid namespace.
std::optional<pid_t> send_hello(const Invitation& invitation, wire::Hello hello,
                                int pool_descriptor);

}  // namespace prof::recorder
