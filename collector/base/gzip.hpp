#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct isal_zstream;

namespace prof {

using ByteSink = std::function<void(std::string_view)>;

bool starts_as_gzip(std::string_view bytes);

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
