// Every new and delete.
//
// A C++ library's own call malloc, and each other, so that a program can replace a few. Those are
// passed on as they are. An allocator's own would go unseen, so its malloc stands in for them.
// Those that the process starts without are withdrawn, since a library that is loaded later must
// get its own.
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <span>
#include <string_view>
#include <utility>

#include "memstats/heap/blocks.hpp"
#include "tracer/recorder/guest.hpp"

namespace prof::heap {
namespace {

using std::align_val_t;
using std::nothrow_t;
using std::size_t;

constexpr std::array<std::string_view, 20> kNames{"_Znwm",
                                                  "_Znam",
                                                  "_ZnwmRKSt9nothrow_t",
                                                  "_ZnamRKSt9nothrow_t",
                                                  "_ZnwmSt11align_val_t",
                                                  "_ZnamSt11align_val_t",
                                                  "_ZnwmSt11align_val_tRKSt9nothrow_t",
                                                  "_ZnamSt11align_val_tRKSt9nothrow_t",
                                                  "_ZdlPv",
                                                  "_ZdaPv",
                                                  "_ZdlPvm",
                                                  "_ZdaPvm",
                                                  "_ZdlPvRKSt9nothrow_t",
                                                  "_ZdaPvRKSt9nothrow_t",
                                                  "_ZdlPvSt11align_val_t",
                                                  "_ZdaPvSt11align_val_t",
                                                  "_ZdlPvmSt11align_val_t",
                                                  "_ZdaPvmSt11align_val_t",
                                                  "_ZdlPvSt11align_val_tRKSt9nothrow_t",
                                                  "_ZdaPvSt11align_val_tRKSt9nothrow_t"};

struct Operator {
  // NOLINTNEXTLINE(*-explicit-*): a name that is not in the list fails to compile.
  consteval Operator(const char* name)
      : index(static_cast<size_t>(
            &kNames.at(static_cast<size_t>(std::ranges::find(kNames, name) - kNames.begin())) -
            kNames.data())) {}
  size_t index;
};

constinit std::array<std::atomic<void*>, kNames.size()> hidden{};
// Null for those that malloc and free stand in for.
constinit std::array<std::atomic<void*>, kNames.size()> passed_to{};
constinit std::atomic<bool> are_found = false;

void* module_of(const void* code) {
  Dl_info info{};
  return dladdr(code, &info) != 0 ? info.dli_fbase : nullptr;
}

// Our entry in the table of dynamic symbols, unless the program's own definition comes first.
Elf64_Sym* own_symbol(const char* name) {
  Dl_info info{};
  void* symbol = nullptr;
  const bool is_ours = dladdr1(dlsym(RTLD_DEFAULT, name), &info, &symbol, RTLD_DL_SYMENT) != 0 &&
                       info.dli_fbase == module_of(&hidden);
  return is_ours ? static_cast<Elf64_Sym*>(symbol) : nullptr;
}

// The loader passes over a local symbol. Only the process can tell which it needs, so this cannot
// be left to the choice of what to preload.
void withdraw(std::span<Elf64_Sym* const> symbols) {
  if (symbols.empty()) return;
  char* const base = static_cast<char*>(module_of(&hidden));
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(base);
  for (const Elf64_Phdr& segment :
       std::span(reinterpret_cast<const Elf64_Phdr*>(base + header.e_phoff), header.e_phnum)) {
    if (segment.p_type != PT_LOAD ||
        number_of(symbols[0]) - number_of(base + segment.p_vaddr) >= segment.p_memsz) {
      continue;
    }
    const size_t lead = segment.p_vaddr % static_cast<size_t>(getpagesize());
    char* const start = base + segment.p_vaddr - lead;
    const int usual = PROT_READ | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0) |
                      ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0);
    if (mprotect(start, lead + segment.p_memsz, usual | PROT_WRITE) != 0) return;
    for (Elf64_Sym* const symbol : symbols) symbol->st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
    mprotect(start, lead + segment.p_memsz, usual);
  }
}

void* next_operator(Operator which) {
  if (!are_found.load(std::memory_order_acquire)) [[unlikely]]
    find_next_operators();
  return passed_to[which.index].load(std::memory_order_relaxed);
}

void* next_allocation(size_t bytes) { return next.malloc(bytes); }
void* next_allocation(size_t bytes, const nothrow_t&) { return next.malloc(bytes); }
void* next_allocation(size_t bytes, align_val_t alignment, const nothrow_t& = nothrow_t()) {
  void* block = nullptr;
  const int error =
      next.posix_memalign(&block, std::max(static_cast<size_t>(alignment), sizeof block), bytes);
  if (error != 0) errno = error;
  return block;
}

