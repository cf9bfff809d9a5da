#include "collector/base/system.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <prof/error.hpp>

#include <algorithm>
#include <array>
#include <system_error>

namespace prof {
namespace {

template <class Write>
bool write_in_pieces(std::string_view bytes, Write write) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(bytes.substr(done), done));
    if (written < 0) return false;
    done += static_cast<std::size_t>(written);
  }
  return true;
}

}  // namespace

std::string describe_errno(int error) { return std::generic_category().message(error); }

void throw_system_error(std::string_view what, int error) {
  throw Error(fmt::format("{}: {}", what, describe_errno(error)));
}

bool write_all(int descriptor, std::string_view bytes) {
  return write_in_pieces(bytes, [=](std::string_view rest, std::size_t) {
    return write(descriptor, rest.data(), rest.size());
  });
}

bool write_all_at(int descriptor, std::string_view bytes, off_t offset) {
  return write_in_pieces(bytes, [=](std::string_view rest, std::size_t done) {
    return pwrite(descriptor, rest.data(), rest.size(), offset + static_cast<off_t>(done));
  });
}

std::optional<std::string> read_file(const std::filesystem::path& path, std::size_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file.get(), limit) : std::nullopt;
}

std::optional<std::string> read_all(int descriptor, std::size_t limit) {
  std::string content;
  std::array<char, 4096> buffer;
  while (content.size() < limit) {
    const ssize_t size = TEMP_FAILURE_RETRY(
        read(descriptor, buffer.data(), std::min(buffer.size(), limit - content.size())));
    if (size < 0) return std::nullopt;
    if (size == 0) break;
    content.append(buffer.data(), static_cast<std::size_t>(size));
  }
  return content;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace prof
