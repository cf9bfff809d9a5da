#pragma once

#include "collector/base/sqlite.hpp"
#include "collector/store/totals.hpp"

namespace prof::store {

// Adds `totals` to those in the file, and leaves it empty.
inline void flush_totals(const sqlite::Database& database, BlobReader& reader, BlobWriter& writer,
                         NameTotals& totals) {
  while (!totals.is_empty()) {
    const std::uint32_t page = totals.first_page();
    if (sqlite::Rows stored = database.query("SELECT data FROM total_page WHERE page = ?", page);
        stored.next()) {
      totals.add_page(reader, stored.bytes(0));
    }
    database.run("REPLACE INTO total_page VALUES(?, ?)", page,
                 sqlite::Blob{NameTotals::encode_page(writer, totals.take_first_page())});
  }
}

}  // namespace prof::store
