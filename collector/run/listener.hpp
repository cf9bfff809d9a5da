#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>
#include <vector>

#include "collector/base/poller.hpp"
#include "collector/drain/pool_reader.hpp"
#include "tracer/wire/handshake.hpp"

namespace prof::run {

// A process that wants to be recorded.
struct Arrival {
  ucred peer{};  // from the kernel; all else is the process's own word
  wire::Hello hello{};
  Descriptor pool{};

  // Throws an Error that says why there is no pool to read.
  [[nodiscard]] drain::PoolSource map_pool() const;
};

// The collector's side of the handshake.
class Listener {
 public:
  explicit Listener(const Poller& poller);

  // The value for wire::kCollectorVariable.
  [[nodiscard]] std::string invitation(Level level, wire::ClockKind clock, bool paused) const;

  // Never waits. Empty when there is nobody for now.
  std::optional<Arrival> next();

 private:
  const Poller& poller_;
  std::string name_;
  Descriptor socket_;
  std::vector<Descriptor> silent_;  // connected, but the hello has not come yet
};

}  // namespace prof::run
