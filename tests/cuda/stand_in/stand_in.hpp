// A strict stand-in for libcupti, the driver and NVML. It emits only what was enabled, late, out of
// order and from another thread, and aborts at any call that NVIDIA's documents forbid. The real
// libcupti names the callbacks and walks the buffers.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace stand_in {

// STAND_IN names one way to misbehave.
bool acts(std::string_view way);
[[noreturn]] void violation(std::string_view what);

// From an epoch of its own, and 200 parts in a million fast.
std::uint64_t now_ns();
void set_clock(std::uint64_t ns);

extern thread_local int callback_depth;

// Each calls the subscriber, if that was enabled.
void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
// `done_ns` is when the record is complete. A record that has no times yet starts at
// `start_offset`.
void emit(const void* record, std::size_t size, std::uint64_t done_ns, std::size_t start_offset);
void drop_records(std::size_t count);
void detach();
// Hands a buffer from a dump to the client.
void deliver(std::string_view records);
void note_exit();

}  // namespace stand_in
