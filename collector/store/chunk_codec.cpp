#include "collector/store/chunk_codec.hpp"

namespace prof::store {
namespace {

constexpr std::size_t kFullTailRows = 4 * kChunkRows;
constexpr std::size_t kFullTailArgBytes = 1 << 20;
constexpr std::size_t kMaxTailRows = kFullTailRows + kChunkRows;

// Differences wrap, so that they need no sign, and damaged ones cannot overflow.
std::int64_t wrapping_add(std::int64_t base, std::uint64_t difference) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(base) + difference);
}

void put_rows(BlobWriter& writer, const RowBatch& batch) {
  const Row* rows = batch.rows.data();
  const std::size_t count = batch.rows.size();
  writer.put_number(count);
  writer.put_number(static_cast<std::uint64_t>(rows[0].start));
  writer.put_number(number(rows[0].parent));
  writer.put_column(count, [=](std::size_t i) { return rows[i].duration(); });
  writer.put_column(count - 1, [=](std::size_t i) { return rows[i + 1].start - rows[i].end; });
  writer.put_column(count, [=](std::size_t i) { return rows[i].value; });
  writer.put_column(count - 1, [=](std::size_t i) {
    return number(rows[i + 1].parent) - number(rows[i].parent);
  });
  writer.put_column(count, [=](std::size_t i) {
    return std::uint64_t{number(rows[i].name)} | std::uint64_t{rows[i].flags()} << 32;
  });
  writer.put_bytes(batch.args);
  if (batch.args.empty()) return;
  writer.put_column(count, [&](std::size_t i) { return batch.args_of(i).size(); });
}

void get_rows(BlobReader& reader, RowBatch& batch, std::size_t limit) {
  const std::size_t count = reader.get_count(limit);
  if (count == 0) throw Corrupt("a chunk is empty");
  batch.rows.resize(count);
  Row* rows = batch.rows.data();
  rows[0].start = static_cast<std::int64_t>(reader.get_number());
  rows[0].parent = SpanId{reader.get_number()};

  // A negative time or duration sets high bits too.
  auto time_bits = static_cast<std::uint64_t>(rows[0].start);
  reader.get_column(count, [&](std::size_t i, std::uint64_t duration) {
    rows[i].end = static_cast<std::int64_t>(duration);
    time_bits |= duration;
  });
  std::int64_t time = rows[0].end =
      wrapping_add(rows[0].start, static_cast<std::uint64_t>(rows[0].end));
  reader.get_column(count - 1, [&](std::size_t i, std::uint64_t gap) {
    Row& row = rows[i + 1];
    row.start = wrapping_add(time, gap);
    time = row.end = wrapping_add(row.start, static_cast<std::uint64_t>(row.end));
    time_bits |= static_cast<std::uint64_t>(row.start);
  });
  if (time_bits >= kMaxTimeNs) throw Corrupt("a time is out of range");

  reader.get_column(count, [=](std::size_t i, std::uint64_t value) {
    rows[i].value = static_cast<std::int64_t>(value);
  });
  std::uint64_t parent = number(rows[0].parent);
  reader.get_column(count - 1, [&](std::size_t i, std::uint64_t step) {
    rows[i + 1].parent = SpanId{parent += step};
  });
  reader.get_column(count, [=](std::size_t i, std::uint64_t name_and_flags) {
    rows[i].name = static_cast<NameId>(name_and_flags);
    rows[i].bits = name_and_flags >> 32 & ((1U << Row::kFlagBits) - 1);
  });

  batch.args = reader.get_bytes();
  if (batch.args.empty()) return;
  if (batch.args.size() >> (32 - Row::kFlagBits) != 0)
    throw Corrupt("a chunk has too many arguments");
  std::size_t args_end = 0;
  reader.get_column(count, [&](std::size_t i, std::uint64_t size) {
    if (size > batch.args.size() - args_end) throw Corrupt("arguments overrun their chunk");
    rows[i].bits = rows[i].bits_with_args_end(args_end += size);
  });
}

}  // namespace

std::string_view encode_chunk(BlobWriter& writer, const Chunk& chunk) {
  writer.put_number(number(chunk.lane));
  writer.put_number(number(chunk.first_id));
  put_rows(writer, chunk);
  return writer.finish();
}

void decode_chunk(BlobReader& reader, std::string_view blob, Chunk& chunk) {
  reader.open(blob);
  chunk.lane = static_cast<LaneId>(reader.get_number());
  chunk.first_id = SpanId{reader.get_number()};
  get_rows(reader, chunk, kChunkRows);
}

void TailBatch::add(const Chunk& chunk, std::size_t first) {
  pieces_.push_back(
      {.lane = chunk.lane, .first_id = chunk.id_of(first), .count = chunk.rows.size() - first});
  batch_.add(chunk, first, chunk.rows.size());
}

void TailBatch::add(LaneId lane, SpanId id, const Row& row, std::string_view args) {
  pieces_.push_back({.lane = lane, .first_id = id, .count = 1});
  batch_.add(row, args);
}

bool TailBatch::is_full() const {
  return batch_.rows.size() >= kFullTailRows || batch_.args.size() >= kFullTailArgBytes;
}

std::string_view TailBatch::encode(BlobWriter& writer) {
  put_rows(writer, batch_);
  writer.put_number(pieces_.size());
  writer.put_column(pieces_.size(), [&](std::size_t i) { return pieces_[i].lane; });
  writer.put_column(pieces_.size(), [&](std::size_t i) { return pieces_[i].first_id; });
  writer.put_column(pieces_.size(), [&](std::size_t i) { return pieces_[i].count; });
  *this = {};
  return writer.finish();
}

std::vector<Chunk> TailBatch::decode(BlobReader& reader, std::string_view blob) {
  reader.open(blob);
  RowBatch batch;
  get_rows(reader, batch, kMaxTailRows);
  std::vector<Chunk> pieces(reader.get_count(batch.rows.size()));
  reader.get_column(pieces.size(), [&](std::size_t i, std::uint64_t lane) {
    pieces[i].lane = static_cast<LaneId>(lane);
  });
  reader.get_column(pieces.size(),
                    [&](std::size_t i, std::uint64_t id) { pieces[i].first_id = SpanId{id}; });
  std::size_t first = 0;
  reader.get_column(pieces.size(), [&](std::size_t i, std::uint64_t count) {
    if (count == 0 || count > batch.rows.size() - first) throw Corrupt("a tail is inconsistent");
    pieces[i].add(batch, first, first + count);
    first += count;
  });
  return pieces;
}

}  // namespace prof::store
