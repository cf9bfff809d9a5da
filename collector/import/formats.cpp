#include "collector/import/formats.hpp"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include "collector/import/chrome/document.hpp"
#include "collector/import/chrome/importer.hpp"
#include "collector/import/exported_tables.hpp"
#include "collector/import/nsys/importer.hpp"
#include "collector/import/oom_snapshot.hpp"
#include "collector/import/torch/importer.hpp"
#include "collector/import/torch/unpickler.hpp"
#include "collector/store/trace_file.hpp"
#include "memstats/model/report_json.hpp"

namespace prof::import {
namespace {

constexpr std::string_view kNsysMagic = "NVIDIA Tegra Profiler Report";

[[noreturn]] void throw_unknown(const std::string& name, std::string_view why) {
  throw Error(fmt::format(
      "{} is not a trace that prof reads: {}. It reads .profdb, Chrome trace-event JSON, Nsight "
      "Systems SQLite exports and PyTorch memory snapshots",
      name, why));
}

}  // namespace

Importer importer_for(const std::string& name, std::string_view start) {
  if (start.starts_with(kNsysMagic) || absl::EndsWithIgnoreCase(name, ".nsys-rep")) {
    throw Error(
        fmt::format("{0} is a report of Nsight Systems, whose format is private. Export it, and "
                    "open the .sqlite "
                    "file that this makes: nsys export --type sqlite {0}",
                    name));
  }
  if (torch::starts_as_pickle(start)) return torch::import_snapshot;
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
    throw Error(name + " is UTF-16 text; save it as UTF-8");
  if (start.starts_with(chrome::kByteOrderMark)) start.remove_prefix(chrome::kByteOrderMark.size());
  const std::size_t first = start.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) throw Error(name + " is empty");
  if (start[first] != '{' && start[first] != '[')
    throw_unknown(name, fmt::format("byte {} starts none", first));
  // A tool that sorts its keys puts the blocks before the one that says what it is.
  const auto has_key = [&](std::string_view key) {
    return start.contains(fmt::format("\"{}\"", key));
  };
  const bool is_snapshot = start[first] == '{' && !has_key("traceEvents") &&
                           ((has_key("actions") && has_key("allocator") && has_key("blocks")) ||
                            has_key(memstats::kSnapshotKey));
  return is_snapshot ? import_oom_snapshot : chrome::import_trace_events;
}

Importer importer_for_database(const std::string& name, const std::filesystem::path& path) {
  const sqlite::Database database = store::open_database(name, path);
  if (is_exported_trace(database)) return import_exported_tables;
  if (nsys::is_export(database)) return nsys::import_export;
  throw_unknown(name, "it is a SQLite database with other tables");
}

}  // namespace prof::import
