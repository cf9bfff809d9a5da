#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <string_view>

namespace prof::unwind {

// The build id among the notes of a segment or a section. Empty if they have none.
inline std::string_view build_id_in(std::string_view notes) {
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t start = sizeof note + padded(note.n_namesz);
    if (start + padded(note.n_descsz) > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
        std::memcmp(notes.data() + sizeof note, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
      return {notes.data() + start, note.n_descsz};
    }
    notes.remove_prefix(start + padded(note.n_descsz));
  }
  return {};
}

}  // namespace prof::unwind
