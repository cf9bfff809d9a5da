// Totals by name. The writer keeps them while recording, and a reader adds up a range with them.
#pragma once

#include <absl/container/btree_map.h>

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string_view>

#include "collector/store/blob.hpp"
#include "collector/store/histogram.hpp"
#include "collector/store/row.hpp"

namespace prof::store {

struct NameTotal {
  NameId name{};
  std::int64_t calls = 0;
  std::int64_t unfinished = 0;
  std::int64_t duration = 0;   // of all calls
  std::int64_t recursive = 0;  // of the calls inside another of the same name
  std::int64_t in_children = 0;
  std::int64_t shortest = std::numeric_limits<std::int64_t>::max();
  std::int64_t longest = 0;
  std::int64_t first_start = std::numeric_limits<std::int64_t>::max();
  Histogram histogram;
};

// Totals are stored in pages of consecutive names, so a commit rewrites only what changed.
constexpr std::uint32_t kNamesPerTotalPage = 256;
constexpr std::uint32_t total_page_of(NameId name) { return number(name) / kNamesPerTotalPage; }

class NameTotals {
 public:
  NameTotals() = default;
  NameTotals(const NameTotals&) = delete;
  NameTotals& operator=(const NameTotals&) = delete;

  void add(std::span<const Row> spans);
  void add_page(BlobReader& reader, std::string_view blob);

  [[nodiscard]] bool is_empty() const { return by_name_.empty(); }
  [[nodiscard]] std::size_t memory_bytes() const { return bytes_; }

  // The lowest page with totals. There must be one.
  [[nodiscard]] std::uint32_t first_page() const { return total_page_of(by_name_.begin()->first); }
  // Removes that page's totals and returns them in order of name.
  std::vector<NameTotal> take_first_page();

  static std::string_view encode_page(BlobWriter& writer, std::span<const NameTotal> totals);

 private:
  NameTotal& total_of(NameId name) {
    NameTotal*& recent = recent_[number(name) % recent_.size()];
    if (recent == nullptr || recent->name != name) [[unlikely]] {
      recent = &find_or_add(name);
    }
    return *recent;
  }
  NameTotal& find_or_add(NameId name);

  absl::btree_map<NameId, std::unique_ptr<NameTotal>> by_name_;
  std::array<NameTotal*, 4096> recent_{};
  std::size_t bytes_ = 0;
};

}  // namespace prof::store
