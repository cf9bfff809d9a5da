#pragma once

#include <QObject>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "viewer/model/document.hpp"
#include "viewer/model/signal.hpp"
#include "viewer/model/tile.hpp"
#include "viewer/model/viewport.hpp"

namespace prof::viewer {

// Reads tiles on a thread of its own, and keeps the recent ones. A frame never waits long: where a
// tile is missing it gets one of another resolution.
class TileStore {
 public:
  // The part of a row that one tile draws. With no tile, nothing is known about it yet.
  struct Piece {
    TimeRange range;
    const Tile* tile = nullptr;
  };

  explicit TileStore(std::size_t budget_bytes = 64 << 20);
  ~TileStore();
  TileStore(const TileStore&) = delete;
  TileStore& operator=(const TileStore&) = delete;

  // For a later commit of the same trace, the old tiles are drawn until the new ones are there.
  void set_document(DocumentPtr document, bool is_same_trace);

  // Asks for a frame's tiles, and then for those around it. Returns whether the frame's are all
  // there. What pieces_of() gave before is no longer valid.
  bool prepare(const std::vector<Source>& rows, const Viewport& viewport,
               std::chrono::microseconds patience);
  [[nodiscard]] std::vector<Piece> pieces_of(const Source& row, const Viewport& viewport) const;
  [[nodiscard]] std::size_t memory_bytes() const { return bytes_; }

  Signal<> arrived;  // a tile that the last frame lacked
  Signal<const QString&> failed;

 private:
  struct Entry {
    Tile tile;
    std::size_t bytes = 0;
    std::uint64_t version = 0;
    std::uint64_t frame = 0;  // in which it was last wanted
  };
  struct Request {
    TileKey key;
    bool is_visible = false;
  };

  [[nodiscard]] TimeRange within_trace(TimeRange range) const;
  void want(std::deque<Request>& requests, const std::vector<Source>& rows, TimeRange range,
            unsigned shift, bool is_visible);
  void collect();
  void evict();
  void add_pieces(const TileKey& key, unsigned levels_down, std::vector<Piece>& pieces) const;
  void serve();

  std::size_t budget_bytes_;
  std::map<TileKey, Entry> tiles_;
  std::size_t bytes_ = 0;
  std::size_t wanted_bytes_ = 0;
  std::uint64_t frame_ = 0;
  std::uint64_t oldest_version_ = 0;  // of this trace
  QObject receiver_;

  std::mutex mutex_;  // for all below; only the UI thread changes the first two
  DocumentPtr document_;
  std::uint64_t version_ = 0;
  std::deque<Request> requests_;
  std::optional<Request> in_progress_;
  std::vector<std::pair<TileKey, Entry>> ready_;
  std::size_t ready_bytes_ = 0;
  bool is_announced_ = false;
  bool is_stopping_ = false;
  std::condition_variable changed_;
  std::jthread thread_;
};

}  // namespace prof::viewer
