// Descriptors and system errors.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace prof {

// Throws Error with "`what`: the system's words for `error`".
[[noreturn]] void throw_system_error(std::string_view what, int error = errno);
std::string describe_errno(int error);

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_ = -1;
};

// Return false with errno set.
bool write_all(int descriptor, std::string_view bytes);
bool write_all_at(int descriptor, std::string_view bytes, off_t offset);

// The first `limit` bytes at most. Empty, with errno set, if the file cannot be read.
std::optional<std::string> read_all(int descriptor, std::size_t limit);
std::optional<std::string> read_file(const std::filesystem::path& path,
                                     std::size_t limit = 1 << 20);

std::string host_name();

}  // namespace prof
