#include "collector/store/artifacts.hpp"

#include "collector/base/json_report.hpp"
#include "collector/base/text.hpp"

namespace prof::store {
namespace {

template <class Enum>
Enum at_most(const sqlite::Rows& row, int column, Enum last) {
  return static_cast<Enum>(std::min<std::uint64_t>(row.as<std::uint64_t>(column), number(last)));
}

std::vector<ArtifactInfo> read_artifacts(const sqlite::Database& database, KernelGroupId group) {
  std::vector<ArtifactInfo> artifacts;
  for (sqlite::Rows row = database.query("SELECT id, kind, stage, form, bytes, failure IS NOT "
                                         "NULL, failure, command FROM artifact"
                                         " WHERE kernel_group = ? ORDER BY kind, id",
                                         group);
       row.next();) {
    artifacts.push_back({.id = row.as<ArtifactId>(0),
                         .group = group,
                         .kind = at_most(row, 1, ArtifactKind::Instructions),
                         .stage = row.text(2),
                         .form = at_most(row, 3, ArtifactForm::Dot),
                         .bytes = row.as<std::uint64_t>(4),
                         .failure = row.as<bool>(5) ? std::optional(row.text(6)) : std::nullopt,
                         .command = row.text(7)});
  }
  return artifacts;
}

}  // namespace

std::string encode_kernels(const std::vector<std::string>& kernels) {
  std::string json;
  for (const std::string& kernel : kernels)
    append_json_string(json += json.empty() ? "" : ",", kernel);
  return '[' + json + ']';
}

std::vector<std::string> decode_kernels(std::string_view json) {
  std::vector<std::string> kernels;
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth < 2; };
  for (const Json& kernel : Json::parse(json, is_shallow, false)) {
    if (kernel.is_string()) kernels.push_back(kernel.get<std::string>());
  }
  return kernels;
}

KernelGroupId put_group(StoreWriter& store, const KernelGroupInfo& group) {
  const std::string device = to_utf8(group.device);
  const std::string name = to_utf8(group.name);
  store.database().run(
      "INSERT OR IGNORE INTO kernel_group(process, device, name, time_ns) VALUES(?, ?, ?, ?)",
      group.process, device, name, group.time_ns);
  sqlite::Rows row = store.database().query(
      "SELECT id FROM kernel_group WHERE process = ? AND device = ? AND name = ?", group.process,
      device, name);
  row.next();
  return row.as<KernelGroupId>(0);
}

void describe_group(StoreWriter& store, KernelGroupId id, const KernelGroupInfo& group) {
  const std::string kernels = encode_kernels(group.kernels);
  store.database().run(
      "UPDATE kernel_group SET hash = ?, architecture = ?, kernels = ?, cache = ?, is_handwritten "
      "= ?,"
      " program = ? WHERE id = ?",
      to_utf8(group.hash), to_utf8(group.architecture), store.counted(kernels).bytes, group.cache,
      group.is_handwritten, group.program, id);
}

void put_artifact(StoreWriter& store, const ArtifactInfo& artifact, std::string_view content) {
  store.blobs().put_bytes(content);
  const std::string_view data = store.blobs().finish();
  if (!store.has_room_for_artifact(data.size())) return;
  store.database().run(
      "REPLACE INTO artifact(kernel_group, kind, stage, form, bytes, failure, command, data)"
      " VALUES(?, ?, ?, ?, ?, ?, ?, ?)",
      artifact.group, artifact.kind, to_utf8(artifact.stage), artifact.form, content.size(),
      artifact.failure ? std::optional(to_utf8(*artifact.failure)) : std::nullopt,
      to_utf8(artifact.command), store.counted(data));
}

std::vector<KernelGroupInfo> read_kernel_groups(const sqlite::Database& database,
                                                const KernelKey* kernel) {
  const std::string quoted = kernel != nullptr ? json_string(kernel->name) : "";
  std::vector<KernelGroupInfo> groups;
  for (sqlite::Rows row =
           database.query("SELECT id, process, device, name, time_ns, hash, architecture, kernels, "
                          "cache, is_handwritten,"
                          " program FROM kernel_group WHERE ? OR iif(program, program = ?, "
                          "instr(kernels, ?)) ORDER BY id",
                          kernel == nullptr, kernel != nullptr ? kernel->program : 0, quoted);
       row.next();) {
    groups.push_back({.id = row.as<KernelGroupId>(0),
                      .process = row.as<ProcessId>(1),
                      .device = row.text(2),
                      .name = row.text(3),
                      .time_ns = row.integer(4),
                      .hash = row.text(5),
                      .architecture = row.text(6),
                      .kernels = decode_kernels(row.bytes(7)),
                      .cache = at_most(row, 8, CacheResult::Miss),
                      .is_handwritten = row.as<bool>(9),
                      .program = row.as<std::uint32_t>(10),
                      .artifacts = read_artifacts(database, row.as<KernelGroupId>(0))});
  }
  return groups;
}

std::optional<std::string> read_artifact(const sqlite::Database& database, BlobReader& blobs,
                                         ArtifactId id) {
  sqlite::Rows row = database.query("SELECT data FROM artifact WHERE id = ?", id);
  if (!row.next()) return std::nullopt;
  blobs.open(row.bytes(0));
  return std::string(blobs.get_bytes());
}

}  // namespace prof::store
