// Kernel groups and their artifacts in the file.
#pragma once

#include <prof/kernel_groups.hpp>

#include "collector/store/store_writer.hpp"

namespace prof::store {

// Finds the group with this process, device and name, or adds it. Then `describe_group` sets the
// rest.
KernelGroupId put_group(StoreWriter& store, const KernelGroupInfo& group);
void describe_group(StoreWriter& store, KernelGroupId id, const KernelGroupInfo& group);
// Replaces the one of its group, kind, stage and form.
void put_artifact(StoreWriter& store, const ArtifactInfo& artifact, std::string_view content);

// In order of id. With `kernel`, only those that may have it by its name or its program.
struct KernelKey {
  std::string name;
  std::uint32_t program = 0;
};
std::vector<KernelGroupInfo> read_kernel_groups(const sqlite::Database& database,
                                                const KernelKey* kernel = nullptr);
// Empty if there is none.
std::optional<std::string> read_artifact(const sqlite::Database& database, BlobReader& blobs,
                                         ArtifactId id);

// A JSON array, as the column `kernels` has them.
std::string encode_kernels(const std::vector<std::string>& kernels);
std::vector<std::string> decode_kernels(std::string_view json);

}  // namespace prof::store
