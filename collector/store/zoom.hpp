// Zoom summaries: a lane's rows merged at a resolution of 2^shift nanoseconds.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "collector/store/blob.hpp"
#include "collector/store/row.hpp"

namespace prof::store {

// A summary of level n covers 2^(n * kZoomFanOutBits) chunks.
constexpr unsigned kZoomFanOutBits = 4;
constexpr std::int64_t chunks_under(unsigned level) {
  return std::int64_t{1} << (level * kZoomFanOutBits);
}

struct Cell {
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::int64_t count = 0;
  std::int64_t busy = 0;
  SpanId longest{};
  std::int64_t longest_duration = 0;
  NameId name{};
  unsigned flags = 0;  // Row::kUnfinished and Row::kStall, of any of its rows
  double lowest = 0;
  double highest = 0;
  double last = 0;

  [[nodiscard]] bool has(unsigned flag) const { return (flags & flag) != 0; }
  bool operator==(const Cell&) const = default;
};

// Rows that start in the same aligned bucket become one cell, except that a row longer than a
// bucket keeps a cell to itself. Folding cells again, more coarsely, gives the same result as
// folding their rows, so summaries can be made from summaries.
class Fold {
 public:
  explicit Fold(unsigned shift) : shift_(shift) {}

  // The finest shift that cuts `duration` into at most `buckets`.
  static unsigned shift_for(std::int64_t duration, std::int64_t buckets);

  void add(const Cell& cell);
  void add(const Chunk& chunk, LaneKind kind, std::size_t first, std::size_t last);

  [[nodiscard]] unsigned shift() const { return shift_; }
  [[nodiscard]] const std::vector<Cell>& cells() const { return cells_; }

 private:
  [[nodiscard]] std::int64_t bucket_ns() const { return std::int64_t{1} << shift_; }

  unsigned shift_;
  std::vector<Cell> cells_;
};

std::string_view encode_cells(BlobWriter& writer, const std::vector<Cell>& cells);
std::vector<Cell> decode_cells(BlobReader& reader, std::string_view blob);

}  // namespace prof::store
