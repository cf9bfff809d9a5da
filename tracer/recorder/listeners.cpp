#include "tracer/recorder/listeners.hpp"

#include <array>
#include <atomic>

#include "tracer/recorder/guest.hpp"
#include "tracer/wire/handshake.hpp"

namespace prof::recorder {
namespace {

// There are fewer libraries than this.
constinit std::array<std::atomic<void (*)(wire::Moment)>, 8> listeners{};
constinit std::atomic<void (*)()> step_listener;

}  // namespace

void announce_step() {
  if (const auto listener = step_listener.load(std::memory_order_acquire)) {
    const Guest guest;
    listener();
  }
}

}  // namespace prof::recorder

PROF_DETAIL_API void prof_detail_listen(void (*listener)(prof::wire::Moment)) {
  for (auto& slot : prof::recorder::listeners) {
    decltype(listener) empty = nullptr;
    if (slot.compare_exchange_strong(empty, listener)) return;
  }
}

PROF_DETAIL_API void prof_detail_announce(prof::wire::Moment moment) {
  const prof::recorder::Guest guest;
  for (const auto& slot : prof::recorder::listeners) {
    if (const auto listener = slot.load()) listener(moment);
  }
}

PROF_DETAIL_API void prof_detail_on_step(void (*listener)()) {
  prof::recorder::step_listener = listener;
}
