#include "collector/export/exporters.hpp"
#include "collector/export/memory_cut.hpp"
#include "collector/store/artifacts.hpp"
#include "collector/store/catalog.hpp"
#include "collector/store/new_trace.hpp"
#include "collector/store/store_writer.hpp"
#include "collector/trace/event_scan.hpp"

namespace prof::exporters {
namespace {

using store::NameId;

class Cut {
 public:
  Cut(const Trace& trace, const OutputFile& file, const Progress& progress)
      : trace_(trace),
        store_(file.temporary_path(), file.path(), store::WriteMode::Batch),
        presenter_(trace.view().reader()),
        meter_(progress, trace::expected_events(trace.view())) {}

  void write() {
    copy_catalog();
    copy_artifacts();
    for (const LaneKind kind : {LaneKind::Span, LaneKind::Instant, LaneKind::Counter})
      copy_events(kind);
    copy_memory_and_samples(
        trace_.view(), store_, [this](NameId name) { return renamed(name); }, meter_);
    store_.close(trace_.extent(), nullptr);
  }

 private:
  void copy_catalog() {
    for (const Process& process : trace_.processes()) store_.put(process);
    for (const Device& device : trace_.devices()) store_.put(device);
    for (const Track& track : trace_.tracks()) store_.put(track);
    for (const Loss& loss : trace_.losses()) store_.add(loss);
    const store::StoreReader& reader = trace_.view().reader();
    store_.note_launch_lag(reader.state().launch_lag_ns);
    for (const auto& [key, value] : store::read_properties(reader.database()))
      store_.put_property(key, value);
    for (const std::string& warning : store::read_warnings(reader.database()))
      store_.add_warning(warning);
    if (!reader.state().complete) store_.add_warning(kNotClosedWarning);
  }

  // All of them: a kernel is compiled long before the window in which it runs.
  void copy_artifacts() {
    for (const KernelGroupInfo& group : kernel_groups(trace_)) {
      const KernelGroupId id = store::put_group(store_, group);
      store::describe_group(store_, id, group);
      for (ArtifactInfo artifact : group.artifacts) {
        artifact.group = id;
        store::put_artifact(store_, artifact, read_artifact(trace_, artifact.id));
      }
    }
  }

  NameId renamed(NameId name) {
    return new_names_.get(name, [&] { return store_.names().intern(presenter_.name(name)); });
  }

  void copy_events(LaneKind kind) {
    LaneId source{};
    store::LaneWriter* copy = nullptr;
    for (trace::EventScan scan(trace_.view(), kind, {}); scan.next_slice();) {
      if (copy == nullptr || scan.lane().id != source) {
        if (copy != nullptr) store_.lanes().close(*copy);
        store::LaneInfo lane = scan.lane();
        source = lane.id;
        if (kind == LaneKind::Counter) lane.name = renamed(lane.name);
        copy = &store_.lanes().open(lane);
      }
      const trace::Slice& slice = scan.slice();
      for (std::size_t index = slice.first; index < slice.last; ++index) {
        store::Row row = slice.chunk->rows[index];
        if (row.start < copy->end_ns())
          trace_.view().reader().throw_corrupt("a lane goes back in time");
        row.name = renamed(row.name);
        if (copy->next_id() != slice.chunk->id_of(index))
          copy->continue_at(slice.chunk->id_of(index));
        copy->append(row, slice.chunk->args_of(index));
      }
      meter_.add(slice.rows().size());
    }
  }

  const Trace& trace_;
  store::StoreWriter store_;
  trace::Presenter presenter_;
  trace::ProgressMeter meter_;
  store::Memo<NameId, NameId> new_names_;
};

}  // namespace

void write_profdb(const Trace& trace, const OutputFile& file, const Progress& progress) {
  store::create_empty_trace(file);
  Cut(trace, file, progress).write();
}

}  // namespace prof::exporters
