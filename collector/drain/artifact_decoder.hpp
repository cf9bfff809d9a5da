#pragma once

#include <string>

#include "collector/tree/trace_builder.hpp"

namespace prof::drain {

// Puts a thread's messages about kernel groups together from their parts, and stores them. One that
// lacks a part is passed over: that was counted as dropped, or came before the reader did.
class ArtifactDecoder {
 public:
  void add_part(std::uint64_t offset, std::string_view part);
  // Returns false if it makes no sense.
  bool finish(tree::TraceBuilder& builder, ProcessId process, std::int64_t time,
              std::uint64_t size);

 private:
  std::string message_;
};

}  // namespace prof::drain
