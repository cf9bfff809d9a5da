#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>
#include <vector>

#include "collector/base/poller.hpp"
#include "collector/drain/pool_reader.hpp"
#include "collector/run/run.hpp"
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
  [[nodiscard]] std::string invitation(const RunOptions& options, wire::ClockKind clock) const;
  // For the processes that start from now on.
  void set_paused(bool is_paused);

  // Never waits. Empty when there is nobody for now.
  std::optional<Arrival> next();

 private:
  const Poller& poller_;
  std::string name_;
  Descriptor socket_;
  Descriptor paused_sign_;
  std::vector<Descriptor> silent_;  // connected, but the hello has not come yet
};

}  // namespace prof::run
