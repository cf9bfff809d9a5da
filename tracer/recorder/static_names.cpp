#include "tracer/recorder/static_names.hpp"

#include <algorithm>
#include <cstring>

namespace prof::recorder {

std::uint32_t StaticNames::add(std::string_view name, std::uint32_t kind, const wire::Pool& pool) {
  const Extent before = extent_.load();
  const wire::StaticName entry{.size = static_cast<std::uint16_t>(name.size()),
                               .kind = static_cast<std::uint16_t>(kind)};
  std::memcpy(bytes_.data() + before.bytes, &entry, sizeof entry);
  std::ranges::copy(name, bytes_.data() + before.bytes + sizeof entry);
  extent_.store({.bytes = static_cast<std::uint32_t>(before.bytes + sizeof entry + name.size()),
                 .names = before.names + 1});
  publish(pool, before.bytes);
  return wire::kNameSlots + before.names;
}

void StaticNames::publish(const wire::Pool& pool, std::size_t from) const {
  const std::size_t size = std::min<std::size_t>(extent_.load().bytes, pool.static_name_capacity());
  std::memcpy(pool.static_names() + from, bytes_.data() + from, size - from);
  pool.header().static_name_bytes.store(static_cast<std::uint32_t>(size));
}

}  // namespace prof::recorder
