#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "collector/drain/thread_decoder.hpp"
#include "tracer/wire/pool.hpp"

namespace prof::drain {

struct PoolSource {
  wire::Pool pool;
  wire::Reader reader{};
  std::uint64_t first_token = 0;
  // What the pool's count of dropped events was when this reader attached.
  std::uint64_t dropped_before = 0;
  bool starts_paused = false;
  bool has_chosen = false;  // that, so it need not be as the run is
  ProcessEvents::Steps steps{};
  // Keeps the pool mapped.
  std::shared_ptr<void> mapping{};
};

// Reads one process's pool: full chunks, which it releases, and half-filled ones too.
class PoolReader {
 public:
  PoolReader(PoolSource source, ProcessId process, tree::TraceBuilder& builder,
             const TraceClock& clock, LaunchTable& launches, Stacks& stacks, HeapAllocators* heap);
  // Tells the writers that this reader is gone.
  ~PoolReader();
  PoolReader(const PoolReader&) = delete;
  PoolReader& operator=(const PoolReader&) = delete;

  // Reads all that was written before the call, and returns its size in bytes. Calls `pause`
  // every few chunks.
  // It is given the time before which the threads have been read.
  std::size_t drain(const std::function<void(std::int64_t)>& pause);
  void beat() const;
  // Whether a writer waits for what the last drain read to be committed.
  [[nodiscard]] bool wants_commit() const { return commits_wanted_ != commits_done_; }
  void note_commit();
  // As far as the pool has been read.
  [[nodiscard]] const RecordedTimes& recorded() const { return context_.recorded; }
  [[nodiscard]] bool has_stepped() const { return source_.pool.header().has_stepped != 0; }
  // The process obeys at its next event.
  void request(std::int64_t time, bool is_on);
  // After the last drain: what is still open is unfinished at `time`.
  void close(std::int64_t time) {
    context_.devices.close();
    context_.memory.close(horizon_);
    context_.events.close(horizon_, time);
  }

 private:
  struct Unread {
    std::uint64_t first_token;
    std::uint32_t chunk;
  };

  template <class Visit>
  void for_each_held_chunk(Visit visit) const;
  void find_unread();
  std::size_t read(std::uint32_t chunk);
  bool decode(const wire::ChunkOrigin& origin, std::span<const std::uint64_t> words, bool is_new);
  void pass_on_given_names();
  void count_dropped();

  PoolSource source_;
  DecoderContext context_;
  absl::node_hash_map<std::uint64_t, ThreadDecoder> threads_;
  absl::flat_hash_map<std::uint32_t, std::string> names_for_new_threads_;
  // For each chunk: 0 if it is new, kDamaged, or else 1 + the words that have been read.
  std::vector<std::uint16_t> progress_;
  std::vector<Unread> unread_;
  std::int64_t horizon_ = 0;
  std::uint64_t commits_wanted_ = 0;
  std::uint64_t commits_done_ = 0;
  std::uint32_t requests_ = 0;
  int released_ = 0;
};

}  // namespace prof::drain
