// Why memory was high, grew or ran out. Link prof::collector. docs/memory.md explains each method.
//
// Each looks only at the trace's window, and "the end" is the end of that.
#pragma once

#include <prof/memory_types.h>
#include <prof/trace.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace prof {

// Those with this name or place. Throws if there is none.
std::vector<AllocatorInfo> select_allocators(const Trace& trace, std::string_view name_or_place);

struct MemoryUsage {
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::uint64_t peak_allocated_bytes = 0;
  std::uint64_t peak_reserved_bytes = 0;
  std::int64_t peak_ns = 0;
  // At the end.
  std::uint64_t allocated_bytes = 0;
  std::uint64_t reserved_bytes = 0;
  std::uint64_t requested_bytes = 0;  // of the allocated ones, before rounding
  std::uint64_t free_bytes = 0;
  std::uint64_t largest_free_bytes = 0;
  double fragmentation = 0;
  std::vector<prof_pool_report> pools;
  // Only where under half of the peak is left at the end, which then says little.
  std::vector<prof_pool_report> pools_at_peak;
};
MemoryUsage memory_usage(const Trace& trace, AllocatorId allocator);

// The highest figures in one stretch of time.
struct MemoryLevel {
  std::int64_t start_ns = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t reserved_bytes = 0;
};
// In `count` stretches of the same length. A peak may show up to `slack_ns` from where it was,
// which spares most of the reading in a long log.
std::vector<MemoryLevel> memory_timeline(const Trace& trace, AllocatorId allocator,
                                         std::size_t count, std::int64_t slack_ns = 0);

// The values of Site::owner() that held most at any of a few instants, the largest first.
std::vector<std::string> memory_owners(const Trace& trace, AllocatorId allocator, std::size_t most);

// Who held the allocated bytes when they were highest, in one stretch of time.
struct OwnedLevel {
  std::int64_t start_ns = 0;
  std::vector<std::uint64_t> bytes{};  // for each owner, and then for all the others
};
// In `count` stretches of the same length, or in fewer where the log is long.
std::vector<OwnedLevel> memory_by_owner(const Trace& trace, AllocatorId allocator,
                                        const std::vector<std::string>& owners, std::size_t count,
                                        const Progress& progress = {});

// What the driver said was in use on a device, and what accounts for it.
struct DeviceLedger {
  Device device;
  std::int64_t time_ns = 0;  // when the driver's figure was highest
  std::uint64_t driver_bytes = 0;
  std::uint64_t live_bytes = 0;     // the blocks of the process's allocators
  std::uint64_t cached_bytes = 0;   // free in their segments
  std::uint64_t outside_bytes = 0;  // allocated from the driver, past the allocators
  std::int64_t unexplained_bytes = 0;
};
std::vector<DeviceLedger> device_ledgers(const Trace& trace);

// The live blocks of one site.
struct SiteUse {
  Site site;
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;
};

struct MemoryPeak {
  std::int64_t sequence = 0;
  std::int64_t time_ns = 0;
  SpanId span{};  // that was open when it was reached
  Site reached_in;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t reserved_bytes = 0;
  std::vector<SiteUse> sites;  // largest first
};
// Reading stacks is most of the work. Past the `named` largest sites, the `site` may be left empty.
MemoryPeak memory_peak(const Trace& trace, AllocatorId allocator, std::size_t named = SIZE_MAX);

enum class Holding : std::uint8_t {
  Growing,  // it keeps growing, even if it was freed at the very end
  Unfreed,  // it was never freed
  Steady,   // it was held from the first steps on, as weights are
  InUse,    // it is of the step in which the run was cut short
};
std::string_view to_string(Holding holding);

struct Leak : SiteUse {
  Holding holding{};
  bool is_freed_at_end = false;  // then `bytes` and `count` are those of the last step
  std::optional<double> bytes_per_step;
  double bytes_per_second = 0;
};

struct MemoryLeaks {
  std::int64_t steps = 0;
  bool tells_steady_state = false;  // there were steps enough
  std::vector<Leak> sites;          // largest first
};
// `named` is as for memory_peak(), for each holding.
MemoryLeaks memory_leaks(const Trace& trace, AllocatorId allocator, std::size_t named = SIZE_MAX);

// A used block, or a run of free bytes.
struct TracedBlock {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  bool is_free = false;
  std::string pool;
  std::uint64_t stream = 0;
  // Of a used one.
  std::uint64_t requested_bytes = 0;
  std::int64_t alloc_ns = 0;
  SpanId span{};
  std::size_t site = 0;  // an index into the report's `sites`
  std::string tag;
  prof_mobility mobility{};
  bool is_blamed = false;  // for want of capacity: of the fewest sites that would have made room
};

struct TracedSegment {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::string pool;
  std::uint64_t stream = 0;
  std::uint64_t used_bytes = 0;
  std::uint64_t largest_free_bytes = 0;
  std::vector<float> cells;  // the share that is used, of each `cell_bytes` in turn
};

struct MemoryFailure;

