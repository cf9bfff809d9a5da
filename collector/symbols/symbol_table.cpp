#include "collector/symbols/symbol_table.hpp"

#include <algorithm>
#include <tuple>

namespace prof::symbols {
namespace {

std::string_view without_suffix(std::string_view name) {
  for (const char* suffix :
       {"@", ".cold", ".constprop.", ".isra.", ".part.", ".lto_priv.", ".llvm.", ".localalias"}) {
    name = name.substr(0, name.find(suffix, 1));
  }
  return name;
}

// Of several names for one function, people know "malloc" and not "__libc_malloc".
auto obscurity_of(std::string_view name) {
  return std::tuple(name.find_first_not_of('_'), name.size(), name);
}

}  // namespace

SymbolTable::SymbolTable(const ElfFile& file, const ElfFile::Section& section) {
  Elf_Data* const data = elf_getdata(section.handle, nullptr);
  GElf_Sym symbol;
  for (int index = 0; data != nullptr && gelf_getsym(data, index, &symbol) != nullptr; ++index) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF) continue;
    if (const char* name = elf_strptr(file.handle(), section.header.sh_link, symbol.st_name))
      symbols_.push_back({symbol.st_value, symbol.st_size, name});
  }
  std::ranges::sort(symbols_, {}, &Symbol::address);
}

std::string_view SymbolTable::find(std::uint64_t address, std::uint64_t function) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  if (after == symbols_.begin()) return {};
  std::string_view best;
  for (const Symbol& symbol :
       std::ranges::equal_range(symbols_, after[-1].address, {}, &Symbol::address)) {
    if (address - symbol.address >= symbol.size && symbol.address != function) continue;
    const std::string_view name = without_suffix(symbol.name);
    if (best.empty() || obscurity_of(name) < obscurity_of(best)) best = name;
  }
  return best;
}

}  // namespace prof::symbols
