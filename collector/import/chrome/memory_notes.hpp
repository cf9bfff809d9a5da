#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <optional>
#include <vector>

#include "collector/import/timeline.hpp"

namespace prof::import::chrome {

// One memory event, as a producer of trace events tells it.
struct MemoryNote {
  std::uint32_t allocator = 0;  // from MemoryNotes::allocator()
  MemoryEventType type{};
  std::uint8_t flags = 0;  // of a store::MemoryRow
  std::optional<std::uint64_t> address{};
  std::uint64_t bytes = 0;
  std::uint64_t requested_bytes = 0;
  std::uint64_t stream = 0;
  store::LabelId label{};
  // After it, where the producer says. They count memory that the file does not otherwise show.
  std::optional<std::uint64_t> total_allocated{};
  std::optional<std::uint64_t> total_reserved{};

  [[nodiscard]] std::string_view as_text() const {
    return {reinterpret_cast<const char*>(this), sizeof *this};
  }
};

// Builds allocators from notes. Such files begin in the middle of a run, so a free of an unknown
// block is no anomaly: it comes out of one block that stands for all that was there before.
class MemoryNotes {
 public:
  explicit MemoryNotes(tree::TraceBuilder& builder) : builder_(builder) {}

  // By name and device. Each process that uses it gets its own.
  std::uint32_t allocator(const std::string& name, std::optional<std::int64_t> device);
  // One that is known in full. Its process is not looked at.
  std::uint32_t add_allocator(AllocatorInfo info);

  // A Timeline::NoteReader. `device_type` is as in "cuda".
  void read(std::int64_t time, ProcessId process, const store::Origin& origin,
            std::string_view text, const std::string& device_type);

 private:
  struct Described {
    AllocatorInfo info;
    std::optional<std::int64_t> device;
  };
  struct Log {
    tree::MemoryBuilder* memory = nullptr;
    std::uint64_t known_bytes = 0;
    std::uint64_t unseen_bytes = 0;
    // For notes with no address: a free ends the latest block of its size.
    absl::flat_hash_map<std::uint64_t, std::vector<std::uint64_t>> by_size;
    std::uint64_t next_address = 1;
  };

  static void free(Log& log, const store::MemoryRow& row, bool has_address);
  static void allocate(Log& log, store::MemoryRow row, bool has_address);
  void set_unseen(Log& log, std::int64_t time, std::uint64_t bytes);

  tree::TraceBuilder& builder_;
  std::deque<Described> described_;
  absl::flat_hash_map<std::pair<std::string, std::optional<std::int64_t>>, std::uint32_t> numbers_;
  absl::flat_hash_map<std::pair<std::uint32_t, ProcessId>, Log> logs_;
};

}  // namespace prof::import::chrome
