#pragma once

#include <prof/memory.h>

#include "memstats/torch/capacity.hpp"
#include "memstats/torch/segment_map.hpp"
#include "memstats/torch/sparse_addresses.hpp"
#include "tracer/torch/shim/cuda_host.h"

namespace prof::memstats::torch {

// Turns the entries of one device's caching allocator into calls of the hooks. One thread at a time
// may use it, and it throws nothing but std::bad_alloc.
class DeviceMirror {
 public:
  using SendStack = void (*)();

  DeviceMirror(std::uint32_t device, const Settings& settings, SendStack send_stack);
  DeviceMirror(const DeviceMirror&) = delete;
  DeviceMirror& operator=(const DeviceMirror&) = delete;

  // What was there before the first entry. A recording hears of it all in announce().
  void adopt(const prof_torch_cuda_segment& listed);
  void announce();

  void apply(const prof_torch_cuda_entry& entry);

 private:
  struct Segment {
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
    Pool pool{};

    [[nodiscard]] std::uint64_t end() const { return address + bytes; }
  };

  enum class Cause : std::uint8_t { Listing, Reserve, Release };

  void allocate(const prof_torch_cuda_entry& entry);
  std::uint64_t cut_large_block(const prof_torch_cuda_entry& entry, std::uint64_t bytes);
  void add(const Segment& segment);
  void reserve(const prof_torch_cuda_entry& entry, bool is_expandable);
  void release(const prof_torch_cuda_entry& entry);
  void fail(const prof_torch_cuda_entry& entry);
  void report(const Segment& segment);
  void record_settings();

  std::string place_;
  Settings settings_;
  SendStack send_stack_;
  prof_allocator* allocator_;
  SegmentMap<Segment> segments_{[this](const Segment& segment) { report(segment); }};
  // Where a free run can end, in the segments that are not always split.
  SparseAddresses block_starts_;
  SparseAddresses segment_ends_;
  Capacity capacity_;
  Cause cause_ = Cause::Listing;  // of the changes that report() is told of
  // Most frees are complete with the next entry, so only that tells whether this one has to wait.
  std::uint64_t requested_free_ = 0;
  std::uint32_t settings_epoch_ = 0;
};

}  // namespace prof::memstats::torch
