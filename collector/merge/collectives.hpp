// The collectives of a trace that all their ranks leave together. Their ends show how two clocks
// differ.
#pragma once

#include <prof/trace.hpp>

#include <cstdint>
#include <optional>
#include <vector>

namespace prof::merge {

struct Collective {
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::uint64_t sort = 0;      // a hash of its name and its process group
  std::int64_t sequence = -1;  // its number in that group, if the trace says
};

// A sample has the first ones and the last, and ever fewer between, so it costs a few chunks.
enum class Amount : std::uint8_t { All, Sample };

// Those of one process, in order of end.
std::vector<Collective> read_collectives(const Trace& trace, Amount amount);

}  // namespace prof::merge
