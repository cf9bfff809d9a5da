#pragma once

#include <fmt/format.h>

#include <random>

#include "collector/base/system.hpp"
#include "tracer/wire/handshake.hpp"

namespace prof::run {

// A socket that never blocks, in the abstract namespace. `name` gets its name.
inline Descriptor listen_at_new_name(std::string& name) {
  std::random_device random;
  name = fmt::format("prof-{}-{:08x}{:08x}", getpid(), random(), random());
  const wire::SocketAddress address(name);
  Descriptor listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!listener || bind(listener.get(), address.get(), address.size()) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0)
    throw_system_error("cannot listen for the program's processes");
  return listener;
}

}  // namespace prof::run
