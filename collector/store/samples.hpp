// The log of CPU samples. It is in the order in which they came, which is nearly that of time.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <optional>
#include <vector>

#include "collector/store/frame_page.hpp"

namespace prof::store {

// The properties that say how much CPU time a sample stands for, why a run has none, and what share
// of its CPU time has none.
constexpr const char* kSamplePeriodProperty = "sample_period_ns";
constexpr const char* kSamplingProblemProperty = "sampling_problem";
constexpr const char* kUnsampledProperty = "unsampled_cpu_percent";

struct SampleRow {
  std::int64_t time = 0;
  TrackId track{};
  FrameId stack{};
};

class SampleWriter {
 public:
  SampleWriter(const sqlite::Database& database, BlobWriter& blobs)
      : database_(database), blobs_(blobs) {}

  void add(const SampleRow& sample);
  // Before each commit.
  void flush();
  [[nodiscard]] std::int64_t count() const {
    return chunks_ * static_cast<std::int64_t>(kChunkRows) + std::ssize(rows_);
  }

 private:
  const sqlite::Database& database_;
  BlobWriter& blobs_;
  std::vector<SampleRow> rows_;
  absl::flat_hash_set<TrackId> tracks_;
  std::size_t flushed_ = 0;
  std::int64_t chunks_ = 0;
};

class StoreReader;

// Goes through the samples in a range, as of the commit at which the trace was opened.
class SampleScan {
 public:
  SampleScan(StoreReader& reader, TimeRange range) : reader_(reader), range_(range) {}

  bool next();
  [[nodiscard]] const SampleRow& row() const { return rows_[index_]; }
  // In the whole log.
  [[nodiscard]] std::int64_t position() const {
    return chunk_ * std::int64_t{kChunkRows} + static_cast<std::int64_t>(index_);
  }

 private:
  bool next_chunk();

  StoreReader& reader_;
  TimeRange range_;
  std::int64_t chunk_ = -1;
  std::vector<SampleRow> rows_;
  std::size_t index_ = 0;
};

std::vector<TrackId> read_sampled_tracks(const sqlite::Database& database);
std::int64_t count_samples(const sqlite::Database& database);

}  // namespace prof::store
