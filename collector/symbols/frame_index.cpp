#include "collector/symbols/frame_index.hpp"

#include <algorithm>

namespace prof::symbols {

FrameIndex::FrameIndex(const ElfFile& file) {
  for (const GElf_Phdr& segment : file.segments()) {
    if (segment.p_type == PT_LOAD) loaded_.push_back(segment);
    if (segment.p_type == PT_GNU_EH_FRAME) index_ = segment.p_vaddr;
  }
  const ElfFile::Section frames = file.section(".eh_frame");
  address_ = frames ? frames.header.sh_addr : index_;
  const auto home = std::ranges::find_if(
      loaded_, [&](const GElf_Phdr& one) { return address_ - one.p_vaddr < one.p_filesz; });
  if (home == loaded_.end() || address_ == 0) return;
  if (index_ - home->p_vaddr >= home->p_filesz) index_ = 0;

  // Linkers put the index just before the entries, or just after them.
  std::uint64_t end = home->p_vaddr + home->p_filesz;
  if (frames && index_ < address_) end = address_ + frames.header.sh_size;
  if (index_ != 0) address_ = std::min(address_, index_);
  bytes_ = file.bytes(home->p_offset + address_ - home->p_vaddr, end - address_);
  if (index_ != 0) return;
  for (std::uint64_t next = address_;;) {
    const unwind::FrameEntry entry = unwind::next_entry(tables(), next);
    if (entry.address == 0) break;
    if (entry.function != 0) entries_.push_back(entry);
  }
  std::ranges::sort(entries_, {}, &unwind::FrameEntry::function);
}

unwind::FrameTables FrameIndex::tables() const {
  return {{reinterpret_cast<const std::uint8_t*>(bytes_.data()), bytes_.size()}, address_, index_};
}

unwind::FrameDescription FrameIndex::describe(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(entries_, address, {}, &unwind::FrameEntry::function);
  return after != entries_.begin() ? unwind::describe_frame(tables(), after[-1], address)
                                   : unwind::describe_frame(tables(), address);
}

std::optional<std::uint64_t> FrameIndex::address_of(std::uint64_t offset) const {
  for (const GElf_Phdr& segment : loaded_) {
    if (offset - segment.p_offset < segment.p_filesz)
      return segment.p_vaddr + offset - segment.p_offset;
  }
  return std::nullopt;
}

}  // namespace prof::symbols
