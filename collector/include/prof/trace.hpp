// Reads a trace a piece at a time. Link prof::collector.
#pragma once

#include <prof/error.hpp>
#include <prof/memory_model.hpp>
#include <prof/model.hpp>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace prof {

namespace trace {
class View;
}

// Which events to read. Each field is answered from an index.
struct Filter {
  TimeRange range{};  // what overlaps it, whole
  std::optional<ProcessId> process{};
  std::optional<TrackId> track{};
  std::optional<std::string> name{};
  std::optional<SpanId> id{};      // spans only
  std::optional<SpanId> parent{};  // of a span, or of a memory event
  std::optional<std::uint32_t> depth{};
};

// A Trace and its copies share one connection, so they belong to one thread at a time.
class Trace {
 public:
  // Opens a .profdb, or imports anything else that prof reads, gzipped or not. One that is being
  // recorded is read as of its last commit.
  static Trace open(const std::filesystem::path& path, const Progress& progress = {});

  // The same, as `count` traces with a connection each, for as many threads. All see one commit.
  static std::vector<Trace> open_for_threads(const std::filesystem::path& path, std::size_t count,
                                             const Progress& progress = {});

  // The same trace with only what overlaps `range`, and spans clipped to it.
  [[nodiscard]] Trace window(TimeRange range) const;

  [[nodiscard]] const std::filesystem::path& path() const;
  [[nodiscard]] TimeRange extent() const;
  [[nodiscard]] TraceInfo info() const;
  [[nodiscard]] std::vector<Process> processes() const;
  [[nodiscard]] std::vector<Device> devices() const;
  [[nodiscard]] std::vector<Track> tracks() const;
  [[nodiscard]] std::vector<Loss> losses() const;

  // These go lane by lane, each in order of time.
  void for_each_span(const Filter& filter, const std::function<void(const Span&)>& visit) const;
  void for_each_instant(const Filter& filter,
                        const std::function<void(const Instant&)>& visit) const;
  void for_each_counter_sample(const Filter& filter,
                               const std::function<void(const CounterSample&)>& visit) const;

  [[nodiscard]] const std::vector<AllocatorInfo>& allocators() const;
  // Allocator by allocator, each in order. The filter's `name` is an allocator's. Of its other
  // fields, `range`, `process` and `parent` count.
  void for_each_memory_event(const Filter& filter,
                             const std::function<void(const MemoryEvent&)>& visit) const;
  void for_each_memory_incident(AllocatorId allocator,
                                const std::function<void(const MemoryIncident&)>& visit) const;

  // A track's spans in order of start, each parent before its children.
  void walk(TrackId track, const std::function<void(const Span&)>& visit) const;

  // In order of depth. TrackId{} gives the counters that prof samples.
  [[nodiscard]] std::vector<Lane> lanes(TrackId track) const;

  // What a lane shows of `range` at `resolution_ns` to a pixel, at a cost that follows the pixels
  // and not the events. The resolution is rounded down to a power of two. Events that start within
  // one such step share a cell, and a longer span has its own. Cells are not clipped. A counter's
  // begin with the sample before the range, which still holds at its start.
  [[nodiscard]] Zoom zoom(LaneId lane, TimeRange range, std::int64_t resolution_ns) const;

  // Reads the whole file, and throws if any part of it is damaged.
  void check(const Progress& progress = {}) const;

  // For the collector's own analyses.
  [[nodiscard]] const trace::View& view() const { return *view_; }

 private:
  explicit Trace(std::shared_ptr<const trace::View> view) : view_(std::move(view)) {}

  std::shared_ptr<const trace::View> view_;
};

}  // namespace prof
