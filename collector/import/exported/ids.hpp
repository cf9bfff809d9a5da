#pragma once

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "collector/import/tables.hpp"
#include "collector/tree/trace_builder.hpp"

namespace prof::import {

// From the ids in one table of an export to what its rows became.
template <class Value>
class IdMap {
 public:
  Value& add(TableRows& row, Value value) {
    const auto [entry, is_new] = values_.try_emplace(row.required("id"), value);
    if (!is_new) row.refuse("has the id of another");
    return entry->second;
  }
  // Value{} for one that is NULL, or not in the export.
  Value find(std::optional<std::int64_t> id) const {
    const auto found = id ? values_.find(*id) : values_.end();
    return found != values_.end() ? found->second : Value{};
  }
  Value required(TableRows& row, const char* column) const {
    const Value value = find(row.required(column));
    if (value == Value{}) row.refuse(fmt::format("names a {} that is not there", column));
    return value;
  }

 private:
  absl::flat_hash_map<std::int64_t, Value> values_;
};

// The same for spans, of which there can be too many for memory.
class SpanMap {
 public:
  struct Entry {
    tree::TrackBuilder::Launch span;
    store::NameId name;
    TrackId track;
    std::uint32_t depth;
    std::optional<std::int64_t> parent;  // in the export
  };

  void add(TableRows& row, const Entry& entry) {
    file_.run("INSERT OR IGNORE INTO span VALUES(?, ?, ?, ?, ?, ?, ?, ?)", row.required("id"),
              entry.span.id, entry.span.start, entry.span.path, entry.name, entry.track,
              entry.depth, entry.parent);
    if (sqlite3_changes(file_.handle()) == 0) row.refuse("has the id of another");
  }
  // An export of a range lacks the launches from before it.
  [[nodiscard]] std::optional<Entry> find(std::optional<std::int64_t> id) const {
    if (!id) return std::nullopt;
    sqlite::Rows row = file_.query("SELECT * FROM span WHERE old = ?", *id);
    if (!row.next()) return std::nullopt;
    return Entry{{row.as<SpanId>(1), row.integer(2), row.as<store::PathId>(3)},
                 row.as<store::NameId>(4),
                 row.as<TrackId>(5),
                 row.as<std::uint32_t>(6),
                 row.optional_integer(7)};
  }

 private:
  sqlite::Database file_ = sqlite::open_scratch(
      "cannot index its spans in the temporary folder",
      "span(old INTEGER PRIMARY KEY, id, start, path, name, track, depth, parent)");
};

struct ExportedIds {
  IdMap<Process*> processes;
  IdMap<tree::StreamBuilder*> tracks;
  SpanMap spans;
};

}  // namespace prof::import
