#include <absl/strings/match.h>
#include <fmt/format.h>
#include <prof/export.hpp>

#include "collector/export/exporters.hpp"
#include "collector/import/open.hpp"

namespace prof {

Format format_of(const std::filesystem::path& path) {
  const auto ends_with = [&](const char* extension) {
    return absl::EndsWithIgnoreCase(path.native(), extension);
  };
  if (ends_with(".profdb")) return Format::Profdb;
  if (ends_with(".json")) return Format::ChromeJson;
  if (ends_with(".json.gz")) return Format::ChromeJsonGzip;
  if (ends_with(".sqlite")) return Format::Sqlite;
  if (ends_with(".folded")) return Format::Folded;
  throw Error(
      fmt::format("cannot tell a format from the name {}; end it in .profdb, .json, .json.gz, "
                  ".sqlite or .folded",
                  path.string()));
}

void export_trace(const Trace& trace, const std::filesystem::path& path,
                  const ExportOptions& options) {
  const Format format = format_of(path);
  if (format != Format::Folded && (options.stacks || options.allocator))
    throw Error("only a .folded file takes a choice of stacks, or of an allocator");
  OutputFile file(path, options.replace);
  const ByteSink to_file = [&](std::string_view bytes) { file.write(bytes); };
  if (format == Format::Profdb) {
    exporters::write_profdb(trace, file, options.progress);
  } else if (format == Format::Sqlite) {
    exporters::write_plain_sqlite(trace, file, options.progress);
  } else if (format == Format::Folded) {
    exporters::write_folded(trace, options, to_file);
  } else if (format == Format::ChromeJson) {
    exporters::write_chrome_json(trace, to_file, options.progress);
  } else {
    GzipWriter gzip(to_file);
    exporters::write_chrome_json(
        trace, [&](std::string_view bytes) { gzip.write(bytes); }, options.progress);
    gzip.finish();
  }
  file.publish();
}

void import_trace(const std::filesystem::path& source, const std::filesystem::path& path,
                  const ExportOptions& options) {
  if (!absl::EndsWithIgnoreCase(path.native(), ".profdb"))
    throw Error(path.string() + " must end in .profdb; prof export makes the other formats");
  OutputFile file(path, options.replace);
  if (!import::import_into(source, file, options.progress))
    exporters::write_profdb(Trace::open(source), file, options.progress);
  file.publish();
}

}  // namespace prof
