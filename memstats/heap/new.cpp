// Every new and delete.
//
// A C++ library's own call malloc, and each other, so that a program can replace a few. Those are
// passed on as they are. An allocator's own would go unseen, so its malloc stands in for them.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>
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

// Null for those that malloc and free stand in for. So do they where there is no next one, as in a
// C program that loads C++ with RTLD_LOCAL.
constinit std::array<std::atomic<void*>, kNames.size()> passed_to{};
constinit std::atomic<bool> are_found = false;

void* module_of(const void* code) {
  Dl_info info{};
  return dladdr(code, &info) != 0 ? info.dli_fbase : nullptr;
}

[[gnu::noinline]] void find_next_operators() {
  const recorder::Guest guest;
  find_next();
  const bool was_inside = std::exchange(this_thread.is_inside, true);
  void* const plain = dlsym(RTLD_NEXT, kNames[0].data());
  if (plain != nullptr && module_of(plain) != module_of(reinterpret_cast<void*>(next.malloc))) {
    for (size_t index = 0; index < kNames.size(); ++index)
      passed_to[index] = dlsym(RTLD_NEXT, kNames[index].data());
  }
  // The first call takes any error, and the second frees it.
  while (dlerror() != nullptr) {
  }
  this_thread.is_inside = was_inside;
  are_found = true;
}

void* next_operator(Operator which) {
  if (!are_found.load(std::memory_order_acquire)) [[unlikely]]
    find_next_operators();
  return passed_to[which.index].load(std::memory_order_relaxed);
}

// The operator that `caller` would have got without us.
void* hidden_operator(Operator which, const void* caller) {
  const char* const name = kNames[which.index].data();
  if (void* const found = dlsym(RTLD_NEXT, name)) return found;
  Dl_info info{};
  void* const library =
      dladdr(caller, &info) != 0 ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return nullptr;
  void* const found = dlsym(library, name);
  dlclose(library);
  return module_of(found) != module_of(&passed_to) ? found : nullptr;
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
    function = hidden_operator(which, __builtin_return_address(0));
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

// A lookup that fails allocates, so a C program is spared it. Others should not have it in the
// middle of their work, since it takes the loader's lock.
void find_next_operators_if_used() {
  for (const link_map* map = _r_debug.r_map; map != nullptr; map = map->l_next) {
    if (std::strstr(map->l_name, "c++.so") != nullptr) next_operator("_Znwm");
  }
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
