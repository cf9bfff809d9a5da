#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <map>
#include <optional>
#include <string>

#include "collector/drain/device_clock.hpp"
#include "collector/drain/driver_memory.hpp"
#include "collector/drain/work.hpp"
#include "collector/tree/trace_builder.hpp"

namespace prof::drain {

// What one plug-in of one process has said about its devices, their clocks and its graphs.
class DeviceSource {
 public:
  DeviceSource(tree::TraceBuilder& builder, ProcessId process, std::uint32_t launch_space)
      : builder_(builder),
        process_(process),
        launch_space_(launch_space),
        memory_(builder, process) {}

  [[nodiscard]] std::uint32_t launch_space() const { return launch_space_; }
  void set_type(std::string_view type);
  // It enters the trace when it is first asked for.
  Device& device(std::uint32_t ordinal);
  void describe(std::uint32_t ordinal, const prof_device_info& info);
  void report_usage(std::uint32_t ordinal, std::int64_t time, std::int64_t used_bytes,
                    std::int64_t busy_percent);

  void add_clock_pair(std::uint32_t ordinal, std::uint64_t device_ns, std::uint64_t monotonic_ns);
  [[nodiscard]] const DeviceClock& clock_of(const prof_work& work) const;

  void set_capturing_scope(std::uint64_t node, std::optional<store::NameId> scope);
  [[nodiscard]] std::optional<store::NameId> capturing_scope(std::uint64_t node) const;

  // Kernels, copies and fills go on their stream; all else on one more track for each device.
  tree::StreamBuilder& track_for(const prof_work& work);
  // An allocation or a free.
  void add_memory(const prof_work& work, const store::MemoryRow& row);
  void close();

 private:
  void close_tracks();

  tree::TraceBuilder& builder_;
  ProcessId process_;
  std::uint32_t launch_space_;
  DriverMemory memory_;
  std::string type_ = "device";
  std::map<std::uint32_t, Device> devices_;
  std::map<std::uint32_t, DeviceClock> clocks_;
  DeviceClock host_clock_;
  // The latest nodes, and those before them. A node's end cannot be told from late records.
  std::array<absl::flat_hash_map<std::uint64_t, store::NameId>, 2> scopes_by_node_;
  absl::flat_hash_map<std::pair<std::uint32_t, std::int64_t>, tree::StreamBuilder*> tracks_;
};

}  // namespace prof::drain
