#include "collector/import/exported/memory.hpp"

#include "collector/import/exported/values.hpp"

namespace prof::import {
namespace {

IdMap<tree::MemoryBuilder*> read_allocators(const sqlite::Database& database,
                                            const ExportedIds& ids, tree::TraceBuilder& builder) {
  IdMap<tree::MemoryBuilder*> allocators;
  for (TableRows row(database, "allocator"); row.next();) {
    allocators.add(
        row, &builder.add_allocator({.process = ids.processes.required(row, "process")->id,
                                     .name = row.text("name"),
                                     .place = row.text("place"),
                                     .is_driver = row.number<bool>("is_driver"),
                                     .capacity_bytes = row.number<std::uint64_t>("capacity_bytes"),
                                     .destroyed_ns = row.find("destroyed_ns"),
                                     .sample_bytes = row.number<std::uint64_t>("sample_bytes")}));
  }
  for (TableRows row(database, "prof_allocator"); row.next();) {
    tree::MemoryBuilder& memory = *allocators.required(row, "id");
    // An imported log has gaps, which were not anomalies the first time either.
    if (row.number("anomalies") == 0) memory.stop_checking();
    AllocatorInfo& info = memory.writer().change_info();
    info.offloaded_bytes = row.number<std::uint64_t>("offloaded_bytes");
    info.warm_up_end_ns = row.number("warm_up_end_ns");
  }
  return allocators;
}

store::LabelId label_in(TableRows& row, const char* column, tree::TraceBuilder& builder) {
  const std::string_view text = row.bytes(column);
  return text.empty() ? store::LabelId{} : store::label_of(builder.intern(text));
}

// In both tables a parent comes before its children.
IdMap<store::FrameId> read_frames(const sqlite::Database& database, tree::TraceBuilder& builder) {
  IdMap<store::FrameId> frames;
  for (TableRows row(database, "frame"); row.next();) {
    frames.add(row, builder.sites().frame({.parent = frames.find(row.find("parent")),
                                           .function = label_in(row, "function", builder),
                                           .file = label_in(row, "file", builder),
                                           .line = row.number<std::uint32_t>("line"),
                                           .module = label_in(row, "module", builder),
                                           .offset = row.number<std::uint32_t>("module_offset"),
                                           .is_inlined = row.number<bool>("inlined")}));
  }
  return frames;
}

IdMap<store::SiteId> read_sites(const sqlite::Database& database,
                                const IdMap<store::FrameId>& frames, tree::TraceBuilder& builder) {
  IdMap<store::SiteId> sites;
  for (TableRows row(database, "prof_site"); row.next();) {
    const store::SiteId parent = sites.find(row.find("parent"));
    const std::optional<std::int64_t> stack = row.find("stack");
    sites.add(row, stack ? builder.sites().with_stack(parent, frames.find(stack))
                         : builder.sites().child(parent,
                                                 builder.intern(row.bytes("name"), kind_in(row))));
  }
  return sites;
}

}  // namespace

void read_exported_memory(const sqlite::Database& database, const ExportedIds& ids,
                          tree::TraceBuilder& builder) {
  const IdMap<tree::MemoryBuilder*> allocators = read_allocators(database, ids, builder);
  const IdMap<store::FrameId> frames = read_frames(database, builder);
  for (TableRows row(database, "sample"); row.next();) {
    builder.restate_sample({time_in(row, "time_ns"), ids.tracks.required(row, "track")->track(),
                            frames.find(row.find("stack"))});
  }
  const IdMap<store::SiteId> sites = read_sites(database, frames, builder);
  for (TableRows row(database, "prof_memory"); row.next();) {
    store::MemoryRow event{.time = time_in(row, "time_ns"),
                           .address = row.number<std::uint64_t>("address"),
                           .bytes = row.number<std::uint64_t>("bytes"),
                           .stream = row.number<std::uint64_t>("stream"),
                           .origin = {.site = sites.find(row.find("site"))},
                           .padding = row.number<std::uint32_t>("padding"),
                           .label = label_in(row, "label", builder),
                           .op = static_cast<store::MemoryOp>(row.number<std::uint8_t>("op")),
                           .flags = row.number<std::uint8_t>("flags")};
    if (const auto span = ids.spans.find(row.find("span"))) event.origin.span = span->span.id;
    if (const auto* track = ids.tracks.find(row.find("track"))) event.origin.track = track->track();
    tree::MemoryBuilder& memory = *allocators.required(row, "allocator");
    const std::string incident = row.text("incident");
    incident.empty() ? memory.restate(event)
                     : memory.restate(incident, event, object_in(row, "args"));
  }
}

}  // namespace prof::import
