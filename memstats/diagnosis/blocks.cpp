// The block map at an instant, as a list and as cells to draw.
#include <prof/memory_report.hpp>

#include <bit>

#include "memstats/diagnosis/blame.hpp"

namespace prof {
namespace {

using memstats::BlockMap;
using memstats::Piece;

TracedSegment describe_segment(const BlockMap& map, std::size_t index, std::uint64_t cell_bytes) {
  const memstats::Segment& segment = map.segments()[index];
  TracedSegment described{.address = segment.address,
                          .bytes = segment.bytes,
                          .pool = segment.pool,
                          .stream = segment.stream};
  std::vector<std::uint64_t> used((segment.bytes - 1) / cell_bytes + 1);
  for (const Piece& piece : map.pieces_of(index)) {
    if (piece.is_free()) {
      described.largest_free_bytes = std::max(described.largest_free_bytes, piece.bytes);
      continue;
    }
    described.used_bytes += piece.bytes;
    std::uint64_t offset = piece.address - segment.address;
    for (std::uint64_t rest = std::min(piece.bytes, segment.bytes - offset); rest > 0;) {
      const std::uint64_t part = std::min(rest, cell_bytes - offset % cell_bytes);
      used[offset / cell_bytes] += part;
      offset += part;
      rest -= part;
    }
  }
  for (std::size_t cell = 0; cell < used.size(); ++cell) {
    const std::uint64_t size = std::min(cell_bytes, segment.bytes - cell * cell_bytes);
    described.cells.push_back(static_cast<float>(std::min(used[cell], size)) /
                              static_cast<float>(size));
  }
  return described;
}

void draw_map(const BlockMap& map, const std::vector<const Piece*>& matches, std::size_t cells,
              MemoryBlocks& report) {
  std::vector<std::uint32_t> shown;
  std::uint64_t bytes = 0;
  for (const Piece* piece : matches) {
    if (piece->segment == Piece::kNone || (!shown.empty() && shown.back() == piece->segment))
      continue;
    shown.push_back(piece->segment);
    bytes = memstats::end_of(bytes, map.segment_of(*piece).bytes);
  }
  report.cell_bytes = std::bit_ceil(bytes / std::max<std::size_t>(cells, 2) + 1);
  for (const std::uint32_t segment : shown)
    report.segments.push_back(describe_segment(map, segment, report.cell_bytes));
}

void describe_used(store::StoreReader& reader, const store::MemoryRow& row, TracedBlock& block) {
  if (row.stream != 0) block.stream = row.stream;
  block.requested_bytes = row.requested_bytes();
  block.alloc_ns = row.time;
  block.span = row.origin.span;
  block.tag = store::read_label(reader, row.label);
  block.mobility = row.mobility();
}

}  // namespace

MemoryBlocks memory_blocks(const Trace& trace, AllocatorId allocator, const BlockOptions& options) {
  auto [log, first, last] = trace::MemoryWindow(trace.view(), allocator);
  const std::int64_t position = std::clamp(options.sequence.value_or(last), first, last);
  const memstats::Moment moment = memstats::moment_at(log, position);
  const BlockMap& map = moment.map;
  MemoryBlocks report{.sequence = position,
                      .time_ns = options.sequence ? memstats::event_before(log, position).time
                                                  : std::min(trace.extent().end_ns,
                                                             trace.view().window().end_ns - 1),
                      .allocated_bytes = log.totals_at(position).allocated};
  std::vector<const Piece*> matches;
  for (const Piece& piece : map.pieces()) {
    if (map.passes(piece, options.filter, {.name = options.pool})) matches.push_back(&piece);
    if (!piece.is_free()) continue;
    report.free_bytes += piece.bytes;
    report.largest_free_bytes = std::max(report.largest_free_bytes, piece.bytes);
  }
  report.matches = matches.size();
  draw_map(map, matches, options.cells, report);
  if (options.largest_first)
    std::ranges::stable_sort(report.segments, std::greater(), &TracedSegment::bytes);

  memstats::SiteNames names(log.store());
  std::vector<bool> is_blamed(moment.blocks.size());
  if (options.failure != nullptr) {
    memstats::Culprits culprits(*options.failure, names);
    for (std::size_t index = 0; index < is_blamed.size(); ++index)
      is_blamed[index] = culprits.has(moment.blocks[index]);
  }
  const auto shown =
      matches.begin() + static_cast<std::ptrdiff_t>(std::min(options.top, matches.size()));
  if (options.largest_first) {
    std::ranges::partial_sort(matches, shown, {}, [&](const Piece* piece) {
      return std::tuple(piece->is_free() || !is_blamed[piece->block], ~piece->bytes, piece);
    });
  }
  matches.erase(shown, matches.end());
  absl::flat_hash_map<store::SiteId, std::size_t> site_indexes;
  report.blocks.reserve(matches.size());
  for (const Piece* piece : matches) {
    const memstats::Segment& segment = map.segment_of(*piece);
    TracedBlock& block = report.blocks.emplace_back(TracedBlock{.address = piece->address,
                                                                .bytes = piece->bytes,
                                                                .is_free = piece->is_free(),
                                                                .pool = segment.pool,
                                                                .stream = segment.stream});
    if (piece->is_free()) continue;
    const store::MemoryRow& row = moment.blocks[piece->block];
    const auto [index, is_new] = site_indexes.try_emplace(row.origin.site, report.sites.size());
    if (is_new) {
      Site& site = report.sites.emplace_back(names.site(row.origin.site));
      if (!options.has_whole_stacks && !site.stack.empty())
        site.stack = std::vector{*site.own_frame()};
    }
    describe_used(log.store(), row, block);
    block.site = index->second;
    block.is_blamed = is_blamed[piece->block];
  }
  return report;
}

std::optional<BlockLife> memory_block(const Trace& trace, AllocatorId allocator,
                                      std::int64_t sequence, std::uint64_t address,
                                      const Progress& progress) {
  auto [log, first, last] = trace::MemoryWindow(trace.view(), allocator);
  const std::int64_t start = std::clamp(sequence, first, last);
  const std::vector<store::MemoryRow> live = log.live_at(start).take_blocks();
  const auto row = std::ranges::find_if(live, [=](const store::MemoryRow& one) {
    return address >= one.address && address - one.address < std::max<std::uint64_t>(one.bytes, 1);
  });
  if (row == live.end()) return std::nullopt;
  BlockLife life{.block = {.address = row->address, .bytes = row->bytes},
                 .site = store::read_site(log.store(), row->origin.site)};
  describe_used(log.store(), *row, life.block);
  for (std::int64_t position = start; position < last;) {
    if (progress) progress(position - start, last - start);
    for (const store::MemoryRow& event : log.rows(position, last)) {
      ++position;
      if (event.address != row->address || event.op != store::MemoryOp::Free) continue;
      life.free_ns = event.time;
      life.freed_in = event.origin.span;
      return life;
    }
  }
  return life;
}

}  // namespace prof
