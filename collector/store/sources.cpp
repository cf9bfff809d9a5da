#include "collector/store/sources.hpp"

#include <array>

#include "collector/base/arg_members.hpp"

namespace prof::store {
namespace {

constexpr std::uint32_t kNamesPerPage = 256;

constexpr const char* kSourceSchema = R"sql(
CREATE TABLE source(
  id INTEGER PRIMARY KEY, offset_ns, drift, lane_base, lanes, span_base, spans, track_base, tracks,
  allocator_base, allocators, site_base, sites, frame_base, frames);
CREATE INDEX source_by_lane ON source(lane_base);
CREATE INDEX source_by_allocator ON source(allocator_base);
CREATE INDEX source_by_frame ON source(frame_base);
CREATE TABLE source_names(source, page, data BLOB, PRIMARY KEY(source, page)) WITHOUT ROWID;
)sql";

// A part of `whole`, once that has become `new_whole`.
std::int64_t scaled_part(const ClockMap& clock, std::int64_t part, std::int64_t whole,
                         std::int64_t new_whole) {
  if (part <= 0 || part > whole) return part;
  return part == whole ? new_whole : std::min(clock.scaled(part), new_whole);
}

}  // namespace

void create_source_tables(const sqlite::Database& database) { database.script(kSourceSchema); }

void add_source(const sqlite::Database& database, BlobWriter& blobs, const Source& source,
                std::span<const NameId> names) {
  database.run("INSERT INTO source VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", source.id,
               source.clock.offset_ns, source.clock.drift, source.lanes.base, source.lanes.count,
               source.spans.base, source.spans.count, source.tracks.base, source.tracks.count,
               source.allocators.base, source.allocators.count, source.sites.base,
               source.sites.count, source.frames.base, source.frames.count);
  for (std::size_t first = 0; first < names.size(); first += kNamesPerPage) {
    const std::size_t count = std::min<std::size_t>(kNamesPerPage, names.size() - first);
    blobs.put_number(count);
    blobs.put_column(count, [&](std::size_t i) { return names[first + i]; });
    database.run("INSERT INTO source_names VALUES(?, ?, ?)", source.id, first / kNamesPerPage,
                 sqlite::Blob{blobs.finish()});
  }
}

bool is_merged(const sqlite::Database& database) {
  return sqlite3_table_column_metadata(database.handle(), "main", "source", nullptr, nullptr,
                                       nullptr, nullptr, nullptr, nullptr) == SQLITE_OK;
}

bool has_drifting_source(const sqlite::Database& database) {
  return is_merged(database) && database.query("SELECT 1 FROM source WHERE drift != 0").next();
}

std::string_view move_site_totals(BlobReader& reader, BlobWriter& writer, std::string_view blob,
                                  IdRange sites) {
  constexpr std::size_t kColumns = 1 + sizeof(SiteTotal) / sizeof(std::uint64_t);
  reader.open(blob);
  std::vector<std::uint64_t> values(reader.get_count(sites.count + 1));
  writer.put_number(values.size());
  for (std::size_t column = 0; column < kColumns; ++column) {
    reader.get_column(values.size(), [&](std::size_t i, std::uint64_t value) {
      values[i] = column == 0 ? sites(value) : value;
    });
    writer.put_column(values.size(), [&](std::size_t i) { return values[i]; });
  }
  return writer.finish();
}

std::string move_times(std::string_view members, std::span<const std::string_view> keys,
                       const ClockMap& clock) {
  std::string moved(members);
  for (const std::string_view key : keys) {
    const std::optional<std::int64_t> time = integer_member(moved, key);
    if (!time || *time < 0 || *time >= kMaxTimeNs) continue;
    const std::size_t at = find_member(moved, key) + key.size();
    moved.replace(at, moved.find(',', at) - at, std::to_string(clock.stored(*time)));
  }
  return moved;
}

// A source with no ids of a kind has the same base as the next.
std::optional<Translation> Translation::of(const sqlite::Database& database, BlobReader& blobs,
                                           LaneId lane) {
  return find(database, blobs,
              "SELECT * FROM source WHERE lane_base < ? ORDER BY lane_base DESC, id DESC LIMIT 1",
              number(lane));
}

std::optional<Translation> Translation::of(const sqlite::Database& database, BlobReader& blobs,
                                           AllocatorId allocator) {
  return find(database, blobs,
              "SELECT * FROM source WHERE allocator_base < ?"
              " ORDER BY allocator_base DESC, id DESC LIMIT 1",
              number(allocator));
}

std::optional<Translation> Translation::of(const sqlite::Database& database, BlobReader& blobs,
                                           FrameId frame) {
  return find(database, blobs,
              "SELECT * FROM source WHERE frame_base < ? ORDER BY frame_base DESC, id DESC LIMIT 1",
              number(frame));
}

