#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collector/symbols/elf_file.hpp"
#include "tracer/unwind/call_frame_info.hpp"

namespace prof::symbols {

// A copy of a file's call frame tables. They also tell where a function with no symbol starts.
class FrameIndex {
 public:
  FrameIndex() = default;
  explicit FrameIndex(const ElfFile& file);

  [[nodiscard]] unwind::FrameDescription describe(std::uint64_t address) const;
  // Of a byte of the file, once it is loaded.
  [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t offset) const;

 private:
  [[nodiscard]] unwind::FrameTables tables() const;

  std::vector<GElf_Phdr> loaded_;
  std::string bytes_;
  std::uint64_t address_ = 0;
  std::uint64_t index_ = 0;
  std::vector<unwind::FrameEntry> entries_;  // where the file has no index of its own
};

}  // namespace prof::symbols
