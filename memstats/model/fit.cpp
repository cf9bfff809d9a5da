#include "memstats/model/fit.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "memstats/model/cover.hpp"

namespace prof::memstats {
namespace {

std::uint64_t headroom(const BlockMap& map, const Request& request) {
  return request.capacity_bytes - std::min(request.capacity_bytes, map.reserved_bytes());
}

// What there would be to use if the blocks for which `is_gone` holds were free.
struct Room {
  std::uint64_t gone_bytes = 0;
  std::uint64_t releasable_bytes = 0;  // in segments with nothing left, or in none
  bool fits = false;
};

Room room_without(const BlockMap& map, const Request& request,
                  const std::function<bool(const Piece&)>& is_gone) {
  Room room;
  for (const Piece& piece : map.pieces()) {
    if (piece.is_free() || !is_gone(piece)) continue;
    room.gone_bytes += piece.bytes;
    if (piece.segment == Piece::kNone) room.releasable_bytes += piece.bytes;
  }
  for (std::size_t index = 0; index < map.segments().size(); ++index) {
    const Segment& segment = map.segments()[index];
    const bool is_allowed = request.pool.allows(segment);
    std::uint64_t run = 0;
    for (const Piece& piece : map.pieces_of(index)) {
      run = piece.is_free() || is_gone(piece) ? run + piece.bytes : 0;
      room.fits |= is_allowed && run >= request.bytes;
    }
    if (run >= segment.bytes) room.releasable_bytes += segment.bytes;
  }
  room.fits |= room.releasable_bytes + headroom(map, request) >= request.bytes;
  return room;
}

prof_prediction predict_compaction(const BlockMap& map, const Request& request) {
  std::map<std::string_view, std::uint64_t> free_by_pool;
  std::uint64_t joined = 0;
  for (const Piece& piece : map.pieces()) {
    if (map.passes(piece, PROF_BLOCKS_FREE, request.pool))
      joined = std::max(joined, free_by_pool[map.segment_of(piece).pool] += piece.bytes);
  }
  return {.gained_bytes = joined - map.largest_free_bytes(request.pool),
          .fits = joined >= request.bytes};
}

// A window slides over each segment. The cheapest one starts where some piece does.
std::optional<Blame> cheapest_run(const BlockMap& map, const Request& request) {
  std::optional<std::span<const Piece>> best;
  std::uint64_t best_cost = 0;
  for (std::size_t index = 0; index < map.segments().size(); ++index) {
    if (!request.pool.allows(map.segments()[index])) continue;
    const std::span<const Piece> pieces = map.pieces_of(index);
    std::uint64_t length = 0;
    std::uint64_t cost = 0;
    for (auto first = pieces.begin(), last = first; first != pieces.end(); ++first) {
      for (; last != pieces.end() && (length < request.bytes || last == first); ++last) {
        length += last->bytes;
        cost += last->is_free() ? 0 : last->bytes;
      }
      if (length < request.bytes) break;
      if (!best || cost < best_cost) {
        best.emplace(first, last);
        best_cost = cost;
      }
      length -= first->bytes;
      cost -= first->is_free() ? 0 : first->bytes;
    }
  }
  if (!best) return std::nullopt;
  Blame blame{.bytes = best_cost};
  for (const Piece& piece : *best) {
    if (!piece.is_free()) blame.blocks.push_back(piece.block);
  }
  if (!blame.blocks.empty()) blame.way = Blame::Way::Join;
  return blame;
}

std::optional<Blame> cheapest_release(const BlockMap& map, const Request& request) {
  std::vector<CoverItem> items;
  for (std::size_t index = 0; index < map.segments().size(); ++index) {
    CoverItem& item = items.emplace_back(CoverItem{.size = map.segments()[index].bytes});
    for (const Piece& piece : map.pieces_of(index)) item.cost += piece.is_free() ? 0 : piece.bytes;
  }
  Blame blame;
  const std::uint64_t needed = request.bytes - std::min(request.bytes, headroom(map, request));
  const std::vector<std::size_t> cover = cheapest_cover(items, needed);
  if (cover.empty() && needed > 0) return std::nullopt;
  for (const std::size_t segment : cover) {
    blame.bytes += items[segment].cost;
    for (const Piece& piece : map.pieces_of(segment)) {
      if (!piece.is_free()) blame.blocks.push_back(piece.block);
    }
  }
  if (!blame.blocks.empty()) blame.way = Blame::Way::Release;
  return blame;
}

}  // namespace

bool would_fit(const BlockMap& map, std::vector<std::uint64_t> requests, const PoolChoice& choice) {
  const std::vector<std::uint64_t> sizes = map.free_sizes(choice);
  std::multiset<std::uint64_t> free(sizes.begin(), sizes.end());
  std::erase(requests, 0);
  std::ranges::sort(requests, std::greater());
  return std::ranges::all_of(requests, [&](std::uint64_t bytes) {
    const auto tightest = free.lower_bound(bytes);
    if (tightest == free.end()) return false;
    free.insert(*tightest - bytes);
    free.erase(tightest);
    return true;
  });
}

std::optional<prof_prediction> predict(const BlockMap& map, prof_action action,
                                       const Request& request) {
  if (action == PROF_ACTION_COMPACT) return predict_compaction(map, request);
  if (action == PROF_ACTION_OFFLOAD) return predict_without(map, request, &Piece::is_movable);
  if (action != PROF_ACTION_RELEASE_CACHE) return std::nullopt;
  const Room room = room_without(map, request, [](const Piece&) { return false; });
  return prof_prediction{.gained_bytes = room.releasable_bytes, .fits = room.fits};
}

prof_prediction predict_without(const BlockMap& map, const Request& request,
                                const std::function<bool(const Piece&)>& is_gone) {
  const Room room = room_without(map, request, is_gone);
  return {.gained_bytes = room.gone_bytes, .fits = room.fits};
}

Blame cheapest_blame(const BlockMap& map, const Request& request, bool releases_segments) {
  constexpr std::uint64_t kFarMore = 256;
  const std::optional<Blame> run = cheapest_run(map, request);
  const std::optional<Blame> release = cheapest_release(map, request);
  if (!run || !release) return run ? *run : release.value_or(Blame{});
  const bool is_far_cheaper = release->bytes > 0 && release->bytes < run->bytes / kFarMore;
  return is_far_cheaper || (releases_segments && release->bytes < run->bytes) ? *release : *run;
}

}  // namespace prof::memstats
