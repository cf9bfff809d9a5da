#pragma once

#include <absl/container/flat_hash_map.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "collector/symbols/elf_file.hpp"

namespace prof::symbols {

// Where a function was when it made a call, or was interrupted. What is not known is empty, or 0.
struct Call {
  std::string function;
  std::string file;
  std::uint32_t line = 0;
};

// The DWARF of a file that outlives this. libdw's own search for an address walks a whole unit each
// time, and needs .debug_aranges, which Clang leaves out. So this keeps indexes of its own.
class DebugInfo {
 public:
  DebugInfo() = default;
  explicit DebugInfo(const ElfFile& file);

  // The function that has the code, and then each that was inlined there. Names are mangled.
  std::vector<Call> calls_at(std::uint64_t address);

 private:
  struct Range {
    std::uint64_t start;
    std::uint64_t end;
    Dwarf_Die entry;
  };
  using Ranges = std::vector<Range>;
  struct End {
    void operator()(Dwarf* dwarf) const { dwarf_end(dwarf); }
  };

  static void add_ranges(Dwarf_Die entry, Ranges& ranges);
  static void add_functions(Dwarf_Die parent, Ranges& ranges, int depth);
  static Range* find(Ranges& ranges, std::uint64_t address);

  std::unique_ptr<Dwarf, End> dwarf_;
  Ranges units_;
  absl::flat_hash_map<const void*, Ranges> functions_;  // by unit, once it is asked about
};

}  // namespace prof::symbols
