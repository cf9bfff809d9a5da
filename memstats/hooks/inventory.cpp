#include "memstats/hooks/inventory.hpp"

namespace prof::memstats {

Inventory::~Inventory() { recorder::unmap_pages(items_.data(), mapped_bytes_); }

bool Inventory::fill(std::span<Shard> shards) {
  // Counted afresh, since a fork can leave a table's own count behind.
  std::size_t item_count = 0;
  std::size_t label_count = 0;
  for (Shard& shard : shards) {
    shard.entries.for_each([&](const Entry& entry) {
      ++item_count;
      label_count += entry.has_label ? 1 : 0;
    });
  }
  if (item_count == 0) return true;
  const std::size_t bytes = item_count * sizeof(Item) + label_count * sizeof(Label);
  auto* item = static_cast<Item*>(map_pages(bytes));
  if (item == nullptr) return false;
  mapped_bytes_ = bytes;
  items_ = {item, item_count};
  auto* label = reinterpret_cast<Label*>(item + item_count);
  for (Shard& shard : shards) {
    shard.entries.for_each([&](const Entry& entry) {
      *item++ = {.entry = entry, .label = entry.has_label ? label : nullptr};
      if (entry.has_label) *label++ = shard.label_of(entry);
    });
    if (&shard == shards.data()) segment_count_ = static_cast<std::size_t>(item - items_.data());
  }
  return true;
}

BlockMap Inventory::map() const {
  std::vector<Segment> all_segments;
  for (const Item& item : segments())
    all_segments.push_back({item.entry.address, item.entry.bytes, item.text(), item.entry.stream});
  std::vector<UsedBlock> used;
  used.reserve(blocks().size());
  for (const auto& [entry, label] : blocks()) {
    used.push_back({entry.address, entry.bytes, static_cast<std::uint32_t>(used.size()),
                    entry.mobility == PROF_MOVABLE});
  }
  return {std::move(all_segments), std::move(used)};
}

prof_block Inventory::describe(const BlockMap& map, const Piece& piece) const {
  const Segment& segment = map.segment_of(piece);
  prof_block block{.address = piece.address,
                   .bytes = piece.bytes,
                   .is_free = piece.is_free(),
                   .pool = segment.pool.c_str(),
                   .segment = segment.address,
                   .stream = segment.stream,
                   .tag = ""};
  if (piece.is_free()) return block;
  const Item& item = blocks()[piece.block];
  block.requested_bytes = item.entry.bytes - item.entry.padding;
  if (item.entry.stream != 0) block.stream = item.entry.stream;
  block.tag = item.text();
  block.mobility = static_cast<prof_mobility>(item.entry.mobility);
  return block;
}

}  // namespace prof::memstats
