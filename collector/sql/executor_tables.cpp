#include "collector/sql/executor_tables.hpp"

#include <prof/executor.hpp>

#include "collector/sql/list_table.hpp"
#include "collector/store/artifacts.hpp"

namespace prof::sql {
namespace {

struct ClassRow : ClassTime {
  ProcessId process;
};

Table executor_table(const Trace& trace) {
  const auto read = [](const Trace& source) {
    std::vector<ClassRow> rows;
    for (const StepAccount& account : account_steps(source)) {
      for (const ClassTime& time : account.classes) rows.push_back({time, account.process});
    }
    return rows;
  };
  return list_table<ClassRow>(
      "executor", trace, read,
      {{{"process", kInteger}, [](auto& row) { return id_value(row.process); }},
       {{"class", kText}, [](auto& row) { return Value(to_string(row.time_class)); }},
       {{"count", kInteger}, [](auto& row) { return Value(row.count); }},
       {{"total_ns", kInteger}, [](auto& row) { return Value(row.total_ns); }},
       {{"normalized_ns", kInteger}, [](auto& row) { return optional_value(row.normalized_ns); }}});
}

struct GroupRow : KernelGroupInfo {
  std::string kernels_json;
};

Table group_table(const Trace& trace) {
  const auto read = [](const Trace& source) {
    std::vector<GroupRow> rows;
    for (const KernelGroupInfo& group : kernel_groups(source))
      rows.push_back({group, store::encode_kernels(group.kernels)});
    return rows;
  };
  return list_table<GroupRow>(
      "kernel_group", trace, read,
      {{{"id", kInteger, Index::Id}, [](auto& row) { return id_value(row.id); }},
       {{"process", kInteger}, [](auto& row) { return id_value(row.process); }},
       {{"device", kText}, [](auto& row) { return Value(row.device); }},
       {{"name", kText}, [](auto& row) { return Value(row.name); }},
       {{"attached_ns", kInteger}, [](auto& row) { return Value(row.time_ns); }},
       {{"hash", kText}, [](auto& row) { return Value(row.hash); }},
       {{"architecture", kText}, [](auto& row) { return Value(row.architecture); }},
       {{"kernels", kText}, [](auto& row) { return Value(row.kernels_json); }},
       {{"cache", kText}, [](auto& row) { return Value(to_string(row.cache)); }},
       {{"is_handwritten", kInteger},
        [](auto& row) { return Value(std::int64_t{row.is_handwritten}); }},
       {{"program", kInteger}, [](auto& row) { return id_value(row.program); }}});
}

struct ArtifactRow : ArtifactInfo {
  const Trace* trace;
  std::shared_ptr<std::string> content;  // shared by all, so that only one is in memory

  [[nodiscard]] Value read() const {
    std::string repaired;
    *content = read_artifact(*trace, id);
    // Anything else would not come back whole from an export.
    if (is_text() && as_utf8(*content, repaired).data() == content->data()) return *content;
    return std::as_bytes(std::span(*content));
  }
};

Table artifact_table(const Trace& trace) {
  const auto read = [](const Trace& source) {
    const auto content = std::make_shared<std::string>();
    std::vector<ArtifactRow> rows;
    for (const KernelGroupInfo& group : kernel_groups(source)) {
      for (const ArtifactInfo& artifact : group.artifacts)
        rows.push_back({artifact, &source, content});
    }
    std::ranges::sort(rows, {}, &ArtifactRow::id);
    return rows;
  };
  return list_table<ArtifactRow>(
      "artifact", trace, read,
      {{{"id", kInteger, Index::Id}, [](auto& row) { return id_value(row.id); }},
       {{"kernel_group", kInteger}, [](auto& row) { return id_value(row.group); }},
       {{"kind", kText}, [](auto& row) { return Value(to_string(row.kind)); }},
       {{"stage", kText}, [](auto& row) { return Value(row.stage); }},
       {{"form", kText}, [](auto& row) { return Value(to_string(row.form)); }},
       {{"bytes", kInteger}, [](auto& row) { return Value(static_cast<std::int64_t>(row.bytes)); }},
       {{"failure", kText}, [](auto& row) { return row.failure ? Value(*row.failure) : Value(); }},
       {{"command", kText}, [](auto& row) { return Value(row.command); }},
       {{"content", "BLOB"}, [](auto& row) { return row.read(); }}});
}

}  // namespace

std::vector<Table> executor_tables_of(const Trace& trace) {
  return {executor_table(trace), group_table(trace), artifact_table(trace)};
}

}  // namespace prof::sql
