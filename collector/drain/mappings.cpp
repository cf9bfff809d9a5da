#include "collector/drain/mappings.hpp"

#include "memstats/model/block_map.hpp"

namespace prof::drain {

using store::MemoryRow;
using wire::MemoryOp;

void Mappings::apply(MemoryOp op, const MemoryRow& call, tree::MemoryBuilder& memory) {
  const bool was_mapped = unmap(call, memory);
  if (op == MemoryOp::Move && was_mapped) moving_.insert(call.origin.track);
  if (op == MemoryOp::Move && !was_mapped) moving_.erase(call.origin.track);
  if (op == MemoryOp::Map || (op == MemoryOp::Moved && moving_.contains(call.origin.track)))
    map(call, memory);
}

void Mappings::map(const MemoryRow& block, tree::MemoryBuilder& memory) {
  if (block.bytes == 0) return;
  by_address_[block.address] = block;
  memory.allocate(block);
}

bool Mappings::unmap(const MemoryRow& call, tree::MemoryBuilder& memory) {
  const std::uint64_t end = memstats::end_of(call.address, call.bytes);
  bool was_mapped = false;
  // From the top down: each turn takes the last mapping that starts before the end.
  for (auto after = by_address_.lower_bound(end); call.bytes != 0 && after != by_address_.begin();
       after = by_address_.lower_bound(end)) {
    MemoryRow rest = std::prev(after)->second;
    const std::uint64_t start = rest.address;
    const std::uint64_t its_end = memstats::end_of(start, rest.bytes);
    if (its_end <= call.address) break;
    was_mapped = true;
    by_address_.erase(start);
    memory.free(call.time, start, call.origin);
    rest.time = call.time;
    rest.padding = 0;
    rest.flags |= MemoryRow::kListed;
    rest.bytes = call.address - std::min(start, call.address);
    map(rest, memory);
    rest.address = end;
    rest.bytes = its_end - std::min(end, its_end);
    map(rest, memory);
  }
  return was_mapped;
}

}  // namespace prof::drain
