#pragma once

#include <filesystem>

#include "collector/base/system.hpp"

namespace prof {

// A new file that only its owner can read. It has a temporary name until publish(), so a failure
// leaves nothing behind and costs no file that was there before.
class OutputFile {
 public:
  // Throws if the file cannot be made, or if `path` exists and `replace` is false.
  OutputFile(std::filesystem::path path, bool replace);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const std::filesystem::path& temporary_path() const { return temporary_; }

  void write(std::string_view bytes) const;
  void flush_to_disk() const { fdatasync(file_.get()); }
  void publish();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  Descriptor file_;
  bool replace_;
};

// Creates an empty private file, unless there is one. Returns false with errno set.
bool claim_name(const std::filesystem::path& path);

}  // namespace prof
