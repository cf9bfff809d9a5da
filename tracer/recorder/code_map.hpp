// What the recorder knows of the process's code: its modules, and the rule for each address that a
// stack has passed through. It takes no lock of the loader's, and a signal handler may use it.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "tracer/unwind/frame_rule.hpp"

namespace prof::recorder {

// An index into the modules, plus kCanUnload. 0 is code in no module.
using ModuleSlot = std::uint16_t;
constexpr ModuleSlot kCanUnload = 1 << 14;
constexpr bool can_unload(ModuleSlot slot) { return (slot & kCanUnload) != 0; }

struct Code {
  unwind::FrameRule rule{};
  ModuleSlot module = 0;
};

class CodeMap {
 public:
  struct alignas(64) Module {
    std::uint64_t frame_bias = 0;  // added to a pc, it makes a wire frame
    ModuleSlot slot = 0;
    std::atomic<bool> is_filled = false;
    std::uint8_t build_id_size = 0;
    std::uint32_t number = 0;  // on the wire
    const char* build_id = nullptr;
    const void* start = nullptr;
    const void* frame_index = nullptr;
    std::uint64_t identity = 0;  // a hash of its name and its build id
    std::atomic<std::uint64_t> seen_in = 0;
  };

  // The modules that are loaded now will never be unloaded.
  void note_permanent_modules();

  [[nodiscard]] const Module& module(ModuleSlot slot) const { return modules_[slot % kCanUnload]; }
  // Whether the code at `pc`, which is on the caller's stack, is still that module's.
  bool is_loaded(ModuleSlot slot, std::uint64_t pc) {
    const std::uint64_t epoch = loader_epoch_.load(std::memory_order_acquire);
    return (epoch != 0 && module(slot).seen_in.load(std::memory_order_relaxed) == epoch) ||
           ask_loader(slot, pc, epoch);
  }
  // Whoever calls this once must call it after every unloading. The loader is then asked less.
  void note_loader_activity() { ++loader_epoch_; }

  // It may be that of a module which has been unloaded since.
  [[gnu::always_inline]] Code find(std::uint64_t pc) {
    for (const Entry& entry : set_of(pc)) {
      const std::uint64_t rule = entry.rule.load(std::memory_order_acquire);
      const std::uint64_t key = entry.key.load(std::memory_order_acquire) ^ rule * kOdd;
      if (key >> 16 == pc) [[likely]]
        return {std::bit_cast<unwind::FrameRule>(rule), static_cast<ModuleSlot>(key)};
    }
    return learn(pc);
  }
  [[gnu::noinline]] Code learn(std::uint64_t pc);

 private:
  static constexpr std::uint64_t kOdd = 0x9e37'79b9'7f4a'7c15;
  static constexpr unsigned kSetBits = 14;

  // Threads write these with no lock. The key is mixed with the rule, so a torn entry matches no
  // pc.
  struct Entry {
    std::atomic<std::uint64_t> key;
    std::atomic<std::uint64_t> rule;
  };
  using Set = std::array<Entry, 4>;
  struct Loaded;

  Set& set_of(std::uint64_t pc) { return sets_[(pc >> 4 ^ pc >> (4 + kSetBits)) % sets_.size()]; }
  bool ask_loader(ModuleSlot slot, std::uint64_t pc, std::uint64_t epoch);
  ModuleSlot add_module(const Loaded& loaded);
  void remember(std::uint64_t pc, Code code);

  alignas(64) std::array<Set, 1U << kSetBits> sets_{};
  std::array<Module, kCanUnload> modules_{};
  std::atomic<std::uint64_t> loader_epoch_ = 0;
  std::atomic<std::uint32_t> module_count_ = 0;
  std::atomic<std::uint32_t> permanent_libraries_ = 0;
  std::atomic<std::uint32_t> replacements_ = 0;
};

extern constinit CodeMap code_map;

}  // namespace prof::recorder
