#pragma once

#include <prof/memory.h>

#include <array>
#include <vector>

#include "memstats/hooks/lister.hpp"
#include "memstats/hooks/tracker.hpp"

namespace prof::memstats {

// The hooks through which an allocator's owner acts on memory, and what came of each call.
class Owner {
 public:
  void reset(unsigned max_retries);
  void set_hook(prof_action action, prof_owner_hook hook, void* context);
  // Returns the bytes gained. `attempt` is 0 unless it is the OOM callback.
  std::uint64_t act(Tracker& tracker, Lister& lister, prof_action action, std::uint64_t request,
                    unsigned attempt);
  [[nodiscard]] std::vector<prof_action_record> history();
  void unlock_in_child() { lock_.unlock(); }

 private:
  struct Hook {
    prof_owner_hook call;
    void* context;
  };

  SpinLock lock_;
  unsigned max_retries_ = 0;
  std::array<Hook, PROF_ACTION_OOM_CALLBACK + 1> hooks_{};
  std::size_t action_count_ = 0;
  std::array<prof_action_record, 256> latest_;
};

}  // namespace prof::memstats
