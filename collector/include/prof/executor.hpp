// Where an executor's steps went, and what its operators cost. Link prof::collector.
//
// An executor puts each of its scopes in a class by its Kind: Executor, Operator, Compute,
// ShapeInference, DataTransform, GarbageCollection, Scheduling, DeviceAllocate, DeviceFree or
// TaskEnqueue. Time in a scope of another kind is that of the scopes around it.
#pragma once

#include <prof/trace.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace prof {

enum class TimeClass : std::uint8_t {
  Step,
  Outside,  // of the executor
  DataLoad,
  Executor,
  Operator,
  Compute,
  Launch,  // Compute, less the DeviceAllocate in it
  ShapeInference,
  DataTransform,
  GarbageCollection,
  Scheduling,
  DeviceAllocate,
  DeviceFree,
  TaskEnqueue,
  Overhead,  // the profiler's own
};
constexpr std::size_t kTimeClasses = static_cast<std::size_t>(TimeClass::Overhead) + 1;
// As in "shape_inference".
std::string_view to_string(TimeClass time_class);

struct ClassTime {
  TimeClass time_class{};
  std::int64_t count = 0;
  std::int64_t total_ns = 0;  // of all threads, and with what is inside
  // The instants that went to this class and no other. These add up to the steps' time exactly.
  // Step and Launch, which are sums of others, have none.
  std::optional<std::int64_t> normalized_ns;
};

// Of all of a process's steps. With no steps, all of its time counts as one.
struct StepAccount {
  ProcessId process{};
  bool has_steps = false;
  std::array<ClassTime, kTimeClasses> classes{};

  [[nodiscard]] const ClassTime& operator[](TimeClass time_class) const {
    return classes.at(static_cast<std::size_t>(time_class));
  }
  [[nodiscard]] std::int64_t total_ns() const { return (*this)[TimeClass::Step].total_ns; }
};

struct AccountOptions {
  // By name, for scopes that cannot be given a Kind, such as NVTX ranges. Step and Launch are no
  // choice, and Outside takes a name out of its class.
  std::map<std::string, TimeClass, std::less<>> classes{};
  Progress progress{};
};

// One for each process that has steps, or a scope in a class.
std::vector<StepAccount> account_steps(const Trace& trace, const AccountOptions& options = {});

// For Trace::window(). Throws if there is no such step.
TimeRange step_range(const Trace& trace, std::int64_t step, std::optional<ProcessId> process = {});

// Of the scopes with one operator id. An operator inside another counts in both.
struct OperatorCost {
  ProcessId process{};
  std::int64_t id = 0;
  std::string name{};
  std::int64_t calls = 0;
  std::int64_t host_ns = 0;
  std::int64_t device_ns = 0;
  std::string placement = "host";  // or the device that had its latest work

  // The two overlap, so the longer is what a scheduler should expect.
  [[nodiscard]] std::int64_t total_ns() const { return std::max(host_ns, device_ns); }
  [[nodiscard]] std::int64_t mean_ns() const {
    return total_ns() / std::max<std::int64_t>(calls, 1);
  }
};

struct RunCost {
  std::int64_t total_ns = 0;
  std::map<std::string, std::uint64_t> peak_bytes;  // by place: the most that any allocator held
  std::vector<OperatorCost> operators;              // by process and id

  // Of the places but the host.
  [[nodiscard]] std::uint64_t device_bytes() const;
  // Null if there is none. It is the first process's.
  [[nodiscard]] const OperatorCost* find(std::int64_t id) const;
};

// Of the whole trace, so give it a window of one step for the cost of one run.
RunCost run_cost(const Trace& trace, const Progress& progress = {});

// The text is valid until the next is read.
struct PipelineJob {
  SpanId span{};
  ProcessId process{};
  TrackId track{};
  std::string_view type;
  std::optional<std::int64_t> micro_batch;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};
// Track by track, each in order of start.
void for_each_job(const Trace& trace, const std::function<void(const PipelineJob&)>& visit);

// As prof::tuning_cache() last gave it.
struct TuningCache {
  ProcessId process{};
  std::string name;
  std::optional<std::int64_t> step;
  std::int64_t size = 0;
  std::int64_t hits = 0;
  std::int64_t misses = 0;

  [[nodiscard]] double hit_rate() const {
    return hits > 0 ? static_cast<double>(hits) /
                          (static_cast<double>(hits) + static_cast<double>(misses))
                    : 0;
  }
};
std::vector<TuningCache> tuning_caches(const Trace& trace);

// An operator's calls, by the type of their first floating-point input.
struct PrecisionRow {
  std::string name;
  std::int64_t fp16 = 0;
  std::int64_t bf16 = 0;
  std::int64_t fp32 = 0;
  std::int64_t other = 0;

  [[nodiscard]] std::int64_t calls() const { return fp16 + bf16 + fp32 + other; }
};
// The most called first. To count afresh from some time, give it a window.
std::vector<PrecisionRow> summarize_precisions(const Trace& trace, const Progress& progress = {});

}  // namespace prof