template <class... More>
[[gnu::always_inline]] inline void* make(Operator which, size_t bytes, More... more) {
  using Function = void* (*)(size_t, More...);
  void* function = next_operator(which);
  if (function == nullptr) {
    if (void* const block = allocate(bytes, [=] { return next_allocation(bytes, more...); }))
      return block;
    // It calls the program's new-handler, and throws.
    function = hidden[which.index];
    if (function == nullptr && !(std::is_same_v<More, const nothrow_t&> || ...)) std::abort();
    if (function == nullptr) return nullptr;
  }
  return reinterpret_cast<Function>(function)(bytes, more...);
}

template <class... More>
[[gnu::always_inline]] inline void unmake(Operator which, void* block, More... more) {
  void* const function = next_operator(which);
  if (function == nullptr) return release(block);
  reinterpret_cast<void (*)(void*, More...)>(function)(block, more...);
}

}  // namespace

[[gnu::noinline]] void find_next_operators() {
  static constinit std::atomic<bool> has_begun = false;
  if (has_begun.exchange(true)) return;
  const recorder::Guest guest;
  find_next();
  const bool was_inside = std::exchange(this_thread.is_inside, true);
  std::array<Elf64_Sym*, kNames.size()> unneeded{};
  size_t count = 0;
  for (size_t index = 0; index < kNames.size(); ++index) {
    hidden[index] = dlsym(RTLD_NEXT, kNames[index].data());
    if (hidden[index] != nullptr) continue;
    if (Elf64_Sym* const symbol = own_symbol(kNames[index].data())) unneeded[count++] = symbol;
  }
  withdraw({unneeded.data(), count});
  // A lookup that succeeds also frees the error of the last that failed.
  const void* const allocator = module_of(dlsym(RTLD_NEXT, "malloc"));
  if (module_of(hidden[0]) != allocator) {
    for (size_t index = 0; index < kNames.size(); ++index) passed_to[index] = hidden[index].load();
  }
  this_thread.is_inside = was_inside;
  are_found = true;
}

}  // namespace prof::heap

using prof::heap::make;
using prof::heap::unmake;
using Aligned = std::align_val_t;
using NoThrow = const std::nothrow_t&;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* operator new(size_t bytes) { return make("_Znwm", bytes); }
void* operator new[](size_t bytes) { return make("_Znam", bytes); }
void* operator new(size_t bytes, NoThrow tag) noexcept {
  return make<NoThrow>("_ZnwmRKSt9nothrow_t", bytes, tag);
}
void* operator new[](size_t bytes, NoThrow tag) noexcept {
  return make<NoThrow>("_ZnamRKSt9nothrow_t", bytes, tag);
}
void* operator new(size_t bytes, Aligned to) { return make("_ZnwmSt11align_val_t", bytes, to); }
void* operator new[](size_t bytes, Aligned to) { return make("_ZnamSt11align_val_t", bytes, to); }
void* operator new(size_t bytes, Aligned to, NoThrow tag) noexcept {
  return make<Aligned, NoThrow>("_ZnwmSt11align_val_tRKSt9nothrow_t", bytes, to, tag);
}
void* operator new[](size_t bytes, Aligned to, NoThrow tag) noexcept {
  return make<Aligned, NoThrow>("_ZnamSt11align_val_tRKSt9nothrow_t", bytes, to, tag);
}

void operator delete(void* block) noexcept { unmake("_ZdlPv", block); }
void operator delete[](void* block) noexcept { unmake("_ZdaPv", block); }
void operator delete(void* block, size_t bytes) noexcept { unmake("_ZdlPvm", block, bytes); }
void operator delete[](void* block, size_t bytes) noexcept { unmake("_ZdaPvm", block, bytes); }
void operator delete(void* block, NoThrow tag) noexcept {
  unmake<NoThrow>("_ZdlPvRKSt9nothrow_t", block, tag);
}
void operator delete[](void* block, NoThrow tag) noexcept {
  unmake<NoThrow>("_ZdaPvRKSt9nothrow_t", block, tag);
}
void operator delete(void* block, Aligned to) noexcept {
  unmake("_ZdlPvSt11align_val_t", block, to);
}
void operator delete[](void* block, Aligned to) noexcept {
  unmake("_ZdaPvSt11align_val_t", block, to);
}
void operator delete(void* block, size_t bytes, Aligned to) noexcept {
  unmake("_ZdlPvmSt11align_val_t", block, bytes, to);
}
void operator delete[](void* block, size_t bytes, Aligned to) noexcept {
  unmake("_ZdaPvmSt11align_val_t", block, bytes, to);
}
void operator delete(void* block, Aligned to, NoThrow tag) noexcept {
  unmake<Aligned, NoThrow>("_ZdlPvSt11align_val_tRKSt9nothrow_t", block, to, tag);
}
void operator delete[](void* block, Aligned to, NoThrow tag) noexcept {
  unmake<Aligned, NoThrow>("_ZdaPvSt11align_val_tRKSt9nothrow_t", block, to, tag);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
