#pragma once

#include <array>
#include <cstdint>

namespace prof::recorder {

// The run-time names that a thread has sent, as a set of 64-bit hashes whose slot is the name's
// number on the wire. When it fills it starts afresh, larger while the process's budget lasts.
class NameCache {
 public:
  NameCache() = default;
  ~NameCache() { release(); }
  NameCache(const NameCache&) = delete;
  NameCache& operator=(const NameCache&) = delete;

  // The slot that holds `hash`, or else the empty one where it belongs. `hash` is never 0.
  [[nodiscard]] std::uint32_t find(std::uint64_t hash) const {
    auto slot = static_cast<std::uint32_t>(hash >> 32) & mask_;
    while (hashes_[slot] != hash && hashes_[slot] != 0) slot = (slot + 1) & mask_;
    return slot;
  }
  [[nodiscard]] bool is_filled(std::uint32_t slot) const { return hashes_[slot] != 0; }
  [[nodiscard]] bool is_full() const { return size_ > mask_ / 2; }

  [[nodiscard]] std::uint32_t starts() const { return starts_; }

  void fill(std::uint32_t slot, std::uint64_t hash) {
    hashes_[slot] = hash;
    ++size_;
  }
  void clear();

 private:
  static constexpr std::uint32_t kFirstSlots = 32;

  void release();

  std::array<std::uint64_t, kFirstSlots> first_hashes_{};
  std::uint64_t* hashes_ = first_hashes_.data();
  std::uint32_t mask_ = kFirstSlots - 1;
  std::uint32_t size_ = 0;
  std::uint32_t starts_ = 0;
};

}  // namespace prof::recorder
