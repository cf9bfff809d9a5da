#include "tracer/recorder/code_map.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <optional>
#include <span>

#include "tracer/recorder/own_pages.hpp"
#include "tracer/recorder/process_recorder.hpp"
#include "tracer/unwind/build_id.hpp"
#include "tracer/unwind/call_frame_info.hpp"
#include "tracer/wire/hash.hpp"
#include "tracer/wire/stack_calls.hpp"

namespace prof::recorder {
namespace {

constexpr std::size_t kPageBytes = 4096;

template <class Target>
const Target* pointer_to(std::uint64_t address) {
  return reinterpret_cast<const Target*>(address);  // NOLINT(performance-no-int-to-ptr)
}
std::uint64_t number_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

struct Object {
  const char* name;  // empty for the program itself
  std::uint64_t bias;
  const void* start;
  const void* frame_index;
};

#if __GLIBC_PREREQ(2, 35)
std::optional<Object> object_at(std::uint64_t pc) {
  dl_find_object found;
  if (_dl_find_object(const_cast<void*>(pointer_to<void>(pc)), &found) != 0) return std::nullopt;
  return Object{found.dlfo_link_map->l_name, found.dlfo_link_map->l_addr, found.dlfo_map_start,
                found.dlfo_eh_frame};
}
#else
// This takes the loader's lock, for want of anything better.
std::optional<Object> object_at(std::uint64_t pc) {
  std::pair<std::uint64_t, std::optional<Object> > search{pc, std::nullopt};
  const auto visit = [](dl_phdr_info* info, std::size_t, void* context) {
    auto& [wanted, found] = *static_cast<decltype(search)*>(context);
    Object object{info->dlpi_name, info->dlpi_addr, nullptr, nullptr};
    bool holds = false;
    for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      const std::uint64_t start = object.bias + segment.p_vaddr;
      if (segment.p_type == PT_GNU_EH_FRAME) object.frame_index = pointer_to<void>(start);
      if (segment.p_type != PT_LOAD) continue;
      if (object.start == nullptr) object.start = pointer_to<void>(start);
      holds |= wanted - start < segment.p_memsz;
    }
    if (holds) found = object;
    return holds ? 1 : 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.second;
}
#endif

std::span<const Elf64_Phdr> segments_of(const Object& object) {
  if (object.name[0] == '\0')
    return {pointer_to<Elf64_Phdr>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  const auto& header = *static_cast<const Elf64_Ehdr*>(object.start);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr) > kPageBytes) {
    return {};
  }
  return {pointer_to<Elf64_Phdr>(number_of(object.start) + header.e_phoff), header.e_phnum};
}

std::string_view build_id_of(const Object& object) {
  for (const Elf64_Phdr& segment : segments_of(object)) {
    if (segment.p_type != PT_NOTE) continue;
    const std::string_view id =
        unwind::build_id_in({pointer_to<char>(object.bias + segment.p_vaddr), segment.p_memsz});
    if (!id.empty() && id.size() <= UINT8_MAX) return id;
  }
  return "";
}

// Tools such as patchelf move the two tables into different segments, so this spans them all.
unwind::FrameTables tables_of(const Object& object) {
  std::uint64_t start = UINT64_MAX;
  std::uint64_t end = 0;
  for (const Elf64_Phdr& segment : segments_of(object)) {
    if (segment.p_type != PT_LOAD) continue;
    start = std::min(start, object.bias + segment.p_vaddr);
    end = std::max(end, object.bias + segment.p_vaddr + segment.p_filesz);
  }
  if (end == 0) return {};
  return {{pointer_to<std::uint8_t>(start), end - start}, start, number_of(object.frame_index)};
}

// Only a module's first page is sure to be there when another has taken its place.
std::string_view in_first_page(const Object& object, std::string_view bytes) {
  return number_of(bytes.data()) - number_of(object.start) <= kPageBytes - bytes.size() ? bytes
                                                                                        : "";
}

std::uint64_t identity_of(const Object& object, std::string_view build_id) {
  return XXH3_64bits(object.name, std::strlen(object.name)) +
         3 * XXH3_64bits(build_id.data(), build_id.size());
}

// For a library with a relative name. The program may have changed its folder since it was loaded,
// so the kernel is asked first. Returns the end of the path.
[[gnu::nonnull]] char* write_whole_path(const Object& object, std::string_view name, char* path) {
  const std::span<const Elf64_Phdr> segments = segments_of(object);
  if (const auto first = std::ranges::find(segments, PT_LOAD, &Elf64_Phdr::p_type);
      first != segments.end()) {
    const std::uint64_t stop = object.bias + first->p_vaddr + first->p_filesz;
    std::array<char, 64> link{};
    char* end = std::ranges::copy(std::string_view("/proc/self/map_files/"), link.data()).out;
    end = std::to_chars(end, end + 16, number_of(object.start), 16).ptr;
    *end++ = '-';
    std::to_chars(end, end + 16, stop + -stop % getauxval(AT_PAGESZ), 16);
    if (const ssize_t size = readlink(link.data(), path, PATH_MAX); size > 0) return path + size;
  }
  if (getcwd(path, PATH_MAX) != nullptr) {
    path += std::strlen(path);
    *path++ = '/';
  }
  return std::ranges::copy(name, path).out;
}

// Returns its number on the wire, or 0.
std::uint32_t announce(const Object& object, std::string_view build_id) {
  constexpr std::size_t kBytes = 3 * PATH_MAX;
  const Guest guest;
  auto* const text = static_cast<char*>(map_pages(kBytes));
  if (text == nullptr) return 0;
  text[0] = static_cast<char>(build_id.size());
  char* end = std::ranges::copy(build_id, text + 1).out;
  const std::string_view name(object.name, strnlen(object.name, PATH_MAX));
  if (name.empty()) {
    end += std::max<ssize_t>(readlink("/proc/self/exe", end, PATH_MAX), 0);
  } else if (name[0] == '/' || number_of(object.start) == getauxval(AT_SYSINFO_EHDR)) {
    end = std::ranges::copy(name, end).out;
  } else {
    end = write_whole_path(object, name, end);
  }
  std::uint32_t site = 0;
  const std::uint32_t number = process.register_site(&site, {text, end}, wire::kModuleKind);
  unmap_pages(text, kBytes);
  return number;
}

}  // namespace

