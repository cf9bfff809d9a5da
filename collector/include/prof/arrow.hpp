// A query's result as a stream of Arrow's C interface, with no Arrow library. Link prof::collector.
#pragma once

#include <prof/detail/arrow_abi.h>
#include <prof/trace.hpp>

#include <memory>
#include <string>

namespace prof {

// Arrow gives a column one type, and SQLite gives each value its own. A table's column keeps its
// declared type. Any other gets the first of null, int64, float64, large_utf8 and large_binary that
// holds all its values exactly, where a number among text is written out. Bytes of text that are
// not UTF-8 become U+FFFD.
class ArrowQuery {
 public:
  // Runs the query once if a column has no declared type, and then keeps a result of up to 16 MiB.
  // `progress` is as for Query, and serves the streams too.
  ArrowQuery(const Trace& trace, std::string sql, Progress progress = {});

  // Starts a stream at the first row. It holds one batch at a time, and may outlive this object.
  // Its calls use the Trace, which belongs to one thread at a time; its batches belong to any.
  void open(ArrowArrayStream& stream) const;

  struct Plan;

 private:
  std::shared_ptr<const Plan> plan_;
};

}  // namespace prof
