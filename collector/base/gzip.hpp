#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collector/base/system.hpp"

struct inflate_state;  // NOLINT(readability-identifier-naming): the library's name.
struct isal_zstream;

namespace prof {

using ByteSink = std::function<void(std::string_view)>;

bool starts_as_gzip(std::string_view bytes);

// Reads a file's content, whether it is gzipped or not.
class FileReader {
 public:
  explicit FileReader(const std::filesystem::path& path);
  ~FileReader();
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;

  // Fills `buffer`, or less of it at the end. Throws if the gzip data is damaged.
  std::size_t read(std::span<char> buffer);
  // Whether the gzip data ended early. What came before has been read.
  [[nodiscard]] bool is_cut_off() const { return is_cut_off_; }
  // Of the file as it is stored, for progress.
  [[nodiscard]] std::int64_t stored_bytes_read() const { return stored_bytes_read_; }
  [[nodiscard]] std::int64_t stored_bytes() const { return stored_bytes_; }

 private:
  std::size_t read_stored(std::span<char> buffer);
  std::size_t inflate(std::span<char> buffer);

  std::string name_;
  Descriptor file_;
  std::int64_t stored_bytes_ = 0;
  std::int64_t stored_bytes_read_ = 0;
  std::unique_ptr<inflate_state> state_;  // null unless it is gzipped
  std::string input_;
  bool has_output_pending_ = false;
  bool is_cut_off_ = false;
};

// Passes the file's content to `sink` a piece at a time. Throws if it is cut off or damaged.
void gunzip(const std::filesystem::path& path, const ByteSink& sink);

class GzipWriter {
 public:
  explicit GzipWriter(ByteSink sink);
  ~GzipWriter();
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;

  void write(std::string_view bytes);
  void finish();

 private:
  ByteSink sink_;
  std::unique_ptr<isal_zstream> stream_;
  std::vector<unsigned char> workspace_;
  std::string output_;
};

}  // namespace prof
