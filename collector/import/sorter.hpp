#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "collector/base/system.hpp"

namespace prof::import {

// Sorts records of any size and number in bounded memory. What does not fit goes to a file with no
// name. Records with the same key keep their order.
class Sorter {
 public:
  struct Key {
    std::int64_t first;
    std::int64_t second;
    auto operator<=>(const Key&) const = default;
  };
  using Visitor = std::function<void(const Key&, std::string_view record)>;

  Sorter(std::filesystem::path scratch_folder, std::size_t budget_bytes)
      : scratch_folder_(std::move(scratch_folder)), budget_bytes_(budget_bytes) {}

  // The record is `head` and then `rest`.
  void add(const Key& key, std::string_view head, std::string_view rest);
  [[nodiscard]] std::int64_t count() const { return count_; }
  // Leaves it empty.
  void drain(const Visitor& visit);

 private:
  struct Entry {
    Key key;
    std::uint32_t offset;
    std::uint32_t size;
  };
  struct Run {
    off_t start;
    off_t end;
  };
  class RunReader;

  void drain_memory(const Visitor& visit);
  void spill();
  void merge(const Visitor& visit);

  std::filesystem::path scratch_folder_;
  std::size_t budget_bytes_;
  std::int64_t count_ = 0;
  std::vector<Entry> entries_;
  std::string records_;
  Descriptor file_;
  std::vector<Run> runs_;
};

}  // namespace prof::import
