#pragma once

#include <gelf.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "collector/base/system.hpp"

namespace prof::symbols {

// The kernel's own library, by the names that the loader and /proc give it.
inline bool is_vdso(std::string_view path) { return path == "linux-vdso.so.1" || path == "[vdso]"; }

// A program, a library or a debug file.
class ElfFile {
 public:
  struct Section {
    Elf_Scn* handle = nullptr;
    GElf_Shdr header{};

    explicit operator bool() const { return handle != nullptr; }
  };

  // Null unless it is a 64-bit ELF file that can be read.
  static std::unique_ptr<ElfFile> open(const std::string& path);

  [[nodiscard]] Elf* handle() const { return elf_.get(); }
  [[nodiscard]] const std::vector<GElf_Phdr>& segments() const { return segments_; }
  // One that has its contents in this file.
  [[nodiscard]] Section section(std::string_view name) const;
  // Empty if they are not all there.
  [[nodiscard]] std::string_view bytes(std::uint64_t offset, std::uint64_t size) const;
  [[nodiscard]] std::string_view build_id() const;

 private:
  struct End {
    void operator()(Elf* elf) const { elf_end(elf); }
  };

  Descriptor file_;
  std::string image_;
  std::unique_ptr<Elf, End> elf_;
  std::vector<GElf_Phdr> segments_;
};

}  // namespace prof::symbols
