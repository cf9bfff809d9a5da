#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collector/base/sqlite.hpp"
#include "collector/store/blob.hpp"
#include "collector/store/row.hpp"

namespace prof::store {

// Names with consecutive ids, compressed together.
class NamePage {
 public:
  explicit NamePage(NameId first) : first_(first) {}

  [[nodiscard]] NameId first() const { return first_; }
  [[nodiscard]] NameId end() const { return static_cast<NameId>(number(first_) + kinds_.size()); }
  [[nodiscard]] bool holds(NameId name) const { return name >= first_ && name < end(); }
  [[nodiscard]] bool is_full() const {
    return kinds_.size() >= kMaxNames || text_.size() >= kFullTextBytes;
  }
  [[nodiscard]] std::size_t memory_bytes() const { return text_.size() + 5 * kinds_.size(); }

  [[nodiscard]] Name operator[](NameId name) const {
    const std::size_t index = number(name) - number(first_);
    return {.text = {text_.data() + offsets_[index], offsets_[index + 1] - offsets_[index]},
            .kind = kinds_[index]};
  }

  void add(Name name);

  std::string_view encode(BlobWriter& writer) const;
  // The stored page that holds `name`. Throws Corrupt if there is none.
  static NamePage read(const sqlite::Database& database, BlobReader& reader, NameId name);

 private:
  static constexpr std::size_t kMaxNames = 1024;
  static constexpr std::size_t kFullTextBytes = 64 << 10;

  NameId first_;
  std::string text_;
  std::vector<std::uint32_t> offsets_{0};
  std::vector<Kind> kinds_;
};

}  // namespace prof::store
