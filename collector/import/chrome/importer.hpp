#pragma once

#include "collector/import/source.hpp"

namespace prof::import::chrome {

// Trace-event JSON, from any producer.
std::int64_t import_trace_events(const Source& source, tree::TraceBuilder& builder);

}  // namespace prof::import::chrome
