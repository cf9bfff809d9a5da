#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "tracer/wire/pool.hpp"
#include "tracer/wire/records.hpp"

namespace prof::recorder {

// The names of PROF_SCOPE sites. The program keeps their numbers, so the table outlives pools,
// recordings and the libraries that the names came from. The caller serialises add() and publish().
class StaticNames {
 public:
  [[nodiscard]] bool fits(std::string_view name, const wire::Pool& pool) const {
    return name.size() <= UINT16_MAX &&
           extent_.load().bytes + sizeof(wire::StaticName) + name.size() <=
               pool.static_name_capacity();
  }

  // Returns the name's number on the wire. The name must fit.
  std::uint32_t add(std::string_view name, std::uint32_t kind, const wire::Pool& pool);

  // Copies the table from byte `from` on to the pool.
  void publish(const wire::Pool& pool, std::size_t from = 0) const;

 private:
  struct alignas(8) Extent {
    std::uint32_t bytes;
    std::uint32_t names;
  };

  std::array<char, wire::kStaticNameBytes> bytes_{};
  // One word, so that a fork in the middle of add() leaves the child a whole table.
  std::atomic<Extent> extent_{};
};

}  // namespace prof::recorder