struct BlockOptions {
  std::optional<std::int64_t> sequence{};  // after this many events, and not at the end
  prof_block_filter filter = PROF_BLOCKS_ALL;
  std::string pool{};
  bool largest_first = false;  // or else in order of address
  std::size_t top = SIZE_MAX;
  const MemoryFailure* failure =
      nullptr;  // at `sequence`. Its blocks are marked, and with `largest_first` come first
  bool has_whole_stacks = true;  // or else only Site::own_frame(), which takes far less room
  std::size_t cells = 1024;      // about how many the map is to have in all
};

struct MemoryBlocks {
  std::int64_t sequence = 0;
  std::int64_t time_ns = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t free_bytes = 0;
  std::uint64_t largest_free_bytes = 0;
  std::size_t matches = 0;  // before `top`
  std::vector<TracedBlock> blocks;
  std::vector<Site> sites;
  std::uint64_t cell_bytes = 0;
  std::vector<TracedSegment> segments;  // those with a match
};
MemoryBlocks memory_blocks(const Trace& trace, AllocatorId allocator,
                           const BlockOptions& options = {});

// One block from its allocation to its free.
struct BlockLife {
  TracedBlock block;  // without its segment's pool and stream
  Site site;
  std::optional<std::int64_t> free_ns;
  SpanId freed_in{};
};
// Of the block that holds `address` after `sequence` events, if one does. It reads on to the free.
std::optional<BlockLife> memory_block(const Trace& trace, AllocatorId allocator,
                                      std::int64_t sequence, std::uint64_t address,
                                      const Progress& progress = {});

enum class Verdict : std::uint8_t { Fragmentation, Leak, Capacity };
std::string_view to_string(Verdict verdict);

struct Blamed : SiteUse {
  std::optional<double> bytes_per_step;  // of a leak
  std::vector<std::uint64_t> addresses;  // of the blocks, for fragmentation
  std::int64_t after_ns = -1;            // a leak's blocks are those made later than this
};

struct Remedy {
  std::string name;  // docs/memory.md lists them
  std::uint64_t gained_bytes = 0;
  bool fits = false;       // the request would have fitted
  bool in_effect = false;  // the owner had just done it, or the program has it already
  std::string advice;      // empty unless it fits and is not in effect
};

struct MemoryFailure {
  std::int64_t sequence = 0;
  std::int64_t time_ns = 0;
  SpanId span{};
  Site site;
  std::uint64_t requested_bytes = 0;
  std::string pool;
  std::uint64_t stream = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t reserved_bytes = 0;
  std::uint64_t free_bytes = 0;
  std::uint64_t largest_free_bytes = 0;
  std::uint64_t largest_usable_bytes = 0;  // in the request's pool and stream
  Verdict verdict{};
  std::string explanation;
  std::vector<Blamed> blamed;  // largest first
  std::vector<Remedy> remedies;
  std::vector<MemoryIncident> attempts;  // what the owner did for this request
};

struct MemoryFailures {
  std::int64_t count = 0;
  std::vector<MemoryFailure> failures;  // in order of time
};
// Of more than `most`, it explains the first and the latest.
MemoryFailures memory_failures(const Trace& trace, AllocatorId allocator, std::size_t most = 100,
                               const Progress& progress = {});

enum class Policy : std::uint8_t {
  BestFit,
  SizeClasses,
  SplitLimit,
  Expandable,
  Torch,
  TorchExpandable
};
inline constexpr std::array kPolicies{Policy::BestFit,    Policy::SizeClasses,
                                      Policy::SplitLimit, Policy::Expandable,
                                      Policy::Torch,      Policy::TorchExpandable};
std::string_view to_string(Policy policy);

// What is left out follows from the trace.
struct WhatIfOptions {
  // By default PyTorch's two for its own allocators of devices, and the first four for any other.
  std::vector<Policy> policies{};
  std::optional<std::uint64_t> capacity_bytes{};  // 0 is no limit
  std::optional<std::uint64_t> segment_bytes{};
  std::optional<std::uint64_t> split_limit_bytes{};
  Progress progress{};
};

struct Outcome {
  std::uint64_t peak_reserved_bytes = 0;
  std::int64_t failures = 0;
  std::optional<std::int64_t> first_failure_ns;
  std::uint64_t first_failure_bytes = 0;
  // Of a policy: some blocks have no recorded request, so it packs them afresh, with no gaps.
  bool repacks_blocks = false;
  // Where a policy is the recorded allocator's own, how well the model follows it: the requests
  // replayed, and how many of them got their recorded address.
  std::int64_t compared_blocks = 0;
  std::int64_t blocks_as_recorded = 0;
};

struct WhatIf {
  struct Pool {
    std::string name;
    std::uint64_t segment_bytes = 0;  // its segments are multiples of this
  };
  std::uint64_t capacity_bytes = 0;
  std::uint64_t alignment_bytes = 0;
  std::vector<Pool> pools;  // none if all the policies are PyTorch's, which have their own sizes
  std::uint64_t lower_bound_bytes = 0;  // the peak of the live bytes, with any request that failed
  bool repacks_blocks = false;          // some policy does
  Outcome recorded;
  std::vector<std::pair<Policy, Outcome>> policies;
};
WhatIf memory_what_if(const Trace& trace, AllocatorId allocator, const WhatIfOptions& options = {});

}  // namespace prof
