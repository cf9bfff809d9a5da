// Where the time went, by name and by call path. Link prof::collector.
#pragma once

#include <prof/trace.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace prof {

struct SummaryRow {
  std::string name;
  Kind kind{};
  std::int64_t calls = 0;
  std::int64_t unfinished = 0;  // of the calls
  std::int64_t total_ns = 0;    // a recursive name counts once
  std::int64_t self_ns = 0;
  std::int64_t min_ns = 0;
  std::int64_t max_ns = 0;
  std::int64_t mean_ns = 0;
  std::int64_t p50_ns = 0;  // within 1%
  std::int64_t p99_ns = 0;
  std::int64_t device_ns = 0;  // of the device work in it or under it
  std::int64_t first_ns = 0;   // when it first began
  double share = 0;            // total_ns over the trace's duration; threads can take it past 1
};

// Name and First sort upwards, and the rest largest first.
enum class SortKey : std::uint8_t {
  Total,
  Self,
  Calls,
  Min,
  Max,
  Mean,
  P50,
  P99,
  Device,
  Name,
  First
};

struct SummaryOptions {
  SortKey sort = SortKey::Total;
  std::size_t top = SIZE_MAX;
  std::optional<Kind> kind{};  // only names of this kind
  Progress progress{};
};

struct Summary {
  std::vector<SummaryRow> rows;
  std::size_t names = 0;  // before `top`
};

// A whole trace has its totals stored. A window is added up from its spans.
Summary summarize(const Trace& trace, const SummaryOptions& options = {});

// From min_ns to max_ns, both included.
struct DurationBin {
  std::int64_t min_ns = 0;
  std::int64_t max_ns = 0;
  std::int64_t calls = 0;
};

// The durations of one name, in `most` bins at most. They widen as the durations grow.
std::vector<DurationBin> summarize_durations(const Trace& trace, const std::string& name, Kind kind,
                                             std::size_t most, const Progress& progress = {});

struct TreeNode {
  std::optional<std::size_t> parent;  // an index into CallTree::nodes
  std::uint32_t depth = 0;
  std::string name;
  Kind kind{};
  std::int64_t calls = 0;
  std::int64_t unfinished = 0;
  std::int64_t total_ns = 0;
  std::int64_t self_ns = 0;
  std::int64_t device_ns = 0;
  // In it or under it, whether freed or not.
  std::uint64_t allocations = 0;
  std::uint64_t allocated_bytes = 0;
  double share = 0;
};

struct TreeOptions {
  std::uint32_t max_depth = UINT32_MAX;  // levels to keep
  std::size_t top = SIZE_MAX;            // nodes to keep: the largest, with their ancestors
  // The roots are then the names by their self time, and a node's children are its callers. Each
  // has the calls and the time of its root that came by that way, and no device time or memory.
  bool bottom_up = false;
  Progress progress{};
};

struct CallTree {
  std::vector<TreeNode> nodes;  // each followed by its subtree, the largest child first
  std::size_t paths = 0;        // before `max_depth` and `top`
  // Spans on the paths after the first two million, which count only in their ancestors.
  std::int64_t omitted_spans = 0;
};

// The node trees of all tracks, merged by path. Device work is under its launch.
CallTree call_tree(const Trace& trace, const TreeOptions& options = {});

// Copies or fills of one sort.
struct TransferRow {
  Kind kind{};
  std::string direction;  // as in "HtoD"; empty for a fill
  std::string source;     // the kinds of memory
  std::string target;
  std::int64_t calls = 0;
  std::int64_t bytes = 0;
  std::int64_t total_ns = 0;

  [[nodiscard]] double bytes_per_second() const {
    return total_ns > 0 ? static_cast<double>(bytes) * 1e9 / static_cast<double>(total_ns) : 0;
  }
};

// The longest first.
std::vector<TransferRow> summarize_transfers(const Trace& trace, const Progress& progress = {});

// Time in which streams overlap counts once.
struct DeviceRow {
  Device device;
  std::int64_t kernels = 0;
  std::int64_t transfers = 0;
  std::int64_t window_ns = 0;  // from its first work to its last
  std::int64_t busy_ns = 0;
  std::int64_t kernel_ns = 0;
  std::int64_t transfer_ns = 0;
  double utilization = 0;  // busy_ns over window_ns
  double share = 0;        // busy_ns over the trace's duration
};

std::vector<DeviceRow> summarize_devices(const Trace& trace, const Progress& progress = {});

}  // namespace prof
