#include "collector/import/exported/artifacts.hpp"

#include "collector/import/exported/values.hpp"
#include "collector/store/artifacts.hpp"

namespace prof::import {

void read_exported_artifacts(const sqlite::Database& database, ExportedIds& ids,
                             tree::TraceBuilder& builder) {
  IdMap<KernelGroupId> groups;
  for (TableRows row(database, "kernel_group"); row.next();) {
    const Process* process = ids.processes.find(row.find("process"));
    const KernelGroupInfo group{.process = process != nullptr ? process->id : ProcessId{},
                                .device = row.text("device"),
                                .name = row.text("name"),
                                .time_ns = row.number("attached_ns"),
                                .hash = row.text("hash"),
                                .architecture = row.text("architecture"),
                                .kernels = store::decode_kernels(row.bytes("kernels")),
                                .cache = named_in(row, "cache", CacheResult::Miss),
                                .is_handwritten = row.number<bool>("is_handwritten"),
                                .program = row.number<std::uint32_t>("program")};
    const KernelGroupId id = store::put_group(builder.store(), group);
    store::describe_group(builder.store(), id, group);
    groups.add(row, id);
  }
  for (TableRows row(database, "artifact", "", "failure IS NOT NULL AS has_failed"); row.next();) {
    const ArtifactInfo artifact{.group = groups.required(row, "kernel_group"),
                                .kind = named_in(row, "kind", ArtifactKind::Instructions),
                                .stage = row.text("stage"),
                                .form = named_in(row, "form", ArtifactForm::Dot),
                                .failure = row.number<bool>("has_failed")
                                               ? std::optional(row.text("failure"))
                                               : std::nullopt,
                                .command = row.text("command")};
    store::put_artifact(builder.store(), artifact, row.bytes("content"));
  }
}

}  // namespace prof::import
