#include "collector/run/listener.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <prof/error.hpp>

#include <cstring>

#include "collector/run/sockets.hpp"

namespace prof::run {
namespace {

constexpr std::size_t kMaxSilent = 1024;

enum class Outcome : std::uint8_t { Arrived, Silent, Gone };

Outcome receive(const Descriptor& connection, Arrival& arrival) {
  wire::HelloMessage message(arrival.hello);
  const ssize_t size = recvmsg(connection.get(), message.get(), MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0) return errno == EAGAIN ? Outcome::Silent : Outcome::Gone;
  if (const cmsghdr* control = CMSG_FIRSTHDR(message.get());
      control != nullptr && control->cmsg_type == SCM_RIGHTS) {
    // The buffer's padding has room for a second descriptor, which must not stay open.
    for (std::size_t offset = 0; CMSG_LEN(offset + sizeof(int)) <= control->cmsg_len;
         offset += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(control) + offset, sizeof number);
      arrival.pool = Descriptor(number);
    }
  }
  arrival.hello.process_name.back() = '\0';
  socklen_t peer_size = sizeof arrival.peer;
  const bool is_known =
      getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &arrival.peer, &peer_size) == 0;
  return is_known && size > 0 ? Outcome::Arrived : Outcome::Gone;
}

}  // namespace

drain::PoolSource Arrival::map_pool() const {
  if (hello.version != wire::kVersion) {
    throw Error(
        fmt::format("its libprof-tracer speaks protocol version {} and this prof speaks {}; "
                    "use the two from one release",
                    hello.version, wire::kVersion));
  }
  if (hello.error != 0) throw_system_error("it could not make its event buffer", hello.error);
  if (!pool) throw Error("its event buffer did not arrive; prof may be out of file descriptors");

  // A file that could shrink would end in SIGBUS here.
  const std::size_t bytes =
      wire::Pool(nullptr, std::min(hello.halvings, wire::kMaxHalvings)).bytes();
  const int seals = fcntl(pool.get(), F_GET_SEALS);
  struct stat status{};
  if (hello.halvings > wire::kMaxHalvings || seals < 0 || (seals & F_SEAL_SHRINK) == 0 ||
      fstat(pool.get(), &status) != 0 || static_cast<std::size_t>(status.st_size) != bytes) {
    throw Error("its event buffer is not a sealed one of the right size");
  }
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, pool.get(), 0);
  if (memory == MAP_FAILED) throw_system_error("prof could not map its event buffer");
  return {
      .pool = wire::Pool(memory, hello.halvings),
      .reader = wire::Reader::Run,
      .first_token = hello.first_token,
      .starts_paused = hello.is_paused != 0,
      .has_chosen = hello.has_chosen != 0,
      .mapping = std::shared_ptr<void>(memory, [bytes](void* mapped) { munmap(mapped, bytes); })};
}

Listener::Listener(const Poller& poller) : poller_(poller), socket_(listen_at_new_name(name_)) {
  poller_.watch(socket_);
}

std::string Listener::invitation(const RunOptions& options, wire::ClockKind clock) const {
  std::uint32_t switches = wire::all_switches(static_cast<prof_level>(options.level));
  if (!options.traces_devices) switches &= ~std::uint32_t{PROF_DETAIL_DEVICES};
  const Windows::Steps steps = options.windows.steps.value_or(Windows::Steps{});
  return fmt::format("{} {} {} {} {:d} {} {}", name_, wire::kVersion, switches,
                     static_cast<int>(clock), options.windows.is_paused, steps.first, steps.end);
}

// If this fails, each new process is put right when it arrives.
void Listener::set_paused(bool is_paused) {
  if (is_paused == static_cast<bool>(paused_sign_)) return;
  paused_sign_ = Descriptor(is_paused ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1);
  const wire::SocketAddress address(name_, wire::kPausedSuffix);
  if (is_paused && bind(paused_sign_.get(), address.get(), address.size()) != 0) paused_sign_ = {};
}

std::optional<Arrival> Listener::next() {
  for (std::size_t index = 0;;) {
    if (index == silent_.size()) {
      Descriptor connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!connection) return std::nullopt;
      if (silent_.size() == kMaxSilent) silent_.erase(silent_.begin());
      poller_.watch(connection);
      index = silent_.size();
      silent_.push_back(std::move(connection));
    }
    Arrival arrival;
    const Outcome outcome = receive(silent_[index], arrival);
    if (outcome == Outcome::Silent) {
      ++index;
      continue;
    }
    silent_.erase(silent_.begin() + static_cast<std::ptrdiff_t>(index));
    if (outcome == Outcome::Arrived) return arrival;
  }
}

}  // namespace prof::run
