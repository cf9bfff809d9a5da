#include "collector/import/exported_tables.hpp"

#include <absl/container/flat_hash_set.h>

#include <cmath>

#include "collector/import/exported/artifacts.hpp"
#include "collector/import/exported/memory.hpp"
#include "collector/import/exported/values.hpp"
#include "collector/store/trace_file.hpp"

namespace prof::import {
namespace {

using store::Row;

std::string_view args_in(TableRows& row) {
  const std::string_view object = object_in(row, "args");
  const std::string_view members = object.substr(1, object.size() - 2);
  return members.contains('"') ? members : std::string_view();
}

class ExportReader {
 public:
  ExportReader(const Source& source, tree::TraceBuilder& builder)
      : builder_(builder), database_(store::open_database(source.name, source.path)) {}

  void read() {
    read_description();
    read_processes();
    read_tracks();
    read_spans();
    read_moments();
    read_exported_memory(database_, ids_, builder_);
    read_exported_artifacts(database_, ids_, builder_);
  }

 private:
  void read_description() {
    TableRows trace(database_, "prof_trace");
    if (!trace.next()) throw Error("its table prof_trace is empty");
    if (trace.required("version") > kExportVersion)
      throw Error("it is an export of a newer version; upgrade prof to open it");
    const std::int64_t start = time_in(trace, "start_ns");
    builder_.set_extent({start, std::max(start, time_in(trace, "end_ns"))});
    for (TableRows row(database_, "prof_property"); row.next();)
      builder_.set_property(row.text("key"), row.text("value"));
    for (TableRows row(database_, "prof_warning"); row.next();) builder_.warn(row.text("text"));
  }

  void read_processes() {
    for (TableRows row(database_, "process"); row.next();) {
      ids_.processes.add(
          row, &builder_.add_process({.pid = row.number("pid"),
                                      .name = row.text("name"),
                                      .command = row.text("command"),
                                      .host = row.text("host"),
                                      .rank = row.find("rank"),
                                      .start_ns = time_in(row, "began_ns"),
                                      .end_ns = time_in(row, "ended_ns"),
                                      .running = row.number<bool>("running"),
                                      .exit_code = row.find("exit_code"),
                                      .signal = row.find("signal"),
                                      .cpu_ns = row.number("cpu_ns"),
                                      .peak_resident_bytes = row.number("peak_resident_bytes"),
                                      .read_bytes = row.number("read_bytes"),
                                      .written_bytes = row.number("written_bytes")}));
    }
    for (TableRows row(database_, "process"); row.next();) {
      if (const Process* parent = ids_.processes.find(row.find("parent_process")))
        ids_.processes.required(row, "id")->parent = parent->id;
    }
    for (TableRows row(database_, "loss"); row.next();) {
      const Process* process = ids_.processes.find(row.find("process"));
      builder_.restate({.process = process != nullptr ? process->id : ProcessId{},
                        .cause = row.text("cause"),
                        .count = row.number("count"),
                        .time_ns = row.number("time_ns")});
    }
  }

  void read_tracks() {
    IdMap<DeviceId> devices;
    for (TableRows row(database_, "device"); row.next();) {
      Device device{.process = ids_.processes.required(row, "process")->id,
                    .type = row.text("type"),
                    .ordinal = row.number("ordinal"),
                    .name = row.text("name"),
                    .properties = std::string(object_in(row, "properties"))};
      builder_.put_device(device);
      devices.add(row, device.id);
    }
    for (TableRows row(database_, "track"); row.next();) {
      const TrackKind kind = track_kind_in(row);
      tree::StreamBuilder& track =
          builder_.add_stream({.process = ids_.processes.required(row, "process")->id,
                               .kind = kind,
                               .name = row.text("name"),
                               .tid = row.find("tid"),
                               .device = devices.find(row.find("device_id"))});
      ids_.tracks.add(row, &track);
      if (kind == TrackKind::Stream) streams_.insert(track.track());
    }
  }

