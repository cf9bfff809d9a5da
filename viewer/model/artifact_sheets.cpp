#include <fmt/format.h>

#include "collector/base/units.hpp"
#include "viewer/model/sheets.hpp"
#include "viewer/model/text.hpp"

namespace prof::viewer {

void add_artifacts(Sheet& sheet, const KernelGroupInfo& group, bool names_group) {
  for (const ArtifactInfo& artifact : group.artifacts) {
    const std::string state =
        artifact.failure ? "failed: " + *artifact.failure : format_size(artifact.bytes);
    sheet.add(shown(names_group ? group.name : artifact.label(), 80),
              shown(names_group ? artifact.label() + ", " + state : state, 200),
              ArtifactLink{artifact, group.name});
  }
}

void add_kernel_groups(Sheet& sheet, const SpanDetails& details) {
  for (const KernelGroupInfo& group : details.groups.items) {
    sheet.begin(shown(fmt::format("Compiled in {} ({})", group.name, group.device), 200));
    sheet.add("Architecture", shown(group.architecture, 200));
    sheet.add("Hash", shown(group.hash, 200));
    if (group.cache != CacheResult::Unknown) sheet.add("Cache", shown(to_string(group.cache)));
    if (group.is_handwritten) sheet.add("Source", "written by hand");
    add_artifacts(sheet, group, false);
  }
  if (details.groups.has_more) sheet.add({}, "\u2026");
  sheet.begin("Source");
  sheet.add_code(details.source);
}

Sheet artifact_sheet(const ArtifactLink& link, const std::string& content,
                     const SpanRecord* kernel) {
  const ArtifactInfo& artifact = link.artifact;
  Sheet sheet{.title = shown(link.group + ": " + artifact.label(), 200)};
  if (kernel != nullptr)
    sheet.add("Back to", shown(label_of(kernel->name, kernel->kind), 120), kernel->id);
  sheet.add("Failed", shown_lines(artifact.failure.value_or("")));
  sheet.add("Command", shown(artifact.command));
  sheet.add("Size", shown(format_size(artifact.bytes)));
  sheet.begin(artifact.failure ? "Log" : "Content");
  artifact.is_text() ? sheet.add_code(content)
                     : sheet.add({}, "It is not text. prof export --artifacts writes it out.");
  return sheet;
}

}  // namespace prof::viewer
