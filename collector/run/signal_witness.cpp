#include "collector/run/signal_witness.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

namespace prof::run {
namespace {

// So that `pkill prof`, with -f or without, reaches prof alone.
void take_own_name() {
  constexpr std::string_view kName = "signal-witness";
  prctl(PR_SET_NAME, kName.data());
  const std::size_t size = read_file("/proc/self/cmdline").value_or("").size();
  if (size <= kName.size()) return;
  std::memset(program_invocation_name, 0, size);
  kName.copy(program_invocation_name, kName.size());
}

[[noreturn]] void answer_until_closed(int socket) {
  take_own_name();
  for (int signal = 0; recv(socket, &signal, sizeof signal, 0) == sizeof signal;) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signal);
    // A job manager signals each process in turn, so ours may come a moment after prof's.
    const timespec patience{.tv_sec = 0, .tv_nsec = 5'000'000};
    const int answer = sigtimedwait(&wanted, nullptr, &patience);
    send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

SignalWitness::SignalWitness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  pid_ = fork();
  if (pid_ != 0) return;
  // It must not keep the listener, or a pipe that prof was given, open.
  dup2(theirs.get(), STDIN_FILENO);
  closefrom(STDOUT_FILENO);
  answer_until_closed(STDIN_FILENO);
}

SignalWitness::~SignalWitness() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool SignalWitness::also_got(int signal) const {
  constexpr int kPatienceMs = 500;
  int answer = 0;
  while (recv(socket_.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0) {
    // An answer that came too late for its question.
  }
  pollfd reply{.fd = socket_.get(), .events = POLLIN, .revents = 0};
  return send(socket_.get(), &signal, sizeof signal, MSG_NOSIGNAL | MSG_DONTWAIT) ==
             sizeof signal &&
         poll(&reply, 1, kPatienceMs) == 1 &&
         recv(socket_.get(), &answer, sizeof answer, 0) == sizeof answer && answer == signal;
}

}  // namespace prof::run
