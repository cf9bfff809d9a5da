#include "collector/base/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <prof/file_exists.hpp>

#include <cstdio>
#include <cstdlib>

namespace prof {
namespace {

[[noreturn]] void throw_exists(const std::filesystem::path& path) {
  throw FileExists(path.string() + " exists");
}

int rename_unless_taken(const char* from, const char* to) {
  if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return 0;
  if (errno != EINVAL && errno != ENOSYS) return -1;
  // NFS and its like have no such rename, but can claim a name.
  return claim_name(to) ? std::rename(from, to) : -1;
}

}  // namespace

OutputFile::OutputFile(std::filesystem::path path, bool replace)
    : path_(std::move(path)), replace_(replace) {
  struct stat status{};
  if (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw Error(fmt::format("cannot write {}: it is not a regular file", path_.string()));
  }
  if (lstat(path_.c_str(), &status) == 0) {
    if (!replace) throw_exists(path_);
  } else if (errno != ENOENT || path_.empty()) {
    throw_system_error("cannot write " + path_.string());
  }
  std::string name = (path_.parent_path() / ".prof-XXXXXX").string();
  file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
  if (!file_) throw_system_error("cannot write " + path_.string());
  temporary_ = name;
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) const {
  if (!write_all(file_.get(), bytes)) throw_system_error("cannot write " + path_.string());
}

void OutputFile::publish() {
  file_ = {};
  if ((replace_ ? std::rename : rename_unless_taken)(temporary_.c_str(), path_.c_str()) != 0) {
    if (errno == EEXIST) throw_exists(path_);
    throw_system_error("cannot write " + path_.string());
  }
  temporary_.clear();
  // SQLite would apply the side files of an earlier database to this one.
  for (const char* suffix : {"-wal", "-shm", "-journal"}) unlink((path_.string() + suffix).c_str());
}

bool claim_name(const std::filesystem::path& path) {
  return static_cast<bool>(
      Descriptor(open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600)));
}

}  // namespace prof
