// Raw CUPTI buffers as files, so that what a GPU produced can be replayed without one.
//
// A file is a series of entries: a DumpHeader, the buffer with its pointers zeroed, and then for
// each kernel in it a DumpedName and that many bytes.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "tracer/cuda/cupti_library.hpp"

namespace prof::cuda {

struct DumpHeader {
  std::uint64_t cupti_version;
  std::uint64_t started_ns;  // when tracing started, by CUPTI's clock
  std::uint64_t saved_ns;
  std::uint64_t buffer_bytes;
  std::uint64_t records;
  std::uint64_t names;
};

struct DumpedName {
  std::uint64_t record_offset;
  std::uint64_t size;
};

// Appends an entry to FOLDER/PID.cupti. A failure only costs the entry.
void dump_buffer(const std::string& folder, const Cupti& cupti, std::uint64_t started_ns,
                 std::span<std::uint8_t> buffer);

}  // namespace prof::cuda
