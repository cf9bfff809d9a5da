// What the details pane and the info panel say.
#pragma once

#include <prof/memory_report.hpp>
#include <prof/navigation.hpp>
#include <prof/stacks.hpp>

#include "viewer/model/document.hpp"
#include "viewer/model/sheet.hpp"

namespace prof::viewer {

void add_stack(Sheet& sheet, const std::vector<Frame>& stack);
// A line for each artifact, which leads to its content.
void add_artifacts(Sheet& sheet, const KernelGroupInfo& group, bool names_group);
void add_kernel_groups(Sheet& sheet, const SpanDetails& details);

// `kernel` may be null.
Sheet artifact_sheet(const ArtifactLink& link, const std::string& content,
                     const SpanRecord* kernel);
Sheet span_sheet(const Document& document, const SpanDetails& details);
Sheet sample_sheet(const Document& document, TrackId track, const Sample& sample);
Sheet block_sheet(const Trace& trace, const Document::Allocator& allocator, const BlockLife& life);
Sheet failure_sheet(const Document::Allocator& allocator, const MemoryFailure& failure);
Sheet info_sheet(const Document& document, const Trace& trace);

}  // namespace prof::viewer