constinit CodeMap code_map;

struct CodeMap::Loaded : Object {};

void CodeMap::note_permanent_modules() {
  std::uint32_t count = 0;
  for (const link_map* map = _r_debug.r_map->l_next; map != nullptr; map = map->l_next) ++count;
  std::uint32_t none = 0;
  permanent_libraries_.compare_exchange_strong(none, count);
}

bool CodeMap::ask_loader(ModuleSlot slot, std::uint64_t pc, std::uint64_t epoch) {
  Module& known = modules_[slot % kCanUnload];
  const std::optional<Object> object = object_at(pc);
  const bool is_same =
      object && object->start == known.start && object->frame_index == known.frame_index &&
      identity_of(*object, {known.build_id, known.build_id_size}) == known.identity;
  if (is_same && epoch != 0) known.seen_in.store(epoch, std::memory_order_relaxed);
  return is_same;
}

// Two threads can add the same module. The collector sees that by its text.
ModuleSlot CodeMap::add_module(const Loaded& loaded) {
  const std::string_view build_id = build_id_of(loaded);
  const std::string_view checked = in_first_page(loaded, build_id);
  const std::uint64_t identity = identity_of(loaded, checked);
  const std::size_t count = std::min<std::size_t>(module_count_ + 1, modules_.size());
  std::uint32_t number = 0;
  for (std::size_t slot = 1; slot < count; ++slot) {
    const Module& known = modules_[slot];
    if (!known.is_filled.load(std::memory_order_acquire) || known.identity != identity) continue;
    if (known.start == loaded.start && known.frame_index == loaded.frame_index) return known.slot;
    number = known.number;
  }
  if (count == modules_.size()) return 0;
  if (number == 0) number = announce(loaded, build_id);
  const std::uint32_t slot = number != 0 ? ++module_count_ : 0;
  if (slot == 0 || slot >= modules_.size()) return 0;

  Module& added = modules_[slot];
  const link_map* map = _r_debug.r_map;
  for (std::uint32_t left = permanent_libraries_; left > 0 && map->l_name != loaded.name; --left)
    map = map->l_next;
  added.slot = static_cast<ModuleSlot>(slot + (map->l_name != loaded.name ? kCanUnload : 0));
  added.frame_bias = wire::make_frame(number, 0) - loaded.bias;
  added.number = number;
  added.build_id = checked.data();
  added.build_id_size = static_cast<std::uint8_t>(checked.size());
  added.start = loaded.start;
  added.frame_index = loaded.frame_index;
  added.identity = identity;
  added.is_filled.store(true, std::memory_order_release);
  return added.slot;
}

Code CodeMap::learn(std::uint64_t pc) {
  const std::optional<Object> object = object_at(pc);
  if (!object) return {};
  const unwind::FrameDescription found = unwind::describe_frame(tables_of(*object), pc);
  Code code{.rule = found.rule, .module = add_module({*object})};
  // The loader's entry point, which calls libraries' constructors, has no table to say that it is.
  if (found.function == 0 && object->bias == _r_debug.r_ldbase)
    code.rule = {0, 0, {unwind::Base::Undefined}, {}};
  if (code.module == 0) return {};
  remember(pc, code);
  return code;
}

void CodeMap::remember(std::uint64_t pc, Code code) {
  Set& set = set_of(pc);
  auto entry = std::ranges::find_if(set, [pc](const Entry& one) {
    const std::uint64_t key = one.key ^ one.rule * kOdd;
    return key == 0 || key >> 16 == pc;
  });
  if (entry == set.end()) entry = set.begin() + replacements_++ % set.size();
  const auto rule = std::bit_cast<std::uint64_t>(code.rule);
  entry->rule.store(rule, std::memory_order_release);
  entry->key.store((pc << 16 | code.module) ^ rule * kOdd, std::memory_order_release);
}

}  // namespace prof::recorder
