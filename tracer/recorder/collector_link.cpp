#include "tracer/recorder/collector_link.hpp"

#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace prof::recorder {
namespace {

std::optional<pid_t> connect_to_collector(int socket, const Invitation& invitation) {
  // connect() blocks only while thousands of processes wait for a stopped collector.
  const timeval timeout{.tv_sec = 2, .tv_usec = 0};
  setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  const wire::SocketAddress address(invitation.socket.data());
  if (TEMP_FAILURE_RETRY(connect(socket, address.get(), address.size())) != 0) return std::nullopt;

  // Another user could take the socket's name once the collector is gone.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  if (peer.uid != geteuid() && peer.uid != 0) return std::nullopt;
  return peer.pid;
}

bool send_message(int socket, wire::Hello& hello, int pool_descriptor) {
  wire::HelloMessage message(hello);
  if (pool_descriptor < 0) {
    message.get()->msg_controllen = 0;
  } else {
    cmsghdr* control = CMSG_FIRSTHDR(message.get());
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof pool_descriptor);
    std::memcpy(CMSG_DATA(control), &pool_descriptor, sizeof pool_descriptor);
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, message.get(), MSG_NOSIGNAL)) == sizeof hello;
}

}  // namespace

std::optional<Invitation> read_invitation() {
  const char* value = secure_getenv(wire::kCollectorVariable);
  if (value == nullptr) return std::nullopt;
  Invitation invitation{};
  unsigned clock = 0;
  unsigned obeys = 0;
  static_assert(wire::kSocketNameBytes == 64);
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): prof run wrote them.
  if (std::sscanf(value, "%63s %u %u %u %u %" SCNu64 " %" SCNu64, invitation.socket.data(),
                  &invitation.version, &invitation.switches, &clock, &obeys, &invitation.first_step,
                  &invitation.end_step) < 2) {
    return std::nullopt;
  }
  invitation.switches &= wire::all_switches(PROF_LEVEL_ALL);
  invitation.clock = clock == 0 ? wire::ClockKind::Cycles : wire::ClockKind::Monotonic;
  invitation.obeys_program = obeys != 0;
  return invitation;
}

bool is_run_paused(const Invitation& invitation) {
  const int socket = ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (socket < 0) return false;
  const wire::SocketAddress address(invitation.socket.data(), wire::kPausedSuffix);
  const bool is_there = connect(socket, address.get(), address.size()) == 0;
  close(socket);
  return is_there;
}

std::optional<pid_t> send_hello(const Invitation& invitation, wire::Hello hello,
                                int pool_descriptor) {
  hello.version = wire::kVersion;
  hello.parent_pid = getppid();
  hello.ticks = wire::read_ticks(invitation.clock);
  std::strncpy(hello.process_name.data(), program_invocation_short_name,
               hello.process_name.size() - 1);

  const int socket = ::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (socket < 0) return std::nullopt;
  std::optional<pid_t> collector = connect_to_collector(socket, invitation);
  if (collector && !send_message(socket, hello, pool_descriptor)) collector.reset();
  close(socket);
  return collector;
}

}  // namespace prof::recorder