  // In this order each parent comes before its children.
  void read_spans() {
    for (TableRows row(database_, "span",
                       "ORDER BY track IN (SELECT id FROM track WHERE kind = 'stream'), track, "
                       "depth, start_ns, duration_ns, id",
                       "id IN (SELECT parent FROM span WHERE depth = 0) AS is_launch");
         row.next();) {
      read_span(row);
    }
  }

  void read_span(TableRows& row) {
    tree::StreamBuilder& track = *ids_.tracks.required(row, "track");
    const bool is_on_stream = streams_.contains(track.track());
    const std::int64_t depth = row.required("depth");
    if (depth < 0 || depth >= tree::TrackBuilder::kMaxDepth) row.refuse("has an impossible depth");
    const std::optional<SpanMap::Entry> parent = ids_.spans.find(row.find("parent"));
    if (parent && (parent->track == track.track() ? parent->depth >= depth : !is_on_stream))
      row.refuse("cannot be a child of its parent");

    const std::int64_t start = time_in(row, "start_ns");
    const std::int64_t duration = time_in(row, "duration_ns");
    if (start + duration >= store::kMaxTimeNs) row.refuse("has an impossible duration_ns");
    const Kind kind = kind_in(row);
    const std::string_view name = row.bytes("name");
    Row span{.start = start,
             .end = start + duration,
             .value = duration - std::clamp(row.required("self_ns"), std::int64_t{0}, duration),
             .name = builder_.intern(name, kind)};
    span.bits =
        (row.required("finished") == 0 ? Row::kUnfinished : 0) |
        (is_on_stream && kind >= Kind::Kernel && kind <= Kind::Memset ? Row::kOnDevice : 0) |
        (row.number<bool>("is_launch") ? Row::kLaunch : 0) |
        (kind == Kind::Overhead && name == tree::kStallName ? Row::kStall : 0) |
        (parent && depth > 0 && has_name(*parent, span.name) ? Row::kRecursive : 0);
    const auto level = static_cast<std::uint32_t>(depth);
    ids_.spans.add(row, {.span = track.restate(span, level, launch_of(parent), args_in(row)),
                         .name = span.name,
                         .track = track.track(),
                         .depth = level,
                         .parent = parent ? row.find("parent") : std::nullopt});
  }

  // Whether the span or one of its ancestors does.
  bool has_name(const SpanMap::Entry& span, store::NameId name) {
    const auto search = [&] {
      std::optional<SpanMap::Entry> ancestor = span;
      while (ancestor && ancestor->name != name) ancestor = ids_.spans.find(ancestor->parent);
      return ancestor.has_value();
    };
    return span.span.path != store::PathId::Omitted
               ? recursions_.get({span.span.path, name}, search)
               : search();
  }

  static tree::StreamBuilder::Launch launch_of(const std::optional<SpanMap::Entry>& entry) {
    return entry ? std::optional(entry->span) : std::nullopt;
  }

  void read_moments() {
    for (TableRows row(database_, "instant", "ORDER BY time_ns"); row.next();) {
      const std::int64_t time = time_in(row, "time_ns");
      ids_.tracks.required(row, "track")
          ->add_instant({.start = time, .end = time, .name = builder_.intern(row.bytes("name"))},
                        launch_of(ids_.spans.find(row.find("span"))), args_in(row));
    }
    for (TableRows row(database_, "counter", "ORDER BY time_ns"); row.next();) {
      builder_.sample(ids_.processes.required(row, "process")->id,
                      builder_.intern(row.bytes("name")), time_in(row, "time_ns"),
                      row.real("value").value_or(NAN));
    }
  }

  tree::TraceBuilder& builder_;
  sqlite::Database database_;
  ExportedIds ids_;
  absl::flat_hash_set<TrackId> streams_;
  store::Memo<std::pair<store::PathId, store::NameId>, bool> recursions_;
};

}  // namespace

bool is_exported_trace(const sqlite::Database& database) {
  return has_table(database, "prof_trace");
}

// The extent is the export's, and each process keeps its own end.
std::int64_t import_exported_tables(const Source& source, tree::TraceBuilder& builder) {
  ExportReader(source, builder).read();
  return 0;
}

}  // namespace prof::import
