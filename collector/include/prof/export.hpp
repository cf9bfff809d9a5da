// Saves a trace, or a window of one, for other tools. Link prof::collector.
#pragma once

#include <prof/trace.hpp>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace prof {

enum class Format : std::uint8_t { Profdb, ChromeJson, ChromeJsonGzip, Sqlite, Folded };

// By the extension, in any letter case: .profdb, .json, .json.gz, .sqlite or .folded. Throws for
// any other.
Format format_of(const std::filesystem::path& path);

// What a .folded file counts: samples, the spans' nanoseconds, or bytes.
enum class Stacks : std::uint8_t { Samples, Spans, Peak, Leaked, Allocated };

struct ExportOptions {
  bool replace = false;
  Progress progress{};
  std::optional<Stacks> stacks{};          // by default the samples, or else the spans
  std::optional<std::string> allocator{};  // for bytes: only those with this name or place
};

// The file is private to its owner, and appears only once it is whole.
void export_trace(const Trace& trace, const std::filesystem::path& path,
                  const ExportOptions& options = {});

// Keeps anything that Trace::open() reads as a .profdb, in the same way.
void import_trace(const std::filesystem::path& source, const std::filesystem::path& path,
                  const ExportOptions& options = {});

}  // namespace prof
