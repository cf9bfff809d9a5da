#include "collector/store/store_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collector/store/catalog.hpp"
#include "collector/store/chunk_codec.hpp"
#include "collector/store/samples.hpp"
#include "collector/store/sources.hpp"

namespace prof::store {
namespace {

constexpr std::size_t kChunkCacheBytes = 48 << 20;
constexpr std::size_t kNameCacheBytes = 32 << 20;
// Stacks lead all over the tree of frames, so this holds the largest there can be.
constexpr std::size_t kFrameCacheBytes = 200 << 20;
constexpr std::uint64_t kMaxChunksInLane = std::uint64_t{1} << 40;

ChunkRef read_ref(const sqlite::Rows& row) {
  return {.lane = row.as<LaneId>(0),
          .first_id = row.as<SpanId>(1),
          .count = row.as<std::size_t>(2),
          .start_ns = row.integer(3),
          .end_ns = row.integer(4),
          .data = row.integer(5)};
}

ChunkRef ref_to(const Chunk& chunk) {
  return {.lane = chunk.lane,
          .first_id = chunk.first_id,
          .count = chunk.rows.size(),
          .start_ns = chunk.rows.front().start,
          .end_ns = chunk.rows.back().end};
}

}  // namespace

StoreReader::StoreReader(std::filesystem::path path, sqlite::Database database)
    : path_(std::move(path)),
      database_(std::move(database)),
      chunks_(kChunkCacheBytes),
      name_pages_(kNameCacheBytes),
      frame_pages_(kFrameCacheBytes) {
  const sqlite::ReadTransaction transaction(database_);
  load_state();
  load_tails();
  allocators_ = read_allocators(database_);
}

StoreReader::StoreReader(const StoreReader& first, sqlite::Database database)
    : path_(first.path_),
      database_(std::move(database)),
      state_(first.state_),
      allocators_(first.allocators_),
      tails_(first.tails_),
      tails_by_id_(first.tails_by_id_),
      chunks_(kChunkCacheBytes / 4),
      name_pages_(kNameCacheBytes / 4),
      frame_pages_(kFrameCacheBytes) {}

void StoreReader::throw_corrupt(std::string_view what) const {
  if (state_.keeps_last != 0 && !state_.complete && what.ends_with("is missing")) {
    throw Error(fmt::format(
        "{} dropped a part while it was being read; prof trigger saves a copy that stays",
        path_.string()));
  }
  throw Error(fmt::format("{} is corrupt: {}", path_.string(), what));
}

void StoreReader::load_state() {
  sqlite::Rows row = database_.query(
      "SELECT complete, start_ns, end_ns, last_chunk, names, tracks, spans, unfinished_spans,"
      " instants, counter_samples, stalls, stall_ns, device_spans, launch_lag_ns, keeps_last FROM "
      "state");
  if (!row.next()) throw_corrupt("its state is missing");
  state_ = {.complete = row.as<bool>(0),
            .start_ns = row.integer(1),
            .end_ns = row.integer(2),
            .last_chunk = row.integer(3),
            .names = row.as<std::uint32_t>(4),
            .tracks = row.integer(5),
            .tally = {.spans = row.integer(6),
                      .unfinished_spans = row.integer(7),
                      .instants = row.integer(8),
                      .counter_samples = row.integer(9),
                      .stalls = row.integer(10),
                      .stall_ns = row.integer(11),
                      .device_spans = row.integer(12)},
            .launch_lag_ns = std::clamp<std::int64_t>(row.integer(13), 0, kMaxTimeNs),
            .keeps_last = row.integer(14),
            .samples = count_samples(database_)};
  if (state_.start_ns < 0 || state_.end_ns < state_.start_ns || state_.end_ns >= kMaxTimeNs) {
    throw_corrupt("its time range is impossible");
  }
}

void StoreReader::load_tails() {
  for (sqlite::Rows tail = database_.query("SELECT data FROM tail ORDER BY id"); tail.next();) {
    for (Chunk& piece : decode([&] { return TailBatch::decode(blobs_, tail.bytes(0)); })) {
      // A lane's ids only rise, and a seal takes every row that the lane has.
      sqlite::Rows sealed = database_.query(
          "SELECT first_id + count FROM chunk WHERE lane = ? ORDER BY position DESC LIMIT 1",
          piece.lane);
      if (sealed.next() && piece.first_id < sealed.as<SpanId>(0)) continue;
      std::vector<std::shared_ptr<Chunk>>& chunks = tails_[piece.lane];
      if (!chunks.empty() && chunks.back()->id_of(chunks.back()->rows.size()) == piece.first_id) {
        chunks.back()->add(piece, 0, piece.rows.size());
      } else {
        const ChunkPtr chunk = chunks.emplace_back(std::make_shared<Chunk>(std::move(piece)));
        tails_by_id_[chunk->first_id] = chunk;
      }
    }
  }
}

std::shared_ptr<const NamePage> StoreReader::name_page(NameId id) {
  if (auto cached = name_pages_.find(id)) return cached;
  auto page = std::make_shared<const NamePage>(
      decode([&] { return NamePage::read(database_, blobs_, id); }));
  name_pages_.add(page->first(), page, page->memory_bytes());
  return page;
}

FrameNode StoreReader::frame(FrameId id) {
  std::shared_ptr<const FramePage>& page = last_frame_page_;
  if (!page || !page->holds(id)) page = frame_pages_.find(id);
  if (!page) {
    page = std::make_shared<const FramePage>(
        decode([&] { return FramePage::read(database_, blobs_, id); }));
    frame_pages_.add(page->first, page, page->nodes.size() * sizeof(FrameNode));
  }
  return page->nodes[number(id) - number(page->first)];
}

std::vector<NameId> StoreReader::find_names(const std::string& text) {
  return found_names_.get(text, [&] {
    std::vector<NameId> found;
    for (std::uint32_t id = 0; id < state_.names;) {
      for (const auto page = name_page(NameId{id}); page->holds(NameId{id}); ++id) {
        if ((*page)[NameId{id}].text == text) found.push_back(NameId{id});
      }
    }
    return found;
  });
}

std::vector<LaneInfo> StoreReader::read_lanes(sqlite::Rows& rows) const {
  std::vector<LaneInfo> lanes;
  while (rows.next()) {
    if (rows.integer(0) != rows.as<std::uint32_t>(0) ||
        rows.as<std::uint64_t>(3) > number(LaneKind::Counter)) {
      throw_corrupt("the list of lanes is damaged");
    }
    lanes.push_back({.id = rows.as<LaneId>(0),
                     .process = rows.as<ProcessId>(1),
                     .track = rows.as<TrackId>(2),
                     .kind = rows.as<LaneKind>(3),
                     .depth = rows.as<std::uint32_t>(4),
                     .name = rows.as<NameId>(5)});
  }
  return lanes;
}

LaneInfo StoreReader::lane(LaneId id) {
  return lanes_.get(id, [&] {
    sqlite::Rows rows = database_.query("SELECT * FROM lane WHERE id = ?", id);
    const std::vector<LaneInfo> found = read_lanes(rows);
    if (found.empty()) throw Error(fmt::format("{} has no lane {}", path_.string(), number(id)));
    return found.front();
  });
}

std::vector<LaneInfo> StoreReader::lanes_of(TrackId track) {
  sqlite::Rows rows =
      database_.query("SELECT * FROM lane WHERE track = ? ORDER BY depth, id", track);
  return read_lanes(rows);
}

std::vector<LaneInfo> StoreReader::span_lanes(TrackId track, std::uint32_t depth) {
  return span_lanes_.get({track, depth}, [&] {
    sqlite::Rows rows =
        database_.query("SELECT * FROM lane WHERE track = ? AND depth = ? AND kind = ?", track,
                        depth, LaneKind::Span);
    return read_lanes(rows);
  });
}

std::vector<LaneInfo> StoreReader::stream_lanes(ProcessId process) {
  return stream_lanes_.get(process, [&] {
    sqlite::Rows rows = database_.query(
        "SELECT l.* FROM track t JOIN lane l ON l.track = t.id WHERE t.process = ? AND t.kind = ?",
        process, TrackKind::Stream);
    return read_lanes(rows);
  });
}

std::optional<LaneId> StoreReader::step_lane(ProcessId process) {
  return step_lanes_.get(process, [&] {
    sqlite::Rows row = database_.query(
        "SELECT l.id FROM track t JOIN lane l ON l.track = t.id WHERE t.process = ? AND t.kind = ?"
        " AND l.kind = ? ORDER BY l.depth, l.id LIMIT 1",
        process, TrackKind::Step, LaneKind::Span);
    return row.next() ? std::optional(row.as<LaneId>(0)) : std::nullopt;
  });
}

std::vector<LaneInfo> StoreReader::lanes_after(LaneId id) {
  sqlite::Rows rows = database_.query("SELECT * FROM lane WHERE id > ? ORDER BY id LIMIT 1024", id);
  std::vector<LaneInfo> lanes = read_lanes(rows);
  if (!lanes.empty() && lanes.back().id <= id) throw_corrupt("the list of lanes is damaged");
  return lanes;
}

std::int64_t StoreReader::sealed_count(LaneId lane) {
  return sealed_counts_.get(lane, [&]() -> std::int64_t {
    sqlite::Rows last = database_.query(
        "SELECT position FROM chunk WHERE lane = ? AND data <= ? ORDER BY position DESC LIMIT 1",
        lane, state_.last_chunk);
    if (!last.next()) return 0;
    if (last.as<std::uint64_t>(0) >= kMaxChunksInLane)
      throw_corrupt("the index of chunks is damaged");
    return last.integer(0) + 1;
  });
}

std::int64_t StoreReader::first_chunk(LaneId lane) {
  if (!state_.is_trimmed()) return 0;
  return first_chunks_.get(lane, [&] {
    const std::int64_t sealed = sealed_count(lane);
    sqlite::Rows first = database_.query(
        "SELECT position FROM chunk WHERE lane = ? AND end_ns >= ? ORDER BY position LIMIT 1", lane,
        state_.start_ns);
    return first.next() ? std::clamp<std::int64_t>(first.integer(0), 0, sealed) : sealed;
  });
}

std::int64_t StoreReader::chunk_count(LaneId lane) {
  const auto tail = tails_.find(lane);
  return sealed_count(lane) + (tail != tails_.end() ? std::ssize(tail->second) : 0);
}

ChunkRef StoreReader::chunk_at(LaneId lane, std::int64_t position) {
  return refs_.get({lane, position}, [&] {
    if (const std::int64_t sealed = sealed_count(lane); position >= sealed) {
      return ref_to(*tails_.at(lane)[static_cast<std::size_t>(position - sealed)]);
    }
    sqlite::Rows row = database_.query(
        "SELECT lane, first_id, count, start_ns, end_ns, data FROM chunk"
        " WHERE lane = ? AND position = ?",
        lane, position);
    if (!row.next()) throw_corrupt("a chunk is missing");
    return read_ref(row);
  });
}

std::int64_t StoreReader::next_with_names(LaneId lane, std::int64_t first,
                                          std::span<const NameId> names, std::int64_t before_ns) {
  const std::int64_t sealed = sealed_count(lane);
  if (first >= sealed) return first;
  std::uint64_t bits = 0;
  for (const NameId name : names) bits |= filter_bit(name);
  sqlite::Rows row = database_.query(
      "SELECT position FROM chunk WHERE lane = ? AND position >= ? AND position < ? AND"
      " (name_bits & ? AND min_name <= ? AND max_name >= ? OR start_ns >= ?)"
      " ORDER BY position LIMIT 1",
      lane, first, sealed, bits, std::ranges::max(names), std::ranges::min(names), before_ns);
  return row.next() ? std::clamp(row.integer(0), first, sealed) : sealed;
}

ChunkPtr StoreReader::load(const ChunkRef& ref, bool keep) {
  if (ref.data == 0) {
    const auto found = tails_by_id_.find(ref.first_id);
    if (found == tails_by_id_.end()) throw_corrupt("a chunk is missing");
    return found->second;
  }
  if (ChunkPtr cached = chunks_.find(ref.first_id)) return cached;
  sqlite::Rows row = database_.query("SELECT data FROM chunk_data WHERE id = ?", ref.data);
  if (!row.next()) throw_corrupt("a chunk is missing");
  auto chunk = std::make_shared<Chunk>();
  decode([&] {
    decode_chunk(blobs_, row.bytes(0), *chunk);
    if (auto translation = Translation::of(database_, blobs_, ref.lane)) translation->apply(*chunk);
  });
  const ChunkRef found = ref_to(*chunk);
  if (found.lane != ref.lane || found.first_id != ref.first_id || found.count != ref.count ||
      found.start_ns != ref.start_ns || found.end_ns != ref.end_ns) {
    throw_corrupt("a chunk does not match the index");
  }
  if (keep) chunks_.add(chunk->first_id, chunk, chunk->capacity_bytes());
  return chunk;
}

std::optional<FoundRow> StoreReader::find_row(SpanId id) {
  ChunkPtr chunk = chunk_holding(id);
  if (!chunk) return std::nullopt;
  const std::size_t index = number(id) - number(chunk->first_id);
  return FoundRow{.chunk = std::move(chunk), .index = index};
}

ChunkPtr StoreReader::chunk_holding(SpanId id) {
  if (ChunkPtr cached = chunks_.find(id)) return cached;
  if (auto tail = tails_by_id_.upper_bound(id); tail != tails_by_id_.begin()) {
    if ((--tail)->second->holds(id)) return tail->second;
  }
  sqlite::Rows row = database_.query(
      "SELECT lane, first_id, count, start_ns, end_ns, data FROM chunk"
      " WHERE first_id <= ? ORDER BY first_id DESC LIMIT 1",
      id);
  if (!row.next()) return nullptr;
  const ChunkRef ref = read_ref(row);
  if (number(id) - number(ref.first_id) >= ref.count || ref.data > state_.last_chunk)
    return nullptr;
  ChunkPtr chunk = load(ref, true);
  return chunk->holds(id) ? chunk : nullptr;
}

std::optional<std::vector<Cell>> StoreReader::zoom_summary(LaneId lane, unsigned level,
                                                           std::int64_t position,
                                                           unsigned max_shift) {
  // It may have been written since the trace was opened.
  if ((position + 1) * chunks_under(level) > sealed_count(lane)) return std::nullopt;
  sqlite::Rows row = database_.query(
      "SELECT cells FROM zoom WHERE lane = ? AND level = ? AND position = ? AND shift <= ?", lane,
      level, position, max_shift);
  if (!row.next()) return std::nullopt;
  return decode([&] {
    std::vector<Cell> cells = decode_cells(blobs_, row.bytes(0));
    if (auto translation = Translation::of(database_, blobs_, lane)) translation->apply(cells);
    return cells;
  });
}

void StoreReader::for_each_total(const std::function<void(const NameTotal&)>& visit) {
  const sqlite::ReadTransaction transaction(database_);
  NameTotals totals;
  for (sqlite::Rows open = database_.query("SELECT data FROM tail WHERE open"); open.next();) {
    for (const Chunk& span : decode([&] { return TailBatch::decode(blobs_, open.bytes(0)); })) {
      totals.add(span.rows);
    }
  }
  const auto visit_through = [&](std::int64_t page) {
    while (!totals.is_empty() && totals.first_page() <= page) {
      for (const NameTotal& total : totals.take_first_page()) visit(total);
    }
  };
  for (sqlite::Rows page = database_.query("SELECT page, data FROM total_page ORDER BY page");
       page.next();) {
    decode([&] { totals.add_page(blobs_, page.bytes(1)); });
    visit_through(page.integer(0));
  }
  visit_through(INT64_MAX);
}

std::optional<PathTotals> StoreReader::stored_paths() {
  sqlite::Rows row = database_.query("SELECT paths FROM state WHERE paths IS NOT NULL");
  if (!row.next()) return std::nullopt;
  return decode([&] { return PathTotals::decode(blobs_, row.bytes(0)); });
}

void StoreReader::check_all_but_chunks() {
  if (sqlite::Rows verdict = database_.query("PRAGMA integrity_check(1)");
      !verdict.next() || verdict.bytes(0) != "ok") {
    throw_corrupt("its tables are damaged");
  }
  for (sqlite::Rows blob = database_.query(
           "SELECT data FROM name_page UNION ALL SELECT data FROM total_page UNION ALL"
           " SELECT data FROM memory_sites UNION ALL SELECT data FROM frame_page UNION ALL"
           " SELECT data FROM sample_chunk UNION ALL SELECT data FROM artifact UNION ALL"
           " SELECT data FROM memory_checkpoint WHERE data IS NOT NULL UNION ALL"
           " SELECT cells FROM zoom UNION ALL SELECT paths FROM state WHERE paths IS NOT NULL");
       blob.next();) {
    decode([&] { blobs_.open(blob.bytes(0)); });
  }
}

}  // namespace prof::store
