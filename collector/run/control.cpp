#include "collector/run/control.hpp"

#include <array>

#include "collector/run/sockets.hpp"

namespace prof::run {
namespace {

// A message is one letter and then text.
constexpr char kDone = '+';
constexpr char kRefused = '-';
constexpr std::size_t kMessageBytes = 4096;
constexpr std::size_t kMaxCallers = 16;

bool is_trusted(const Descriptor& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == geteuid() || peer.uid == 0);
}

bool send_text(const Descriptor& connection, char letter, const std::string& text) {
  const std::string message = letter + text.substr(0, kMessageBytes - 1);
  return send(connection.get(), message.data(), message.size(), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

// Empty, with errno set or 0, if there is none.
std::string receive_text(const Descriptor& connection, int flags) {
  std::array<char, kMessageBytes> bytes;
  errno = 0;
  const ssize_t size = recv(connection.get(), bytes.data(), bytes.size(), flags);
  return {bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace

ControlSocket::ControlSocket(const Poller& poller)
    : poller_(poller), socket_(listen_at_new_name(name_)) {
  poller_.watch(socket_);
}

void ControlSocket::serve(const Obey& obey) {
  if (Descriptor caller(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      caller && is_trusted(caller)) {
    if (callers_.size() == kMaxCallers) callers_.erase(callers_.begin());
    poller_.watch(caller);
    callers_.push_back(std::move(caller));
  }
  std::erase_if(callers_, [&](const Descriptor& caller) {
    const std::string message = receive_text(caller, MSG_DONTWAIT);
    if (message.empty()) return errno != EAGAIN;
    try {
      send_text(caller, kDone, obey(static_cast<Command>(message.front()), message.substr(1)));
    } catch (const Refusal& refusal) {
      send_text(caller, kRefused, refusal.what());
    }
    return true;
  });
}

std::string send_command(const std::string& socket_name, const std::string& trace, Command command,
                         const std::string& text) {
  const Descriptor connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  const timeval patience{.tv_sec = 60, .tv_usec = 0};
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  // The name comes from a file, which must not lead to another program's socket.
  const wire::SocketAddress address(socket_name);
  if (!socket_name.starts_with("prof-") ||
      connect(connection.get(), address.get(), address.size()) != 0)
    throw Error(trace + " is not being recorded by a prof run on this machine");
  const std::string answer =
      send_text(connection, static_cast<char>(command), text) ? receive_text(connection, 0) : "";
  if (answer.empty())
    throw Error("the prof run that records " + trace +
                " did not answer; it may be stopped, or another user's");
  if (answer.front() != kDone) throw Error(answer.substr(1));
  return answer.substr(1);
}

}  // namespace prof::run
