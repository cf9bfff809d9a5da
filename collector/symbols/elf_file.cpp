#include "collector/symbols/elf_file.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "tracer/unwind/build_id.hpp"

namespace prof::symbols {
namespace {

// A mapped file that somebody shortens ends in SIGBUS, so only one too large to copy is mapped.
constexpr off_t kLargestCopied = 128 << 20;

// Every process has the same one, and its section headers come last.
std::string own_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return {};
  return {reinterpret_cast<const char*>(header),
          header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)};
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  auto file = std::make_unique<ElfFile>();
  if (is_vdso(path)) {
    file->image_ = own_vdso();
    file->elf_.reset(elf_memory(file->image_.data(), file->image_.size()));
  } else {
    // The path is the program's word, and opening a device can do things.
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
    file->file_ = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    file->elf_.reset(elf_begin(file->file_.get(),
                               status.st_size > kLargestCopied ? ELF_C_READ_MMAP : ELF_C_READ,
                               nullptr));
  }
  if (gelf_getclass(file->handle()) != ELFCLASS64) return nullptr;
  for (GElf_Phdr segment; gelf_getphdr(file->handle(), static_cast<int>(file->segments_.size()),
                                       &segment) != nullptr;) {
    file->segments_.push_back(segment);
  }
  return file;
}

ElfFile::Section ElfFile::section(std::string_view name) const {
  std::size_t names = 0;
  if (elf_getshdrstrndx(handle(), &names) != 0) return {};
  for (Section one{elf_nextscn(handle(), nullptr)}; one;
       one.handle = elf_nextscn(handle(), one.handle)) {
    if (gelf_getshdr(one.handle, &one.header) == nullptr || one.header.sh_type == SHT_NOBITS)
      continue;
    const char* const found = elf_strptr(handle(), names, one.header.sh_name);
    if (found != nullptr && found == name) return one;
  }
  return {};
}

std::string_view ElfFile::bytes(std::uint64_t offset, std::uint64_t size) const {
  const Elf_Data* data =
      elf_getdata_rawchunk(handle(), static_cast<std::int64_t>(offset), size, ELF_T_BYTE);
  if (data == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

std::string_view ElfFile::build_id() const {
  if (const Section notes = section(".note.gnu.build-id"))
    return unwind::build_id_in(bytes(notes.header.sh_offset, notes.header.sh_size));
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type != PT_NOTE) continue;
    const std::string_view id = unwind::build_id_in(bytes(segment.p_offset, segment.p_filesz));
    if (!id.empty()) return id;
  }
  return {};
}

}  // namespace prof::symbols
