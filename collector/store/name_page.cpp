#include "collector/store/name_page.hpp"

namespace prof::store {

void NamePage::add(Name name) {
  text_ += name.text;
  offsets_.push_back(static_cast<std::uint32_t>(text_.size()));
  kinds_.push_back(name.kind);
}

std::string_view NamePage::encode(BlobWriter& writer) const {
  writer.put_number(number(first_));
  writer.put_number(kinds_.size());
  writer.put_bytes(text_);
  writer.put_column(kinds_.size(), [&](std::size_t i) { return offsets_[i + 1] - offsets_[i]; });
  writer.put_column(kinds_.size(), [&](std::size_t i) { return kinds_[i]; });
  return is_full() ? writer.finish() : writer.finish_tightly();
}

NamePage NamePage::read(const sqlite::Database& database, BlobReader& reader, NameId name) {
  sqlite::Rows row = database.query(
      "SELECT data FROM name_page WHERE first_name <= ? ORDER BY first_name DESC LIMIT 1", name);
  if (!row.next()) throw Corrupt("a name is missing");
  reader.open(row.bytes(0));
  NamePage page(static_cast<NameId>(reader.get_number()));
  const std::size_t count = reader.get_count(kMaxNames);
  page.text_ = reader.get_bytes();
  reader.get_column(count, [&](std::size_t, std::uint64_t size) {
    if (size > page.text_.size() - page.offsets_.back()) throw Corrupt("a name overruns its page");
    page.offsets_.push_back(static_cast<std::uint32_t>(page.offsets_.back() + size));
  });
  reader.get_column(count, [&](std::size_t, std::uint64_t kind) {
    page.kinds_.push_back(static_cast<Kind>(kind));
  });
  if (!page.holds(name)) throw Corrupt("a name is missing");
  return page;
}

}  // namespace prof::store
