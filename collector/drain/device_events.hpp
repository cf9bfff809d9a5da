#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "collector/drain/device_source.hpp"
#include "collector/drain/launch_table.hpp"
#include "collector/drain/recorded_times.hpp"
#include "collector/drain/trace_clock.hpp"
#include "collector/store/cache.hpp"
#include "tracer/wire/records.hpp"

namespace prof::drain {

// Joins a process's device records to their launches. Records come late, out of order and from
// any thread, so they wait here until every thread has been read up to when they were sent.
class DeviceEvents {
 public:
  using Fields = std::span<const std::uint64_t>;

  // With `is_late`, the devices may have been traced before the trace began.
  DeviceEvents(tree::TraceBuilder& builder, ProcessId process, const TraceClock& clock,
               LaunchTable& launches, const RecordedTimes& recorded, bool is_late);

  // Null if it makes no sense.
  std::shared_ptr<Work> define_work(std::uint64_t source, const prof_work& fields,
                                    const std::string& name);
  void add_launch(std::uint64_t number, std::uint64_t correlation,
                  const LaunchTable::Launch& launch);
  // `fields` are those of the record, after the work.
  void add_activity(const std::shared_ptr<Work>& work, std::int64_t time, Fields fields);
  void add_captured_node(std::int64_t time, std::uint64_t source, std::uint64_t node,
                         std::optional<store::NameId> scope);
  // The other types. Returns false if it makes no sense.
  bool add_record(wire::Type type, std::int64_t time, Fields fields, const std::string& text);

  // Every record before `horizon` has been read.
  void apply_before(std::int64_t horizon);
  void close();

 private:
  struct Details {
    std::uint64_t queued_ns, submitted_ns, completed_ns, bytes, handle, graph_node;
  };
  struct Activity {
    std::shared_ptr<Work> work;
    std::unique_ptr<Details> details;
    std::int64_t sent_at;
    std::uint64_t correlation;
    std::uint64_t start_ns;
    std::uint64_t end_ns;
  };
  // A record that changes how later activities are read.
  struct Change {
    std::int64_t time;
    wire::Type type;
    std::array<std::uint64_t, 4> fields;
    std::optional<store::NameId> scope{};
  };

  struct Description {
    std::uint64_t source;
    std::uint32_t ordinal;
    prof_device_info info;
  };

  DeviceSource& source(std::uint64_t number);
  void apply(std::int64_t until);
  void apply(const Change& change);
  void store(const Activity& activity, std::int64_t now);
  void add_details(const Activity& activity, const store::Row& row);

  tree::TraceBuilder& builder_;
  ProcessId process_;
  const TraceClock& clock_;
  LaunchTable& launches_;
  const RecordedTimes& recorded_;
  bool is_late_;
  std::array<std::unique_ptr<DeviceSource>, wire::kMaxSources> sources_;
  std::vector<Activity> activities_;
  std::vector<Change> changes_;
  std::vector<Description> descriptions_;
  store::Memo<std::pair<std::uint64_t, std::uint64_t>, store::NameId> kernel_names_;  // by hash
  store::Memo<store::NameId, std::shared_ptr<const std::string>> scope_names_;
  std::string args_;
};

}  // namespace prof::drain
