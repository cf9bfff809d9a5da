#include "collector/tree/memory_builder.hpp"

#include "collector/base/incident_kinds.hpp"
#include "collector/base/json_report.hpp"
#include "memstats/model/block_map.hpp"
#include "memstats/model/report_json.hpp"

namespace prof::tree {

using store::MemoryOp;

[[gnu::noinline]] void MemoryBuilder::write_checkpoint() {
  writer_.write_checkpoint([this](const store::MemoryWriter::RowVisitor& visit) {
    for (const auto& [address, segment] : segments_.by_address()) visit(segment);
    blocks_.for_each_live(visit);
  });
}

void MemoryBuilder::append(const Row& row) {
  writer_.add() = row;
  added();
}

[[gnu::flatten]] void MemoryBuilder::free(std::int64_t time, std::uint64_t address,
                                          const store::Origin& by) {
  BlockTable::Place* place = blocks_.find(address);
  if (place != nullptr && place->is_live()) [[likely]]
    return end_block(*place, time, by);
  report(place != nullptr ? incident::kDoubleFree : incident::kUnknownFree,
         {.time = time,
          .address = address,
          .bytes = place != nullptr ? place->row.bytes : 0,
          .origin = by},
         place != nullptr ? &place->row : nullptr);
}

void MemoryBuilder::end_block(BlockTable::Place& place, std::int64_t time,
                              const store::Origin& by) {
  Row& row = writer_.add();
  row.time = writer_.advance(time);
  row.address = place.row.address;
  row.bytes = place.row.bytes;
  row.origin = {.span = by.span, .site = place.row.origin.site, .track = by.track};
  row.op = MemoryOp::Free;
  row.flags =
      row.address == latest_address_ && row.address != store::kNoAddress ? Row::kTemporary : 0;
  if ((place.row.flags & Row::kSampled) != 0) [[unlikely]] {
    row.flags = Row::kSampled;
    row.padding = place.row.padding;
  }
  blocks_.remove(place, row.time, by);
  added();
}

void MemoryBuilder::tag(const Row& row) {
  BlockTable::Place* place = blocks_.find(row.address);
  if (place != nullptr && place->is_live())
    change_block(place->row, row, row.label, place->row.mobility());
}

void MemoryBuilder::mark(const Row& row) {
  BlockTable::Place* place = blocks_.find(row.address);
  if (place != nullptr && place->is_live())
    change_block(place->row, row, place->row.label, row.mobility());
}

void MemoryBuilder::change_block(Row& block, const Row& where, store::LabelId label,
                                 unsigned mobility) {
  if (label == block.label && mobility == block.mobility()) return;
  const auto append_half = [&](MemoryOp op) {
    append({.time = writer_.advance(where.time),
            .address = block.address,
            .bytes = block.bytes,
            .origin = {.span = where.origin.span,
                       .site = block.origin.site,
                       .track = where.origin.track},
            .label = block.label,
            .op = op,
            .flags = block.flags});
  };
  append_half(MemoryOp::Disown);
  block.label = label;
  block.origin.site = store_.sites().tagged(block.origin.site, label);
  block.flags = static_cast<std::uint8_t>((block.flags & ~Row::kMobilityMask) | mobility);
  append_half(MemoryOp::Own);
}

void MemoryBuilder::reserve(Row segment) {
  const Row* known = segments_.at(segment.address);
  if (known != nullptr && segment.bytes <= known->bytes) return shrink(*known, segment);
  const std::uint64_t whole_bytes = segment.bytes;
  segment.op = MemoryOp::Reserve;
  segment.time = writer_.advance(segment.time);
  segment.bytes -= known != nullptr ? known->bytes : 0;
  if (segment.bytes == 0) return;
  const Row* other =
      segments_.overlapping(segment.address, memstats::end_of(segment.address, whole_bytes));
  if (other != nullptr && (segment.flags & Row::kListed) == 0)
    report(incident::kOverlap, segment, other);
  segments_.apply(segment);
  append(segment);
}

void MemoryBuilder::resize_by(Row change, bool is_gain) {
  const Row* known = segments_.at(change.address);
  const std::uint64_t before = known != nullptr ? known->bytes : 0;
  change.bytes = is_gain ? before + change.bytes : before - std::min(before, change.bytes);
  reserve(change);
}

void MemoryBuilder::release(const Row& segment) {
  const Row* known = segments_.at(segment.address);
  if (known == nullptr) return report(incident::kUnknownRelease, segment, nullptr);
  shrink(*known, {.time = segment.time, .origin = segment.origin, .flags = segment.flags});
}

void MemoryBuilder::shrink(const Row& segment, const Row& to) {
  const Row release{.time = writer_.advance(to.time),
                    .address = segment.address,
                    .bytes = segment.bytes - to.bytes,
                    .stream = segment.stream,
                    .origin = to.origin,
                    .label = segment.label,
                    .op = MemoryOp::Release,
                    .flags = static_cast<std::uint8_t>(to.flags & Row::kListed)};
  if (release.bytes == 0) return;
  // In a listing the blocks may simply have gone to another segment.
  const Row* block = blocks_.first_in(memstats::end_of(segment.address, to.bytes),
                                      memstats::end_of(segment.address, segment.bytes));
  if (block != nullptr && (to.flags & Row::kListed) == 0)
    report(incident::kReleaseInUse, release, block);
  segments_.apply(release);
  append(release);
}

void MemoryBuilder::fail(Row request) {
  request.op = MemoryOp::Failure;
  request.time = writer_.advance(request.time);
  ++writer_.change_info().failures;
  writer_.add_incident(incident::kOutOfMemory, request);
  append(request);
}

void MemoryBuilder::act(const Row& where, const prof_action_record& action) {
  Json args = memstats::to_json(action);
  args.erase("action");
  writer_.add_incident(prof_action_name(action.action),
                       {.time = where.time, .bytes = action.gained_bytes, .origin = where.origin},
                       dump(args));
}

void MemoryBuilder::restate(const Row& row) {
  if (row.op == MemoryOp::Allocate) return allocate(row);
  if (row.op == MemoryOp::Free) return free(row.time, row.address, row.origin);
  if (row.op == MemoryOp::Failure) return fail(row);
  if (row.op == MemoryOp::Own) {
    tag(row);
    return mark(row);
  }
  if (row.op == MemoryOp::Reserve || row.op == MemoryOp::Release)
    resize_by(row, row.op == MemoryOp::Reserve);
}

void MemoryBuilder::restate(std::string_view kind, const Row& about, std::string_view args) {
  using namespace incident;
  if (kind == kOutOfMemory || kind == kOverlap || kind == kReleaseInUse) return;
  if (!explain_anomaly(kind).empty()) ++writer_.change_info().anomalies;
  writer_.add_incident(kind, about, args);
}

void MemoryBuilder::replace_all(std::int64_t time, std::vector<Row> rows) {
  std::ranges::sort(
      rows, {}, [](const Row& row) { return std::pair(row.op != MemoryOp::Reserve, row.address); });
  const auto first_block = std::ranges::find(rows, MemoryOp::Allocate, &Row::op);
  const auto is_in = [](std::span<const Row> listed, const Row& known) {
    const auto same = std::ranges::lower_bound(listed, known.address, {}, &Row::address);
    return same != listed.end() && same->address == known.address &&
           (known.op == MemoryOp::Allocate ? same->bytes == known.bytes
                                           : same->label == known.label);
  };
  std::vector<std::uint64_t> gone;
  blocks_.for_each_live([&](const Row& block) {
    if (!is_in({first_block, rows.end()}, block)) gone.push_back(block.address);
  });
  for (const std::uint64_t address : std::exchange(gone, {})) free(time, address, {});
  for (const auto& [address, segment] : segments_.by_address()) {
    if (!is_in({rows.begin(), first_block}, segment)) gone.push_back(address);
  }
  for (const std::uint64_t address : gone)
    release({.time = time, .address = address, .flags = Row::kListed});

  for (Row& row : rows) {
    row.time = time;
    row.flags |= Row::kListed;
    if (row.op == MemoryOp::Reserve) {
      reserve(row);
    } else if (BlockTable::Place* place = blocks_.find(row.address);
               place != nullptr && place->is_live()) {
      change_block(place->row, row, row.label, row.mobility());
    } else {
      allocate(row);
    }
  }
}

[[gnu::noinline]] void MemoryBuilder::report(std::string_view kind, const Row& call,
                                             const Row* other) {
  if (!is_checking_) return;
  if (++writer_.change_info().anomalies > kMaxListedAnomalies) return;
  Json args = Json::object();
  if (other != nullptr) {
    args = {{"other_address", other->address},
            {"other_bytes", other->bytes},
            {"other_ns", other->time},
            {"other_scope", store_.sites().describe(other->origin.site).label()}};
  }
  writer_.add_incident(kind, call, dump(args));
}

}  // namespace prof::tree
