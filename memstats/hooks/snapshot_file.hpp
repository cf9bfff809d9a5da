#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "memstats/hooks/ledger.hpp"

namespace prof::memstats {

// A new private file of JSON, written with no allocation. If that fails, it is removed again.
class SnapshotFile {
 public:
  static constexpr std::string_view kSuffix = ".json";

  explicit SnapshotFile(char* path_template)
      : path_(path_template),
        descriptor_(mkostemps(path_template, kSuffix.size(), O_CLOEXEC)),
        error_(descriptor_ < 0 ? errno : 0) {}
  ~SnapshotFile() {
    if (descriptor_ < 0) return;
    close(descriptor_);
    if (error_ != 0) unlink(path_);
  }
  SnapshotFile(const SnapshotFile&) = delete;
  SnapshotFile& operator=(const SnapshotFile&) = delete;

  SnapshotFile& operator<<(std::string_view text) {
    while (!text.empty()) {
      const std::size_t count = text.copy(buffer_.data() + size_, buffer_.size() - size_);
      text.remove_prefix(count);
      size_ += count;
      if (size_ == buffer_.size()) flush();
    }
    return *this;
  }
  SnapshotFile& operator<<(std::uint64_t number) {
    std::array<char, 20> digits{};
    return *this << std::string_view(digits.data(),
                                     std::to_chars(digits.begin(), digits.end(), number).ptr);
  }
  // As a JSON string, with U+FFFD for each byte that is not part of a character.
  SnapshotFile& operator<<(const Label& label) {
    *this << "\"";
    for (std::string_view rest = label.view(); !rest.empty();) {
      const auto first = static_cast<unsigned char>(rest[0]);
      const std::size_t size = character_size(rest);
      std::array<char, 8> escape{};
      std::snprintf(escape.data(), escape.size(), "\\u%04x", size == 0 ? 0xfffdU : first);
      const bool is_plain = size != 0 && first >= ' ' && first != '"' && first != '\\';
      *this << (is_plain ? rest.substr(0, size) : escape.data());
      rest.remove_prefix(std::max<std::size_t>(size, 1));
    }
    return *this << "\"";
  }

  // Returns 0 or an errno.
  int finish() {
    flush();
    return error_;
  }

 private:
  // Of UTF-8, or 0.
  static std::size_t character_size(std::string_view text) {
    const auto size =
        static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(text[0])));
    if (size == 0) return 1;
    if (size == 1 || size > 4 || size > text.size()) return 0;
    std::uint32_t code = static_cast<unsigned char>(text[0]) & 0x7fU >> size;
    for (const char byte : text.substr(1, size - 1)) {
      if ((byte & 0xc0) != 0x80) return 0;
      code = code << 6 | (byte & 0x3f);
    }
    constexpr std::array<std::uint32_t, 5> kLowest{0, 0, 0x80, 0x800, 0x10000};
    return code >= kLowest[size] && code <= 0x10ffff && code >> 11 != 0x1b ? size : 0;
  }

  void flush() {
    for (std::string_view rest(buffer_.data(), std::exchange(size_, 0));
         !rest.empty() && error_ == 0;) {
      const ssize_t written = write(descriptor_, rest.data(), rest.size());
      if (written < 0 && errno != EINTR) error_ = errno;
      rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
    }
  }

  const char* path_;
  int descriptor_;
  int error_;
  std::array<char, 4096> buffer_{};
  std::size_t size_ = 0;
};

}  // namespace prof::memstats
