#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "tracer/recorder/stack_proof.hpp"

namespace prof::recorder {

// A thread's recent stacks, by their innermost frames. A loop comes back to the same few, and the
// stack pointer nearly tells them apart. It lives in pages of zeros, and starts afresh when full.
class KnownStacks {
 public:
  // Empty if it is none of them.
  [[gnu::always_inline]] std::span<const std::uint64_t> find(const unwind::Registers& from) {
    for (const Known& known : set_of(from).ways) {
      if (known.sp == from.sp && known.pc == from.pc && (!known.needs_fp || known.fp == from.fp) &&
          find_change(checks_.at(known.checks)) == 0 &&
          are_loaded(libraries_.at(known.libraries))) {
        return frames_.at(known.frames);
      }
    }
    return {};
  }

  void add(const unwind::Registers& from, bool needs_fp, std::span<const std::uint64_t> frames,
           std::span<const Check> checks, std::span<const Library> libraries) {
    if (!frames_.fits(frames) || !checks_.fits(checks) || !libraries_.fits(libraries)) {
      sets_ = {};
      frames_.used = checks_.used = libraries_.used = 0;
    }
    Set& set = set_of(from);
    set.ways[set.additions++ % set.ways.size()] = {from.sp,
                                                   from.pc,
                                                   from.fp,
                                                   frames_.add(frames),
                                                   checks_.add(checks),
                                                   libraries_.add(libraries),
                                                   needs_fp};
  }

 private:
  struct Part {
    std::uint16_t first;
    std::uint16_t count;
  };
  template <class Item, std::size_t kCapacity>
  struct Pool {
    std::size_t used;
    std::array<Item, kCapacity> items;

    [[nodiscard]] std::span<const Item> at(Part part) const {
      return {items.data() + part.first, part.count};
    }
    [[nodiscard]] bool fits(std::span<const Item> more) const {
      return used + more.size() <= kCapacity;
    }
    Part add(std::span<const Item> more) {
      const Part part{static_cast<std::uint16_t>(used), static_cast<std::uint16_t>(more.size())};
      std::ranges::copy(more, items.data() + used);
      used += more.size();
      return part;
    }
  };
  struct Known {
    std::uint64_t sp;
    std::uint64_t pc;
    std::uint64_t fp;
    Part frames;
    Part checks;
    Part libraries;
    bool needs_fp;
  };
  struct Set {
    std::uint64_t additions;
    std::array<Known, 8> ways;
  };

  Set& set_of(const unwind::Registers& from) {
    return sets_[(from.sp / 16 + from.pc) % sets_.size()];
  }

  std::array<Set, 64> sets_;
  Pool<std::uint64_t, 8192> frames_;
  Pool<Check, 8192> checks_;
  Pool<Library, 1024> libraries_;
};

}  // namespace prof::recorder
