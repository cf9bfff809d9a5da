#pragma once

#include <memory>
#include <span>
#include <string>

#include "collector/drain/memory_events.hpp"
#include "collector/drain/stack_decoder.hpp"

namespace prof::drain {

// Turns one thread's memory records into calls, and gathers those of a listing into one.
class MemoryDecoder {
 public:
  MemoryDecoder(MemoryEvents& events, tree::TraceBuilder& builder, tree::TrackBuilder& track,
                StackDecoder& stack, StackDecoder& python_stack)
      : events_(events),
        builder_(builder),
        track_(track),
        stack_(stack),
        python_stack_(python_stack) {}

  void free(std::int64_t time, std::uint64_t key, std::uint64_t address) {
    const store::Origin origin = builder_.origin_on(track_);
    if (tree::MemoryBuilder* memory = events_.take_turn(key))
      return memory->free(time, address, origin);
    events_.add({.row = {.time = time, .address = address, .origin = origin},
                 .key = key,
                 .op = wire::MemoryOp::Free});
  }

  // Returns false, having done nothing, unless it is a plain allocation and its turn.
  bool allocate(std::int64_t time, std::uint64_t key, std::uint64_t address, std::uint64_t bytes,
                wire::MemoryDetails details) {
    tree::MemoryBuilder* memory =
        details.op == wire::MemoryOp::Allocate &&
                (details.flags & ~(wire::kWithStack | wire::kWithPythonStack)) <=
                    wire::kMobilityMask
            ? events_.take_turn(key)
            : nullptr;
    if (memory == nullptr) return false;
    memory->allocate({.time = time,
                      .address = address,
                      .bytes = bytes,
                      .origin = origin_of(details),
                      .padding = details.padding,
                      .flags = static_cast<std::uint8_t>(details.flags & wire::kMobilityMask)});
    return true;
  }

  // `text` is the thread's latest. Returns false if the record makes no sense.
  bool add(std::int64_t time, const wire::MemoryRecord& record, store::LabelId label,
           const std::string& text);

 private:
  store::Origin origin_of(wire::MemoryDetails details) {
    store::Origin origin = builder_.origin_on(track_);
    if ((details.flags & wire::kWithStack) != 0) {
      origin.site = stack_.site_under(origin.site);
    } else if ((details.flags & wire::kWithPythonStack) != 0) {
      origin.site = python_stack_.site_under(origin.site);
    }
    return origin;
  }
  bool add_to_listing(const MemoryCall& call);

  MemoryEvents& events_;
  tree::TraceBuilder& builder_;
  tree::TrackBuilder& track_;
  StackDecoder& stack_;
  StackDecoder& python_stack_;
  std::unique_ptr<MemoryListing> listing_;
  store::Origin unseen_;
};

}  // namespace prof::drain