std::optional<Translation> Translation::find(const sqlite::Database& database, BlobReader& blobs,
                                             const char* sql, std::uint32_t id) {
  if (!is_merged(database)) return std::nullopt;
  sqlite::Rows row = database.query(sql, id);
  if (!row.next()) throw Corrupt("a source is missing");
  const auto range = [&](int column) {
    return IdRange{row.as<std::uint64_t>(column), row.as<std::uint64_t>(column + 1)};
  };
  const ClockMap clock{.offset_ns = row.integer(1), .drift = row.integer(2)};
  if (clock.offset_ns <= -kMaxTimeNs || clock.offset_ns >= kMaxTimeNs ||
      clock.drift < -ClockMap::kMaxDrift || clock.drift > ClockMap::kMaxDrift)
    throw Corrupt("a source has an impossible clock");
  return Translation(
      database, blobs,
      {row.integer(0), clock, range(3), range(5), range(7), range(9), range(11), range(13)});
}

std::span<const NameId> Translation::name_page(std::uint32_t page) {
  std::vector<NameId>& names = name_pages_[page];
  if (!names.empty()) return names;
  sqlite::Rows row = database_->query("SELECT data FROM source_names WHERE source = ? AND page = ?",
                                      source_.id, page);
  if (!row.next()) return names;
  blobs_->open(row.bytes(0));
  names.resize(blobs_->get_count(kNamesPerPage));
  blobs_->get_column(names.size(),
                     [&](std::size_t i, std::uint64_t id) { names[i] = static_cast<NameId>(id); });
  return names;
}

NameId Translation::name(NameId local) {
  if (const std::uint32_t page = number(local) / kNamesPerPage; page != last_page_) {
    last_names_ = name_page(page);
    last_page_ = page;
  }
  const std::size_t index = number(local) % kNamesPerPage;
  if (index >= last_names_.size()) throw Corrupt("a name is missing");
  return last_names_[index];
}

void Translation::apply(Chunk& chunk) {
  const ClockMap clock = source_.clock;
  const IdRange spans = source_.spans;
  chunk.lane = source_.lanes(chunk.lane);
  chunk.first_id = spans(chunk.first_id);
  unsigned flags = 0;
  for (Row& row : chunk.rows) {
    // Only a span has a duration, so a counter's value is left alone.
    const std::int64_t duration = row.duration();
    row.start = clock.stored(row.start);
    row.end = clock.stored(row.end);
    if (clock.drift != 0) row.value = scaled_part(clock, row.value, duration, row.duration());
    row.parent = spans(row.parent);
    row.name = name(row.name);
    flags |= row.bits;
  }
  if ((flags & Row::kOnDevice) != 0 && chunk.args.contains(R"(ed_ns":)")) move_device_times(chunk);
}

void Translation::move_device_times(Chunk& chunk) const {
  constexpr std::array<std::string_view, 3> kKeys{R"("queued_ns":)", R"("submitted_ns":)",
                                                  R"("completed_ns":)"};
  RowBatch moved;
  moved.rows.reserve(chunk.rows.size());
  for (std::size_t index = 0; index < chunk.rows.size(); ++index)
    moved.add(chunk.rows[index], move_times(chunk.args_of(index), kKeys, source_.clock));
  if (moved.args.size() >> (32 - Row::kFlagBits) != 0)
    throw Corrupt("a chunk has too many arguments");
  static_cast<RowBatch&>(chunk) = std::move(moved);
}

void Translation::apply(std::span<Cell> cells) {
  const ClockMap& clock = source_.clock;
  for (Cell& cell : cells) {
    const std::int64_t extent = cell.end - cell.start;
    cell.start = clock.stored(cell.start);
    cell.end = clock.stored(cell.end);
    cell.busy = scaled_part(clock, cell.busy, extent, cell.end - cell.start);
    cell.longest_duration =
        scaled_part(clock, cell.longest_duration, extent, cell.end - cell.start);
    cell.longest = source_.spans(cell.longest);
    cell.name = name(cell.name);
  }
}

void Translation::apply(std::span<MemoryRow> rows, Fields fields) {
  for (MemoryRow& row : rows) {
    row.origin.site = source_.sites(row.origin.site);
    if (fields != Fields::All) continue;
    row.time = source_.clock.stored(row.time);
    row.origin.span = source_.spans(row.origin.span);
    row.origin.track = source_.tracks(row.origin.track);
    row.label = label(row.label);
  }
}

// A parent is stored as a distance, so it has moved with its page already, as has the root.
void Translation::apply(FramePage& page) {
  for (FrameNode& node : page.nodes) {
    if (number(node.parent) <= source_.frames.base) node.parent = {};
    for (LabelId* text : {&node.function, &node.file, &node.module}) *text = label(*text);
  }
}

}  // namespace prof::store
