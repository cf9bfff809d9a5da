#include "collector/import/open.hpp"

#include <fmt/format.h>

#include "collector/base/gzip.hpp"
#include "collector/import/cache.hpp"
#include "collector/import/formats.hpp"
#include "collector/store/new_trace.hpp"
#include "collector/store/trace_file.hpp"

namespace prof::import {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kSniffedBytes = 64 << 10;

// Only its temporary name is ever used.
OutputFile scratch_file(const fs::path& folder) {
  return {folder / fmt::format("prof-scratch-{}", getpid()), true};
}

std::vector<sqlite::Database> connect(const std::string& name, const fs::path& path,
                                      std::size_t connections) {
  std::vector<sqlite::Database> databases;
  while (databases.size() < connections) databases.push_back(store::open_trace_file(name, path));
  return databases;
}

class Input {
 public:
  explicit Input(fs::path path)
      : name_(path.string()), path_(std::move(path)), start_(store::read_header(name_, path_)) {
    is_gzipped_ = starts_as_gzip(start_);
    if (store::starts_as_database(start_)) return;
    start_.resize(kSniffedBytes);
    start_.resize(FileReader(path_).read(start_));
  }

  [[nodiscard]] bool is_profdb() const { return store::starts_as_profdb(start_); }

  [[nodiscard]] std::vector<sqlite::Database> open_profdb(std::size_t connections) const {
    if (!is_gzipped_) return connect(name_, path_, connections);
    const OutputFile unpacked = scratch_file(fs::temp_directory_path());
    unpack(unpacked);
    return connect(name_, unpacked.temporary_path(), connections);
  }

  void import_into(const OutputFile& trace, const Progress& progress) const {
    Source source{name_, path_, trace.temporary_path().parent_path(), progress};
    if (source.scratch_folder.empty()) source.scratch_folder = ".";
    if (!store::starts_as_database(start_)) return run(importer_for(name_, start_), source, trace);
    const OutputFile unpacked = scratch_file(source.scratch_folder);
    if (is_gzipped_) {
      unpack(unpacked);
      source.path = unpacked.temporary_path();
    }
    run(importer_for_database(name_, source.path), source, trace);
  }

 private:
  // SQLite needs to seek.
  void unpack(const OutputFile& file) const {
    gunzip(path_, [&](std::string_view bytes) { file.write(bytes); });
  }

  static void run(Importer importer, const Source& source, const OutputFile& trace) {
    store::create_empty_trace(trace);
    tree::TraceBuilder builder(trace.temporary_path(), trace.path(), store::WriteMode::Batch);
    try {
      builder.close(importer(source, builder));
    } catch (const Error& error) {
      throw Error(fmt::format("cannot import {}: {}", source.name, error.what()));
    }
  }

  std::string name_;
  fs::path path_;
  std::string start_;
  bool is_gzipped_ = false;
};

}  // namespace

std::vector<sqlite::Database> open_any(const fs::path& path, std::size_t connections,
                                       const Progress& progress) try {
  const Input input(path);
  if (input.is_profdb()) return input.open_profdb(connections);
  const std::optional<CacheEntry> cached = CacheEntry::of(path);
  if (cached && cached->exists()) {
    try {
      return connect(path.string(), cached->path(), connections);
    } catch (const Error&) {
      fs::remove(cached->path());
    }
  }
  OutputFile trace =
      cached ? OutputFile(cached->path(), true) : scratch_file(fs::temp_directory_path());
  input.import_into(trace, progress);
  auto databases = connect(path.string(), trace.temporary_path(), connections);
  if (cached) cached->keep(trace);
  return databases;
} catch (const fs::filesystem_error& error) {
  throw_system_error("cannot open " + path.string(), error.code().value());
}

bool import_into(const fs::path& path, const OutputFile& trace, const Progress& progress) {
  const Input input(path);
  if (input.is_profdb()) return false;
  input.import_into(trace, progress);
  return true;
}

}  // namespace prof::import
