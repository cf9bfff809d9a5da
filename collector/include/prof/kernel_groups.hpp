// Reads what compilers and plug-ins attached to kernels. Link prof::collector.
#pragma once

#include <prof/artifact_kinds.hpp>
#include <prof/trace.hpp>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace prof {

enum class KernelGroupId : std::uint32_t {};
enum class ArtifactId : std::uint32_t {};

struct ArtifactInfo {
  ArtifactId id{};
  KernelGroupId group{};
  ArtifactKind kind{};
  std::string stage{};
  ArtifactForm form{};
  std::uint64_t bytes = 0;
  std::optional<std::string> failure{};  // why it could not be made; its content is then the log
  std::string command{};

  [[nodiscard]] bool is_text() const { return failure || form != ArtifactForm::Serialized; }
  // As in "ir optimized (dot)".
  [[nodiscard]] std::string label() const;
};

struct KernelGroupInfo {
  KernelGroupId id{};
  ProcessId process{};
  std::string device;
  std::string name;
  std::int64_t time_ns = 0;  // when the trace first heard of it
  std::string hash{};
  std::string architecture{};
  std::vector<std::string> kernels{};  // demangled, as their spans are named
  CacheResult cache{};
  bool is_handwritten = false;
  std::uint32_t program = 0;  // the argument `program` of its kernels, if they have one
  std::vector<ArtifactInfo> artifacts{};
};

// All of them, whatever the trace's window.
std::vector<KernelGroupInfo> kernel_groups(const Trace& trace);
// Those that a kernel's span may have come from, the latest first.
std::vector<KernelGroupInfo> kernel_groups_of(const Trace& trace, SpanId kernel);

std::string read_artifact(const Trace& trace, ArtifactId artifact);
// Throws an Error that lists the stages or forms that there are, or that gives the stage's failure.
std::string read_ir(const Trace& trace, const KernelGroupInfo& group, std::string_view stage,
                    ArtifactForm form = ArtifactForm::Text);

// Writes FOLDER/DEVICE/GROUP/, with group.json and a file for each artifact. Names are cut down to
// letters, digits and a few marks, and no link is followed. Returns the number of files. Throws if
// the folder has anything in it, unless `replace` is set.
std::size_t export_artifacts(const Trace& trace, const std::filesystem::path& folder,
                             bool replace = false);

}  // namespace prof
