#include "tracer/torch/import_table.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <span>

namespace prof::torch {
namespace {

#if defined(__x86_64__)
constexpr std::uint32_t kCallSlot = R_X86_64_JUMP_SLOT;
constexpr std::uint32_t kAddressSlot = R_X86_64_GLOB_DAT;
#else
constexpr std::uint32_t kCallSlot = R_AARCH64_JUMP_SLOT;
constexpr std::uint32_t kAddressSlot = R_AARCH64_GLOB_DAT;
#endif

template <class Target>
Target* at(std::uintptr_t address) {
  return reinterpret_cast<Target*>(address);  // NOLINT(*-int-to-ptr)
}

class Module {
 public:
  explicit Module(const dl_phdr_info& info) : base_(info.dlpi_addr) {
    for (const Elf64_Phdr& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
      if (segment.p_type == PT_DYNAMIC) dynamic_ = at<const Elf64_Dyn>(base_ + segment.p_vaddr);
      if (segment.p_type != PT_GNU_RELRO) continue;
      sealed_start_ = page_of(base_ + segment.p_vaddr);
      sealed_end_ = page_of(base_ + segment.p_vaddr + segment.p_memsz);
    }
  }

  [[nodiscard]] std::size_t redirect(std::string_view symbol, void* replacement) const {
    const auto* symbols = table<Elf64_Sym>(DT_SYMTAB);
    const auto* names = table<char>(DT_STRTAB);
    const std::span calls(table<Elf64_Rela>(DT_JMPREL), value_of(DT_PLTRELSZ) / sizeof(Elf64_Rela));
    const std::span others(table<Elf64_Rela>(DT_RELA), value_of(DT_RELASZ) / sizeof(Elf64_Rela));
    std::size_t count = 0;
    // Most come first and name no symbol, so their pages need not be touched.
    for (const auto& slots :
         {calls, others.subspan(std::min(value_of(DT_RELACOUNT), others.size()))}) {
      for (const Elf64_Rela& slot : slots) {
        const auto type = ELF64_R_TYPE(slot.r_info);
        if (type != kCallSlot && type != kAddressSlot) continue;
        const char* name = names + symbols[ELF64_R_SYM(slot.r_info)].st_name;
        if (symbol == name && write(base_ + slot.r_offset, replacement)) ++count;
      }
    }
    return count;
  }

 private:
  static std::uintptr_t page_of(std::uintptr_t address) {
    return address & -static_cast<std::uintptr_t>(getpagesize());
  }

  [[nodiscard]] std::size_t value_of(std::int64_t tag) const {
    for (const Elf64_Dyn* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  // The loader has made these absolute, unless the section is read-only.
  template <class Entry>
  [[nodiscard]] const Entry* table(std::int64_t tag) const {
    const std::uintptr_t address = value_of(tag);
    return at<const Entry>(address < base_ ? base_ + address : address);
  }

  [[nodiscard]] bool write(std::uintptr_t slot, void* value) const {
    const bool is_sealed = sealed_start_ <= slot && slot < sealed_end_;
    if (is_sealed && mprotect(at<void>(page_of(slot)), 1, PROT_READ | PROT_WRITE) != 0)
      return false;
    __atomic_store_n(at<void*>(slot), value, __ATOMIC_RELEASE);
    if (is_sealed) mprotect(at<void>(page_of(slot)), 1, PROT_READ);
    return true;
  }

  std::uintptr_t base_;
  const Elf64_Dyn* dynamic_ = nullptr;
  std::uintptr_t sealed_start_ = 0;
  std::uintptr_t sealed_end_ = 0;
};

}  // namespace

std::size_t redirect_calls(std::string_view symbol, void* replacement, std::string_view library) {
  std::size_t count = 0;
  auto visit = [&](const dl_phdr_info& info) {
    if (std::string_view(info.dlpi_name).ends_with(library))
      count += Module(info).redirect(symbol, replacement);
  };
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* visitor) {
        (*static_cast<decltype(visit)*>(visitor))(*info);
        return 0;
      },
      &visit);
  return count;
}

}  // namespace prof::torch
