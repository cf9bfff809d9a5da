#include "viewer/model/tile_store.hpp"

#include <algorithm>

#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

constexpr unsigned kLevelsUp = 10;
constexpr unsigned kLevelsDown = 2;

}  // namespace

TileStore::TileStore(std::size_t budget_bytes)
    : budget_bytes_(budget_bytes), thread_([this] { serve(); }) {}

TileStore::~TileStore() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
}

void TileStore::set_document(DocumentPtr document, bool is_same_trace) {
  const std::scoped_lock lock(mutex_);
  document_ = std::move(document);
  ++version_;
  requests_.clear();
  in_progress_.reset();
  if (is_same_trace) return;
  oldest_version_ = version_;
  tiles_.clear();
  bytes_ = 0;
}

TimeRange TileStore::within_trace(TimeRange range) const {
  return {std::max(range.start_ns, document_->extent.start_ns),
          std::min(range.end_ns, document_->extent.end_ns + 1)};
}

void TileStore::want(std::deque<Request>& requests, const std::vector<Source>& rows,
                     TimeRange range, unsigned shift, bool is_visible) {
  for (const Source& row : rows) {
    for (const TileKey& key : tiles_of(row, within_trace(range), shift)) {
      // Reading ahead must not push out what is on the screen.
      if (!is_visible && wanted_bytes_ > budget_bytes_ / 2) return;
      const auto found = tiles_.find(key);
      if (found != tiles_.end() && std::exchange(found->second.frame, frame_) != frame_)
        wanted_bytes_ += found->second.bytes;
      if (found != tiles_.end() && found->second.version == version_) continue;
      if (in_progress_ && in_progress_->key == key) {
        in_progress_->is_visible |= is_visible;
      } else {
        requests.push_back({key, is_visible});
      }
    }
  }
}

void TileStore::collect() {
  for (auto& [key, entry] : ready_) {
    if (entry.version < oldest_version_) continue;
    Entry& kept = tiles_[key];
    bytes_ += entry.bytes - kept.bytes;
    kept = std::move(entry);
    kept.frame = frame_;
  }
  ready_.clear();
  ready_bytes_ = 0;
}

void TileStore::evict() {
  if (bytes_ <= budget_bytes_) return;
  std::vector<std::pair<std::uint64_t, TileKey>> by_age;
  for (const auto& [key, entry] : tiles_) {
    if (entry.frame != frame_) by_age.emplace_back(entry.frame, key);
  }
  std::ranges::sort(by_age);
  for (const auto& [frame, key] : by_age) {
    if (bytes_ <= budget_bytes_ / 8 * 7) break;
    bytes_ -= tiles_.extract(key).mapped().bytes;
  }
}

bool TileStore::prepare(const std::vector<Source>& rows, const Viewport& viewport,
                        std::chrono::microseconds patience) {
  if (!document_) return true;
  const TimeRange visible = viewport.visible();
  const unsigned shift = shift_for(viewport.ns_per_pixel());
  std::unique_lock lock(mutex_);
  collect();
  ++frame_;
  wanted_bytes_ = 0;
  is_announced_ = true;
  requests_.clear();
  if (in_progress_) in_progress_->is_visible = false;
  want(requests_, rows, visible, shift, true);
  const std::int64_t margin = (visible.end_ns - visible.start_ns) / 3;
  const unsigned bits = shift + TileKey::kCellBits;
  const std::int64_t first = visible.start_ns >> bits << bits;
  const std::int64_t end = (((visible.end_ns - 1) >> bits) + 1) << bits;
  if (end < visible.end_ns + margin)
    want(requests_, rows, {end, visible.end_ns + margin}, shift, false);
  if (first > visible.start_ns - margin)
    want(requests_, rows, {visible.start_ns - margin, first}, shift, false);
  if (!viewport.shows_all())
    want(requests_, rows, visible, shift_for(2 * viewport.ns_per_pixel()), false);
  if (shift > 0) want(requests_, rows, visible, shift - 1, false);
  changed_.notify_all();

  const bool is_whole = changed_.wait_for(lock, patience, [this] {
    return !(in_progress_ && in_progress_->is_visible) &&
           (requests_.empty() || !requests_.front().is_visible);
  });
  collect();
  is_announced_ = is_whole;
  evict();
  return is_whole;
}

void TileStore::add_pieces(const TileKey& key, unsigned levels_down,
                           std::vector<Piece>& pieces) const {
  const auto find = [&](unsigned levels_up) -> const Tile* {
    const auto found = tiles_.find({key.source, key.shift + levels_up, key.index >> levels_up});
    return found != tiles_.end() ? &found->second.tile : nullptr;
  };
  const Tile* tile = find(0);
  for (unsigned up = 1; tile == nullptr && up <= kLevelsUp && levels_down == 0; ++up)
    tile = find(up);
  if (tile != nullptr || levels_down == kLevelsDown || key.shift == 0) {
    pieces.push_back({key.range(), tile});
    return;
  }
  for (const std::int64_t half : {0, 1})
    add_pieces({key.source, key.shift - 1, 2 * key.index + half}, levels_down + 1, pieces);
}

std::vector<TileStore::Piece> TileStore::pieces_of(const Source& row,
                                                   const Viewport& viewport) const {
  std::vector<Piece> pieces;
  if (!document_) return pieces;
  const TimeRange range = within_trace(viewport.visible());
  for (const TileKey& key : tiles_of(row, range, shift_for(viewport.ns_per_pixel())))
    add_pieces(key, 0, pieces);
  for (Piece& piece : pieces) {
    piece.range = {std::max(piece.range.start_ns, range.start_ns),
                   std::min(piece.range.end_ns, range.end_ns)};
  }
  std::erase_if(pieces, [](const Piece& one) { return one.range.start_ns >= one.range.end_ns; });
  return pieces;
}

void TileStore::serve() {
  const auto on_ui_thread = [this](auto action) {
    QMetaObject::invokeMethod(&receiver_, std::move(action), Qt::QueuedConnection);
  };
  std::uint64_t failed_version = 0;
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [this] {
      return is_stopping_ || (!requests_.empty() &&
                              (requests_.front().is_visible || ready_bytes_ < budget_bytes_ / 4));
    });
    if (is_stopping_) return;
    const TileKey key = in_progress_.emplace(requests_.front()).key;
    requests_.pop_front();
    const DocumentPtr document = document_;
    Entry entry{.version = version_};
    lock.unlock();
    try {
      entry.tile = read_tile(document->traces.front(), key);
    } catch (const std::exception& error) {
      entry.tile.is_damaged = true;
      if (std::exchange(failed_version, entry.version) != entry.version)
        on_ui_thread([this, cause = shown(error.what())] { failed(cause); });
    }
    entry.bytes = entry.tile.memory_bytes() + sizeof(Entry);
    lock.lock();
    ready_bytes_ += entry.bytes;
    ready_.emplace_back(key, std::move(entry));
    if (std::exchange(in_progress_, std::nullopt).value_or(Request{}).is_visible) {
      if (!std::exchange(is_announced_, true)) on_ui_thread([this] { arrived(); });
      changed_.notify_all();
    }
  }
}

}  // namespace prof::viewer
