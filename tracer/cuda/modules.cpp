#include "tracer/cuda/modules.hpp"

#include <elf.h>

#include <cstring>
#include <optional>

namespace prof::cuda {
namespace {

// Null unless the thread is loading PTX.
__thread const char* loading_ptx __attribute__((tls_model("initial-exec")));

template <class Item>
std::optional<Item> item_at(std::string_view file, std::uint64_t offset) {
  if (offset > file.size() || file.size() - offset < sizeof(Item)) return std::nullopt;
  Item item;
  std::memcpy(&item, file.data() + offset, sizeof item);
  return item;
}

// A cubin is an ELF file, whose kernels are the functions that are marked as entry points.
std::vector<std::string> kernels_in(std::string_view cubin, const Elf64_Ehdr& header) {
  constexpr unsigned kEntryPoint = 0x10;
  const auto section_at = [&](std::uint64_t index) {
    return item_at<Elf64_Shdr>(cubin, header.e_shoff + index * sizeof(Elf64_Shdr))
        .value_or(Elf64_Shdr{});
  };
  std::vector<std::string> kernels;
  for (unsigned index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr symbols = section_at(index);
    if (symbols.sh_type != SHT_SYMTAB) continue;
    const std::uint64_t names = section_at(symbols.sh_link).sh_offset;
    for (std::uint64_t offset = 0; offset < symbols.sh_size; offset += sizeof(Elf64_Sym)) {
      const std::optional<Elf64_Sym> symbol = item_at<Elf64_Sym>(cubin, symbols.sh_offset + offset);
      if (!symbol || names + symbol->st_name >= cubin.size()) break;
      if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || (symbol->st_other & kEntryPoint) == 0)
        continue;
      const std::string_view name = cubin.substr(names + symbol->st_name);
      kernels.emplace_back(name.substr(0, name.find('\0')));
    }
  }
  return kernels;
}

// It is in the lowest byte of the flags, or from version 8 of the ABI in the next.
std::string architecture_of(const Elf64_Ehdr& header) {
  return "sm_" +
         std::to_string(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
}

}  // namespace

// The others are cubins and fat binaries, which start with 0x7f, 0x50 or 0xb1. PTX starts with a
// comment, a directive or space, and ends in NUL.
void Modules::begin_load(const char* image) {
  const bool is_ptx = image != nullptr && std::string_view("/. \t\r\n").contains(*image);
  loading_ptx = is_ptx ? image : nullptr;
}

std::string Modules::label_of(CUcontext context) const {
  std::uint32_t device = 0;
  cupti_.device_id(context, &device);
  return "cuda:" + std::to_string(device);
}

void Modules::attach_ptx(const std::string& device, const std::string& group) const {
  if (loading_ptx == nullptr) return;
  const prof_artifact ptx{
      .kind = PROF_ARTIFACT_PTX, .data = loading_ptx, .size = std::strlen(loading_ptx)};
  if (host_.wants_artifact(ptx.kind, ptx.size) != 0)
    host_.attach_artifact(device.c_str(), group.c_str(), &ptx);
}

void Modules::end_load(CUcontext context, const std::string& call, int status) noexcept {
  if (status != 0 && loading_ptx != nullptr) {
    try {
      const std::string device = label_of(context);
      const std::string group = "failed module " + std::to_string(++failures_);
      const std::string message = "CUDA error " + std::to_string(status);
      const prof_artifact failure{
          .kind = PROF_ARTIFACT_BINARY, .failure = message.c_str(), .command = call.c_str()};
      attach_ptx(device, group);
      host_.attach_artifact(device.c_str(), group.c_str(), &failure);
    } catch (const std::bad_alloc&) {
      host_.warn(&host_, "there was no memory to describe a module");
    }
  }
  loading_ptx = nullptr;
}

void Modules::on_loaded(const CUpti_ResourceData& resource) noexcept try {
  const auto* module = static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor);
  if (module == nullptr || module->pCubin == nullptr) return;
  const std::string_view cubin(module->pCubin, module->cubinSize);
  const std::optional<Elf64_Ehdr> header = item_at<Elf64_Ehdr>(cubin, 0);
  if (!header || !cubin.starts_with(ELFMAG)) return;
  const bool is_wanted = host_.wants_artifact(PROF_ARTIFACT_BINARY, cubin.size()) != 0;
  if (!is_wanted && loading_ptx == nullptr) return;

  const std::string device = label_of(resource.context);
  const std::string group = "module " + std::to_string(module->moduleId);
  backend::describe_group(host_, {.device = device.c_str(), .name = group.c_str()},
                          kernels_in(cubin, *header), cubin, architecture_of(*header));
  attach_ptx(device, group);
  const prof_artifact binary{
      .kind = PROF_ARTIFACT_BINARY, .data = cubin.data(), .size = cubin.size()};
  if (is_wanted) host_.attach_artifact(device.c_str(), group.c_str(), &binary);
} catch (const std::bad_alloc&) {
  host_.warn(&host_, "there was no memory to describe a module");
}

}  // namespace prof::cuda
