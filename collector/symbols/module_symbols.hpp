#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collector/symbols/debug_info.hpp"
#include "collector/symbols/frame_index.hpp"
#include "collector/symbols/symbol_table.hpp"

namespace prof::symbols {

// More folders of debug files, beside /usr/lib/debug, with colons between them.
constexpr const char* kDebugPathVariable = "PROF_DEBUG_PATH";

// All that one program or library, and its separate debug file, say about its code.
class ModuleSymbols {
 public:
  // A file at `path` with another build id has been replaced since it was loaded, and is not used.
  ModuleSymbols(const std::string& path, std::string_view build_id);

  [[nodiscard]] bool is_found() const { return file_ || debug_file_; }
  // As DebugInfo::calls_at(), demangled. A function with no name is called by its module and its
  // start, as in "libz.so.1+0x3a40".
  std::vector<Call> calls_at(std::uint64_t address);

 private:
  std::string name_;
  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<ElfFile> debug_file_;
  FrameIndex frames_;
  SymbolTable symbols_;
  DebugInfo debug_info_;
};

}  // namespace prof::symbols
