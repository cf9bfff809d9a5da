#include "collector/store/live_memory.hpp"

namespace prof::store {

const MemoryRow* LiveSegments::at(std::uint64_t address) const {
  const auto found = by_address_.find(address);
  return found != by_address_.end() ? &found->second : nullptr;
}

const MemoryRow* LiveSegments::holding(std::uint64_t address) const {
  auto after = by_address_.upper_bound(address);
  if (after == by_address_.begin()) return nullptr;
  const MemoryRow& segment = (--after)->second;
  return address - segment.address < segment.bytes ? &segment : nullptr;
}

const MemoryRow* LiveSegments::overlapping(std::uint64_t address, std::uint64_t end) const {
  if (const MemoryRow* before = holding(address); before != nullptr && before->address != address)
    return before;
  const auto after = by_address_.upper_bound(address);
  return after != by_address_.end() && after->first < end ? &after->second : nullptr;
}

std::optional<MemoryRow> LiveSegments::apply(const MemoryRow& row) {
  const auto found = by_address_.find(row.address);
  if (found == by_address_.end()) {
    if (row.op == MemoryOp::Reserve) by_address_.emplace(row.address, row);
    return std::nullopt;
  }
  const MemoryRow before = found->second;
  if (row.op == MemoryOp::Release && row.bytes >= before.bytes) {
    by_address_.erase(found);
  } else {
    found->second.bytes += row.op == MemoryOp::Reserve ? row.bytes : -row.bytes;
    found->second.time = row.time;
    found->second.origin = row.origin;
  }
  return before;
}

std::optional<MemoryRow> LiveMemory::apply(const MemoryRow& row) {
  if (row.op == MemoryOp::Reserve || row.op == MemoryOp::Release) return segments_.apply(row);
  if (row.op == MemoryOp::Allocate) {
    if (spare_slots_.empty()) {
      spare_slots_.push_back(static_cast<std::uint32_t>(blocks_.size()));
      blocks_.emplace_back();
    }
    const auto [entry, is_new] = slots_.try_emplace(row.address, spare_slots_.back());
    if (is_new) spare_slots_.pop_back();
    blocks_[entry->second] = row;
    return std::nullopt;
  }
  const auto found = slots_.find(row.address);
  if (found == slots_.end()) return std::nullopt;
  MemoryRow& block = blocks_[found->second];
  if (row.op == MemoryOp::Own) {
    block.origin.site = row.origin.site;
    block.label = row.label;
    block.flags = row.flags;
  }
  if (row.op != MemoryOp::Free) return std::nullopt;
  spare_slots_.push_back(found->second);
  slots_.erase(found);
  return block;
}

void LiveMemory::apply(std::span<const MemoryRow> rows) {
  constexpr std::size_t kAhead = 8;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (index + kAhead < rows.size()) slots_.prefetch(rows[index + kAhead].address);
    apply(rows[index]);
  }
}

void LiveMemory::reserve(std::size_t blocks) {
  slots_.reserve(blocks);
  blocks_.reserve(blocks);
}

std::vector<MemoryRow> LiveMemory::take_blocks() {
  for (const std::uint32_t slot : std::exchange(spare_slots_, {}))
    blocks_[slot].op = MemoryOp::Free;
  std::erase_if(blocks_, [](const MemoryRow& block) { return block.op == MemoryOp::Free; });
  slots_ = {};
  return std::exchange(blocks_, {});
}

}  // namespace prof::store
