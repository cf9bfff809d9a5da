#include "collector/store/name_writer.hpp"

#include <utility>

#include "collector/base/text.hpp"
#include "tracer/wire/hash.hpp"

namespace prof::store {

NameId NameWriter::intern(Name name) {
  name.text = as_utf8(name.text, repaired_);
  const XXH128_hash_t wide = XXH3_128bits_withSeed(name.text.data(), name.text.size(),
                                                   std::uint64_t{number(name.kind)} << 56);
  const Hash hash{static_cast<std::uint32_t>(wide.low64 >> 32),
                  static_cast<std::uint32_t>(wide.low64), static_cast<std::uint32_t>(wide.high64)};
  if (is_out_of_room() && name.text != kOverflowName) [[unlikely]] {
    const auto known = ids_.find(hash);
    return known != ids_.end() ? known->second : intern({kOverflowName, name.kind});
  }
  const NameId next = page_.end();
  const NameId id = find_or_add(hash, next);
  if (id != next) return id;
  if (number(next) == UINT32_MAX - 1) throw Error("a trace holds at most 4 billion names");
  page_.add(name);
  if (page_.is_full()) {
    flush();
    room_ -= std::exchange(flushed_page_bytes_, 0);
    page_ = NamePage(page_.end());
  }
  return id;
}

NameId NameWriter::find_or_add(const Hash& hash, NameId next) {
  if (ids_.size() < names_in_memory_) return ids_.try_emplace(hash, next).first->second;
  const auto found = ids_.find(hash);
  return found != ids_.end() ? found->second : find_or_add_on_disk(hash, next);
}

NameId NameWriter::find_or_add_on_disk(const Hash& hash, NameId next) {
  if (!overflow_) {
    overflow_.emplace(
        sqlite::open_scratch("cannot index names in the temporary folder",
                             "name(low, high, id, PRIMARY KEY(low, high)) WITHOUT ROWID"));
  }
  const std::size_t low = LowWords()(hash);
  overflow_->run("INSERT OR IGNORE INTO name VALUES(?, ?, ?)", low, hash[2], next);
  if (sqlite3_changes(overflow_->handle()) != 0) return next;
  sqlite::Rows found =
      overflow_->query("SELECT id FROM name WHERE low = ? AND high = ?", low, hash[2]);
  found.next();
  return found.as<NameId>(0);
}

std::string NameWriter::text_of(NameId name) {
  if (page_.holds(name)) return std::string(page_[name].text);
  BlobReader reader;
  return std::string(NamePage::read(database_, reader, name)[name].text);
}

void NameWriter::flush() {
  if (flushed_end_ == page_.end()) return;
  const std::string_view data = page_.encode(blobs_);
  database_.run("REPLACE INTO name_page VALUES(?, ?)", page_.first(), sqlite::Blob{data});
  flushed_page_bytes_ = std::ssize(data);
  flushed_end_ = page_.end();
}

}  // namespace prof::store
