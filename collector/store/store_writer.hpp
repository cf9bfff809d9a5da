#pragma once

#include <prof/model.hpp>

#include <filesystem>
#include <string_view>

#include "collector/base/output_file.hpp"
#include "collector/base/sqlite.hpp"
#include "collector/store/lane_writer.hpp"
#include "collector/store/name_writer.hpp"
#include "collector/store/paths.hpp"
#include "collector/store/samples.hpp"
#include "collector/store/site_writer.hpp"
#include "collector/store/size_limit.hpp"

namespace prof::store {

enum class WriteMode : std::uint8_t {
  Batch,          // nobody reads the file before it is closed
  Live,           // each commit leaves a trace that opens
  LiveOutOfHost,  // the same, in a process of ours, which may start a helper (ordered_vfs.hpp)
};

class StoreWriter {
 public:
  // `path` is an empty trace. `shown_path` is its name in messages.
  StoreWriter(const std::filesystem::path& path, const std::filesystem::path& shown_path,
              WriteMode mode);

  NameWriter& names() { return names_; }
  LaneSet& lanes() { return lanes_; }
  SiteWriter& sites() { return sites_; }
  SampleWriter& samples() { return samples_; }

  // For the writers of memory events.
  [[nodiscard]] const sqlite::Database& database() const { return database_; }
  BlobWriter& blobs() { return blobs_; }
  sqlite::Blob counted(std::string_view blob) {
    other_bytes_ += std::ssize(blob);
    return {blob};
  }
  [[nodiscard]] std::int64_t bytes_written() const {
    return lanes_.chunks().bytes_written() + other_bytes_;
  }

  // Each adds the item, or replaces the one with its id.
  void put(const Process& process);
  void put(const Device& device);
  void put(const Track& track);
  void put_property(std::string_view key, std::string_view value);

  // How far, at most, device work starts from the start of its launch.
  void note_launch_lag(std::int64_t ns) { launch_lag_ns_ = std::max(launch_lag_ns_, ns); }

  void add(const Loss& loss);
  void add_warning(std::string_view text);

  void keep_last(std::uint64_t bytes);
  // Null unless it keeps only its end.
  SizeLimit* size_limit() { return size_limit_ ? &*size_limit_ : nullptr; }
  // Warns once if it has not.
  bool has_room_for_artifact(std::size_t bytes);
  // Right after a commit: writes that commit as a closed trace, with a warning of its own. Calls
  // `pause` every few megabytes.
  void save_copy(const OutputFile& file, std::string_view note,
                 const std::function<void()>& pause) const;

  // Call lanes().flush() and report the open spans first. `paths` may be null.
  void commit(TimeRange extent, const PathTotals* paths);
  // Leaves one file, marked as complete.
  void close(TimeRange extent, const PathTotals* paths);
  // After a failure: goes back to the last commit, and tries to leave `reason` in it.
  void abandon(std::string_view reason) noexcept;

 private:
  void write_state(bool complete, TimeRange extent, const PathTotals* paths);
  // Returns false if a reader prevented it.
  bool checkpoint(int patience_ms);

  WriteMode mode_;
  sqlite::Database database_;
  BlobWriter blobs_;
  NameWriter names_{database_, blobs_};
  LaneSet lanes_{database_, blobs_};
  SiteWriter sites_{database_, blobs_, names_};
  SampleWriter samples_{database_, blobs_};
  std::optional<SizeLimit> size_limit_;
  bool has_refused_artifact_ = false;
  std::int64_t other_bytes_ = 0;
  std::int64_t tracks_ = 0;
  std::int64_t launch_lag_ns_ = 0;
};

}  // namespace prof::store
