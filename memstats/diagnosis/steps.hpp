#pragma once

#include <prof/trace.hpp>

#include <vector>

#include "collector/store/store_reader.hpp"

namespace prof::memstats {

// The ends of a process's steps within a time, by number, without reading them all.
class StepEnds {
 public:
  StepEnds(const Trace& trace, ProcessId process, TimeRange range);

  [[nodiscard]] std::int64_t count() const { return last_ - first_; }
  // How many came before the first of them.
  [[nodiscard]] std::int64_t earlier() const { return first_; }
  [[nodiscard]] std::int64_t time_of(std::int64_t step) const { return end_of(first_ + step); }

 private:
  [[nodiscard]] std::int64_t end_of(std::int64_t row) const;
  [[nodiscard]] std::int64_t rows_ended_before(std::int64_t time) const;

  store::StoreReader& reader_;
  std::vector<store::ChunkRef> chunks_;
  std::vector<std::int64_t> rows_before_{0};  // each chunk, and the end
  std::int64_t first_ = 0;
  std::int64_t last_ = 0;
};

}  // namespace prof::memstats
