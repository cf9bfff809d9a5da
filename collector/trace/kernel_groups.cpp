#include <fmt/format.h>
#include <fmt/ranges.h>
#include <prof/kernel_groups.hpp>

#include <set>

#include "collector/base/arg_members.hpp"
#include "collector/store/artifacts.hpp"
#include "collector/trace/event_scan.hpp"

namespace prof {

std::string ArtifactInfo::label() const {
  std::string text(to_string(kind));
  if (!stage.empty()) text += ' ' + stage;
  if (kind != ArtifactKind::Binary && form != ArtifactForm::Text)
    text += fmt::format(" ({})", to_string(form));
  return text;
}

std::vector<KernelGroupInfo> kernel_groups(const Trace& trace) {
  return store::read_kernel_groups(trace.view().reader().database());
}

std::vector<KernelGroupInfo> kernel_groups_of(const Trace& trace, SpanId kernel) {
  store::StoreReader& reader = trace.view().reader();
  const std::optional<store::FoundRow> span = reader.find_row(kernel);
  if (!span) return {};
  const store::KernelKey key{
      .name = std::string(trace::Presenter(reader).name(span->row().name).text),
      .program = static_cast<std::uint32_t>(
          integer_member(span->chunk->args_of(span->index), R"("program":)").value_or(0))};
  const ProcessId process = reader.lane(span->chunk->lane).process;
  std::vector<KernelGroupInfo> groups = store::read_kernel_groups(reader.database(), &key);
  std::erase_if(groups, [&](const KernelGroupInfo& group) {
    return group.program != 0 ? group.process != process
                              : std::ranges::count(group.kernels, key.name) == 0;
  });
  // Another process's will do only if it has none: it may have been forked after the compiler ran.
  if (std::ranges::count(groups, process, &KernelGroupInfo::process) != 0)
    std::erase_if(groups, [&](const KernelGroupInfo& group) { return group.process != process; });
  // One that came after the kernel is the least likely.
  std::ranges::reverse(groups);
  std::ranges::stable_partition(
      groups, [&](const KernelGroupInfo& group) { return group.time_ns <= span->row().start; });
  return groups;
}

std::string read_artifact(const Trace& trace, ArtifactId artifact) {
  store::StoreReader& reader = trace.view().reader();
  std::optional<std::string> content = reader.decode(
      [&] { return store::read_artifact(reader.database(), reader.blobs(), artifact); });
  if (!content)
    throw Error(
        fmt::format("{} has no artifact {}", trace.path().string(), store::number(artifact)));
  return std::move(*content);
}

std::string read_ir(const Trace& trace, const KernelGroupInfo& group, std::string_view stage,
                    ArtifactForm form) {
  std::set<std::string_view> stages;
  std::set<std::string_view> forms;
  const ArtifactInfo* failed = nullptr;
  for (const ArtifactInfo& artifact : group.artifacts) {
    if (artifact.kind != ArtifactKind::Ir) continue;
    stages.insert(artifact.stage);
    if (artifact.stage != stage) continue;
    if (artifact.failure) failed = &artifact;
    if (artifact.form == form && !artifact.failure) return read_artifact(trace, artifact.id);
    forms.insert(to_string(artifact.form));
  }
  if (failed != nullptr)
    throw Error(fmt::format("the stage '{}' of {} failed: {}", stage, group.name,
                            failed->failure.value_or("")));
  if (stages.empty()) throw Error(group.name + " has no IR");
  if (forms.empty())
    throw Error(
        fmt::format("{} has no stage '{}'; it has {}", group.name, stage, fmt::join(stages, ", ")));
  throw Error(fmt::format("the stage '{}' of {} is not there as {}, only as {}", stage, group.name,
                          to_string(form), fmt::join(forms, ", ")));
}

}  // namespace prof
