#include "collector/import/chrome/memory_notes.hpp"

#include <fmt/format.h>

#include <cstring>

namespace prof::import::chrome {
namespace {

using store::MemoryRow;

constexpr std::size_t kMaxAllocators = 100'000;

const MemoryRow* live_block(const tree::MemoryBuilder& memory, std::uint64_t address) {
  const tree::BlockTable::Place* place = memory.blocks().find(address);
  return place != nullptr && place->is_live() ? &place->row : nullptr;
}

}  // namespace

std::uint32_t MemoryNotes::add_allocator(AllocatorInfo info) {
  if (described_.size() == kMaxAllocators) throw Error("it has more than 100,000 allocators");
  described_.push_back({std::move(info)});
  return static_cast<std::uint32_t>(described_.size() - 1);
}

std::uint32_t MemoryNotes::allocator(const std::string& name, std::optional<std::int64_t> device) {
  const auto [entry, is_new] = numbers_.try_emplace(std::pair(name, device));
  if (is_new) {
    entry->second = add_allocator({.name = name});
    described_.back().device = device;
  }
  return entry->second;
}

void MemoryNotes::free(Log& log, const MemoryRow& row, bool has_address) {
  std::uint64_t address = row.address;
  if (!has_address) {
    const auto same = log.by_size.find(row.bytes);
    if (same == log.by_size.end()) return;
    address = same->second.back();
    same->second.pop_back();
    if (same->second.empty()) log.by_size.erase(same);
  }
  if (const MemoryRow* block =
          address != store::kNoAddress ? live_block(*log.memory, address) : nullptr) {
    log.known_bytes -= block->bytes;
    log.memory->free(row.time, address, row.origin);
  }
}

void MemoryNotes::allocate(Log& log, MemoryRow row, bool has_address) {
  if (!has_address) {
    row.address = std::exchange(log.next_address, log.next_address + row.bytes + 1);
    log.by_size[row.bytes].push_back(row.address);
  }
  log.known_bytes += row.bytes;
  log.memory->allocate(row);
}

void MemoryNotes::set_unseen(Log& log, std::int64_t time, std::uint64_t bytes) {
  if (bytes == log.unseen_bytes) return;
  if (log.unseen_bytes != 0) log.memory->free(time, store::kNoAddress, {});
  log.unseen_bytes = bytes;
  if (bytes == 0) return;
  log.memory->allocate({.time = time,
                        .address = store::kNoAddress,
                        .bytes = bytes,
                        .origin = builder_.unseen_origin(),
                        .flags = MemoryRow::kListed});
}

void MemoryNotes::read(std::int64_t time, ProcessId process, const store::Origin& origin,
                       std::string_view text, const std::string& device_type) {
  MemoryNote note;
  std::memcpy(&note, text.data(), sizeof note);
  Log& log = logs_[{note.allocator, process}];
  if (log.memory == nullptr) {
    auto [info, device] = described_[note.allocator];
    info.process = process;
    if (device) info.place = fmt::format("{}:{}", device_type, *device);
    log.memory = &builder_.add_allocator(std::move(info));
    log.memory->stop_checking();
  }
  MemoryRow row{
      .time = time,
      .address = note.address.value_or(0),
      .bytes = note.bytes,
      .stream = note.stream,
      .origin = (note.flags & MemoryRow::kListed) != 0 ? builder_.unseen_origin() : origin,
      .padding =
          static_cast<std::uint32_t>(note.bytes - std::min(note.bytes, note.requested_bytes)),
      .label = note.label,
      .flags = note.flags};
  if (note.requested_bytes == 0) row.padding = 0;

  // In an order in which no total passes through a peak that never was.
  using enum MemoryEventType;
  if (note.type == Free) free(log, row, note.address.has_value());
  // If that address is live, its free was on a thread that was not profiled.
  if (note.type == Allocate && note.address) free(log, row, true);
  if (note.total_reserved)
    log.memory->reserve({.time = time,
                         .address = store::kNoAddress,
                         .bytes = *note.total_reserved,
                         .origin = origin});
  if (note.total_allocated) {
    const std::uint64_t known = log.known_bytes + (note.type == Allocate ? note.bytes : 0);
    set_unseen(log, time, *note.total_allocated - std::min(*note.total_allocated, known));
  }
  if (note.type == Allocate && row.address != store::kNoAddress)
    allocate(log, row, note.address.has_value());
  if (note.type == Failure) log.memory->fail(row);
  if (note.type == Reserve || note.type == Release)
    log.memory->resize_by(row, note.type == Reserve);
}

}  // namespace prof::import::chrome
