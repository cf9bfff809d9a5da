#include "collector/symbols/debug_info.hpp"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>

namespace prof::symbols {
namespace {

// A damaged file can nest without end.
constexpr int kDeepest = 200;

const char* text_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

std::uint32_t number_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
  return static_cast<std::uint32_t>(number);
}

std::string name_of(Dwarf_Die& function) {
  // In C the linkage name is an alias, such as glibc's "__GI___strdup".
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
    const char* const text = text_of(function, name);
    if (text != nullptr && std::string_view(text).starts_with("_Z")) return text;
  }
  const char* const text = text_of(function, DW_AT_name);
  return text != nullptr ? text : "";
}

std::string path_of(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  const char* const folder = text_of(unit, DW_AT_comp_dir);
  const std::filesystem::path base = folder != nullptr && folder[0] == '/' ? folder : "";
  return (base / file).lexically_normal();
}

// Moves `scope` to the block or the inlined function in it that has the address.
bool enter_scope(Dwarf_Die& scope, std::uint64_t address) {
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
        dwarf_haspc(&child, address) == 1) {
      scope = child;
      return true;
    }
  }
  return false;
}

}  // namespace

DebugInfo::DebugInfo(const ElfFile& file)
    : dwarf_(dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr)) {
  Dwarf_Die entry;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
    if (entry.cu != nullptr) add_ranges(entry, units_);
  }
  std::ranges::sort(units_, {}, &Range::start);
}

void DebugInfo::add_ranges(Dwarf_Die entry, Ranges& ranges) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = dwarf_ranges(&entry, 0, &base, &start, &end); next > 0;
       next = dwarf_ranges(&entry, next, &base, &start, &end)) {
    // The linker leaves the code that it dropped at 0 or 1.
    if (start > 1 && end > start) ranges.push_back({start, end, entry});
  }
}

// At any depth, since a lambda's code is in a class in a function.
void DebugInfo::add_functions(Dwarf_Die parent, Ranges& ranges, int depth) {
  if (depth > kDeepest) return;
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) add_ranges(child, ranges);
    if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
      add_functions(child, ranges, depth + 1);
  }
}

DebugInfo::Range* DebugInfo::find(Ranges& ranges, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &Range::start);
  return after != ranges.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

std::vector<Call> DebugInfo::calls_at(std::uint64_t address) {
  std::vector<Call> calls(1);
  Range* const in_unit = find(units_, address);
  if (in_unit == nullptr) return calls;
  Dwarf_Die& unit = in_unit->entry;
  const auto [known, is_new] = functions_.try_emplace(unit.addr);
  if (is_new) {
    add_functions(unit, known->second, 0);
    std::ranges::sort(known->second, {}, &Range::start);
  }

  if (const Range* const function = find(known->second, address)) {
    Dwarf_Die scope = function->entry;
    calls[0].function = name_of(scope);
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&unit, &files, nullptr);
    for (int depth = 0; depth < kDeepest && enter_scope(scope, address); ++depth) {
      if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
      calls.back().file =
          path_of(unit, dwarf_filesrc(files, number_of(scope, DW_AT_call_file), nullptr, nullptr));
      calls.back().line = number_of(scope, DW_AT_call_line);
      calls.push_back({.function = name_of(scope)});
    }
  }
  int line = 0;
  if (Dwarf_Line* const row = dwarf_getsrc_die(&unit, address); dwarf_lineno(row, &line) == 0) {
    calls.back().file = path_of(unit, dwarf_linesrc(row, nullptr, nullptr));
    calls.back().line = static_cast<std::uint32_t>(line);
  }
  return calls;
}

}  // namespace prof::symbols
