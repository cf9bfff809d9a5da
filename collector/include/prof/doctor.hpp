// Where the time went, and what to do about it. Link prof::collector. docs/doctor.md explains each
// method.
#pragma once

#include <prof/trace.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace prof {

// Spans of one name that some time is charged to, with the costliest as an example.
struct Culprit {
  std::string name;
  std::int64_t time_ns = 0;
  std::int64_t count = 0;
  SpanId span{};  // none for time outside any span
  TimeRange range{};
};

enum class IdleCause : std::uint8_t {
  Host,    // the next work had not been launched
  Data,    // the same, while the host loaded or staged its input
  Stream,  // it had been launched, and waited for another stream or device
  Queue,   // it was next on its stream
  Unknown  // its launch is not in the trace
};
inline constexpr std::array kIdleCauses{IdleCause::Host, IdleCause::Data, IdleCause::Stream,
                                        IdleCause::Queue, IdleCause::Unknown};
std::string_view to_string(IdleCause cause);

// The four parts add up to the window, and the causes to `idle_ns`.
struct TimeSplit {
  std::int64_t window_ns = 0;
  std::int64_t compute_ns = 0;
  std::int64_t exposed_communication_ns = 0;
  std::int64_t exposed_transfer_ns = 0;
  std::int64_t idle_ns = 0;
  std::array<std::int64_t, kIdleCauses.size()> idle_by_cause{};

  [[nodiscard]] std::int64_t idle_for(IdleCause cause) const {
    return idle_by_cause[static_cast<std::size_t>(cause)];
  }
};

// Its window is what the step has of the device's.
struct StepTime : TimeSplit {
  std::int64_t number = 0;
  SpanId span{};
  TimeRange range{};
};

// Its window is from its first work to its last.
struct DeviceTime : TimeSplit {
  Device device;
  std::optional<std::int64_t> rank;
  std::int64_t start_ns = 0;
  std::int64_t communication_ns = 0;  // exposed or not
  std::int64_t transfer_ns = 0;
  std::vector<Culprit> idle_scopes;  // for the causes Host and Data, largest first
  std::vector<StepTime> steps;
  std::int64_t step_count = 0;  // before DoctorOptions::steps
};

enum class PathPart : std::uint8_t { Host, Untraced, Compute, Communication, Transfer, Gap };
inline constexpr std::array kPathParts{PathPart::Host,     PathPart::Untraced,
                                       PathPart::Compute,  PathPart::Communication,
                                       PathPart::Transfer, PathPart::Gap};
std::string_view to_string(PathPart part);

// The chain of host and device work that decided when a process finished its steps, or finished.
struct CriticalPath {
  ProcessId process{};
  std::optional<std::int64_t> rank;
  TimeRange range{};
  std::array<std::int64_t, kPathParts.size()> by_part{};  // they add up to the range
  std::vector<Culprit> owners;                            // largest first

  [[nodiscard]] std::int64_t duration_ns() const { return range.end_ns - range.start_ns; }
  [[nodiscard]] std::int64_t time_in(PathPart part) const {
    return by_part[static_cast<std::size_t>(part)];
  }
};

// Of the collectives that a rank shares with others.
struct RankWaits {
  ProcessId process{};
  std::int64_t rank = 0;
  std::int64_t collectives = 0;
  std::int64_t last_arrivals = 0;
  std::int64_t waited_ns = 0;  // for the last to arrive
  std::int64_t caused_ns = 0;  // that the others waited for it
};

struct Finding {
  std::string id;  // docs/doctor.md lists them
  std::string title;
  std::int64_t cost_ns = 0;
  double share = 0;  // of the device's or the process's time, after step 0
  std::string evidence;
  std::string advice;
  ProcessId process{};  // where it costs most
  std::optional<std::int64_t> rank;
  std::string device;  // as in "cuda:0"; empty for the host
  std::vector<Culprit> culprits;
};

struct DoctorOptions {
  std::size_t top = 10;        // owners of the path, and scopes of each device
  std::size_t steps = 10'000;  // to list for each device; all of them count
  bool launched_only = false;  // leave device work with no launch out of the devices' time
  Progress progress{};
};

struct Diagnosis {
  std::vector<Finding> findings;  // costliest first
  std::vector<DeviceTime> devices;
  std::optional<CriticalPath> critical_path;  // of the straggler, or else of the main process
  std::vector<RankWaits> ranks;
};

Diagnosis diagnose(const Trace& trace, const DoctorOptions& options = {});

}  // namespace prof
