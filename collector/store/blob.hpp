// Every blob in a trace is one zstd frame of numbers, columns and bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collector/store/format.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace prof::store {

class BlobWriter {
 public:
  BlobWriter();

  void put_number(std::uint64_t number);
  void put_bytes(std::string_view bytes);

  // Stores value(0) to value(count - 1). The reader must know `count`.
  template <class Value>
  void put_column(std::size_t count, Value value) {
    if (values_.size() < count) values_.resize(count);
    std::uint64_t* values = values_.data();
    for (std::size_t index = 0; index < count; ++index) {
      values[index] = static_cast<std::uint64_t>(value(index));
    }
    put_values({values, count});
  }

  // The same as a column of `count` times `value`.
  void put_constant(std::size_t count, std::uint64_t value) {
    if (count > 0) put_values({&value, 1});
  }

  // Compresses what was put and starts afresh. Valid until the next finish().
  std::string_view finish();
  // The same, a fifth smaller and ten times slower: for what is written once for each commit.
  std::string_view finish_tightly();

 private:
  struct Free {
    void operator()(ZSTD_CCtx_s* context) const;
  };

  void put_values(std::span<const std::uint64_t> values);
  void set_effort(int level, int shortest_match);

  std::unique_ptr<ZSTD_CCtx_s, Free> context_;
  std::vector<std::uint64_t> values_;
  std::string plain_;
  std::vector<std::size_t> block_ends_;
  std::string compressed_;
  bool has_text_ = false;
  bool can_skim_ = false;
};

// Throws Corrupt rather than read past what is there.
class BlobReader {
 public:
  BlobReader();

  void open(std::string_view blob);
  std::uint64_t get_number();
  std::size_t get_count(std::size_t limit);
  std::string_view get_bytes();

  // Calls use(index, value) for each value.
  template <class Use>
  void get_column(std::size_t count, Use use) {
    const std::uint64_t* values = get_values(count);
    for (std::size_t index = 0; index < count; ++index) use(index, values[index]);
  }
  void skip_column(std::size_t count);

 private:
  struct Free {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  const std::uint64_t* get_values(std::size_t count);
  std::string_view take(std::size_t bytes);

  std::unique_ptr<ZSTD_DCtx_s, Free> context_;
  std::vector<std::uint64_t> values_;
  std::string plain_;
  std::string_view rest_;
};

}  // namespace prof::store
