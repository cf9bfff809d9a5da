#pragma once

#include <prof/export.hpp>

#include "collector/base/gzip.hpp"
#include "collector/base/output_file.hpp"

namespace prof::exporters {

constexpr std::string_view kNotClosedWarning = "this is from a recording that had not been closed";

void write_chrome_json(const Trace& trace, const ByteSink& sink, const Progress& progress);
void write_folded(const Trace& trace, const ExportOptions& options, const ByteSink& sink);
void write_plain_sqlite(const Trace& trace, const OutputFile& file, const Progress& progress);
// Keeps ids and times, and only the names and tracks that are used.
void write_profdb(const Trace& trace, const OutputFile& file, const Progress& progress);

}  // namespace prof::exporters
