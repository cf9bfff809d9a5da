// Hands out the pool's chunks, and decides when a writer waits and when it gives up.
#pragma once

#include <cstdint>
#include <optional>

#include "tracer/wire/pool.hpp"

namespace prof::recorder {

struct Claim {
  std::optional<std::uint32_t> chunk;
  std::uint64_t waited_ticks = 0;
};

// Waits while a live reader is going to release a chunk. Call these with a Guest held.
Claim claim_chunk(wire::SizeClass wanted);

// Never waits. Where `wanted` has run out it draws on a reserve of small chunks, so that a span
// that began is ended on time even while new ones wait or are dropped.
std::optional<std::uint32_t> claim_chunk_now(wire::SizeClass wanted);

// Whether claim_chunk() gave up on a reader that has not moved since. Makes no system call.
bool readers_are_stalled();

// Returns false if the reader is attached, and did not commit in time.
bool await_commit(wire::Reader reader);

// Called in a new child.
void reset_chunk_supply();

}  // namespace prof::recorder
