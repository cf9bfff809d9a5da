#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "collector/symbols/elf_file.hpp"

namespace prof::symbols {

// The functions of a file that outlives this, in order of address.
class SymbolTable {
 public:
  SymbolTable() = default;
  SymbolTable(const ElfFile& file, const ElfFile::Section& section);

  // Mangled, and without what a compiler adds to the name of a copy. Empty if none covers the
  // address: in a stripped file the nearest name is usually another function's. `function` is where
  // its function starts, if that is known.
  [[nodiscard]] std::string_view find(std::uint64_t address, std::uint64_t function) const;

 private:
  struct Symbol {
    std::uint64_t address;
    std::uint64_t size;
    const char* name;
  };

  std::vector<Symbol> symbols_;
};

}  // namespace prof::symbols
