// What the details pane and the info panel say.
#pragma once

#include <prof/memory_report.hpp>
#include <prof/navigation.hpp>

#include "viewer/model/document.hpp"
#include "viewer/model/sheet.hpp"

namespace prof::viewer {

Sheet span_sheet(const Document& document, const SpanDetails& details);
Sheet block_sheet(const Trace& trace, const Document::Allocator& allocator, const BlockLife& life);
Sheet failure_sheet(const Document::Allocator& allocator, const MemoryFailure& failure);
Sheet info_sheet(const Document& document, const Trace& trace);

}  // namespace prof::viewer
