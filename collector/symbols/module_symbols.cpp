#include "collector/symbols/module_symbols.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <elfutils/libdwelf.h>
#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "collector/symbols/demangle.hpp"

namespace prof::symbols {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<ElfFile> open_if_same(const std::string& path, std::string_view build_id) {
  std::unique_ptr<ElfFile> file = ElfFile::open(path);
  return file && (build_id.empty() || file->build_id() == build_id) ? std::move(file) : nullptr;
}

// Where GDB looks. No debuginfod server is asked, since the program would wait for the download.
std::unique_ptr<ElfFile> find_debug_file(const fs::path& path, std::string_view build_id,
                                         const ElfFile* file) {
  if (build_id.empty()) return nullptr;
  const char* const given = std::getenv(kDebugPathVariable);
  std::vector<std::string> roots =
      absl::StrSplit(given != nullptr ? given : "", ':', absl::SkipEmpty());
  roots.emplace_back("/usr/lib/debug");
  const std::string hex = absl::BytesToHexString(std::string(build_id));
  GElf_Word checksum = 0;
  const char* const link =
      file != nullptr ? dwelf_elf_gnu_debuglink(file->handle(), &checksum) : nullptr;

  std::vector<fs::path> places;
  if (link != nullptr) places = {path.parent_path() / link, path.parent_path() / ".debug" / link};
  for (const fs::path root : roots) {
    places.push_back(root / ".build-id" / hex.substr(0, 2) / (hex.substr(2) + ".debug"));
    if (link != nullptr) places.push_back(root / path.parent_path().relative_path() / link);
  }
  for (const fs::path& place : places) {
    if (place == path) continue;
    if (std::unique_ptr<ElfFile> found = open_if_same(place, build_id)) return found;
  }
  return nullptr;
}

bool has_dwarf(const ElfFile* file) {
  return file != nullptr && (file->section(".debug_info") || file->section(".zdebug_info"));
}

}  // namespace

ModuleSymbols::ModuleSymbols(const std::string& path, std::string_view build_id)
    : name_(fs::path(path).filename()), file_(open_if_same(path, build_id)) {
  if (file_) frames_ = FrameIndex(*file_);
  if (!has_dwarf(file_.get())) debug_file_ = find_debug_file(path, build_id, file_.get());
  if (const ElfFile* source = debug_file_ ? debug_file_.get() : file_.get(); has_dwarf(source))
    debug_info_ = DebugInfo(*source);
  for (const auto& [file, name] :
       {std::pair(debug_file_.get(), ".symtab"), std::pair(file_.get(), ".symtab"),
        std::pair(file_.get(), ".dynsym")}) {
    if (const auto section = file != nullptr ? file->section(name) : ElfFile::Section{}) {
      symbols_ = SymbolTable(*file, section);
      break;
    }
  }
}

std::vector<Call> ModuleSymbols::calls_at(std::uint64_t address) {
  std::vector<Call> calls = debug_info_.calls_at(address);
  const std::uint64_t start = frames_.describe(address).function;
  // DWARF has only the last part of the name of a function that is local to its file.
  if (const std::string_view symbol = symbols_.find(address, start); !symbol.empty())
    calls[0].function = symbol;
  for (Call& call : calls) {
    call.function = call.function.empty()
                        ? fmt::format("{}+{:#x}", name_, start != 0 ? start : address)
                        : demangled(call.function);
  }
  return calls;
}

}  // namespace prof::symbols
