#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>
#include <string>

#include "collector/base/sqlite.hpp"
#include "collector/store/name_page.hpp"

namespace prof::store {

// Gives each name one id, in bounded memory: it keeps hashes rather than text, and past
// `names_in_memory` it keeps them in a temporary file.
class NameWriter {
 public:
  // What a table of 2^21 slots holds.
  static constexpr std::size_t kNamesInMemory = 1'800'000;

  static constexpr std::string_view kOverflowName = "(a name that there was no room for)";

  NameWriter(const sqlite::Database& database, BlobWriter& blobs,
             std::size_t names_in_memory = kNamesInMemory)
      : database_(database), blobs_(blobs), names_in_memory_(names_in_memory) {}

  // Bytes that are not UTF-8 become U+FFFD.
  NameId intern(Name name);
  [[nodiscard]] std::uint32_t count() const { return number(page_.end()); }
  // Slow, but for the latest names.
  std::string text_of(NameId name);
  void flush();
  // Once the stored names take this much, each new one becomes kOverflowName.
  void limit_to(std::int64_t bytes) { room_ = bytes; }
  [[nodiscard]] bool is_out_of_room() const { return room_ < 0; }

 private:
  // With 96 bits, the chance that any two of a billion names collide is 10^-11.
  using Hash = std::array<std::uint32_t, 3>;
  struct LowWords {
    std::size_t operator()(const Hash& hash) const { return std::size_t{hash[0]} << 32 | hash[1]; }
  };

  NameId find_or_add(const Hash& hash, NameId next);
  NameId find_or_add_on_disk(const Hash& hash, NameId next);

  const sqlite::Database& database_;
  BlobWriter& blobs_;
  std::size_t names_in_memory_;
  absl::flat_hash_map<Hash, NameId, LowWords> ids_;
  std::optional<sqlite::Database> overflow_;
  NamePage page_{NameId{}};
  NameId flushed_end_{};
  std::int64_t room_ = INT64_MAX;
  std::int64_t flushed_page_bytes_ = 0;
  std::string repaired_;
};

}  // namespace prof::store
