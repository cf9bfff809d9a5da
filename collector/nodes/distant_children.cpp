#include "collector/nodes/distant_children.hpp"

#include "collector/trace/memory_scan.hpp"

namespace prof::nodes {
namespace {

constexpr auto kRows = static_cast<std::int64_t>(store::kChunkRows);

// With the node's index and its parent, from the last to the first.
template <class Visit>
void for_each_child(const Page& page, Visit visit) {
  for (std::size_t index = page.slice.last; index-- > page.slice.first;) {
    if (const SpanId parent = page.slice.chunk->rows[index].parent; parent != SpanId{})
      visit(index, store::number(parent));
  }
  for (std::size_t index = page.events.size(); index-- > 0;) {
    const store::Origin& origin = page.events[index].row.origin;
    visit(index, origin.span != SpanId{} ? store::number(origin.span)
                                         : DistantChildren::root_of(origin.track));
  }
}

}  // namespace

std::shared_ptr<Page> load_lane_page(const trace::View& view, const store::LaneInfo& lane,
                                     std::int64_t position) {
  auto page = std::make_shared<Page>();
  store::StoreReader& reader = view.reader();
  page->lane = lane;
  page->position = position;
  page->slice =
      trace::slice_of(reader.load(reader.chunk_at(lane.id, position), false), view.window());
  if (page->slice.first != page->slice.last) trace::clip_to_window(view, lane, page->slice);
  return page;
}

std::shared_ptr<Page> DistantChildren::load(const Source& source) const {
  if (source.allocator == nullptr) return load_lane_page(view_, source.lane, source.position);
  auto page = std::make_shared<Page>();
  page->allocator = source.allocator;
  page->lane.process = source.allocator->process;
  store::MemoryReader log(view_.reader(), *source.allocator);
  store::MemoryTotals totals = log.totals_at(source.position);
  MemoryNode node{.sequence = source.position,
                  .peak_allocated = source.peak_allocated,
                  .peak_reserved = source.peak_reserved};
  page->events.reserve(static_cast<std::size_t>(source.last - source.position));
  for (const store::MemoryRow& row : log.rows(source.position, source.last)) {
    totals.apply(node.row = row);
    node.peak_allocated = std::max(node.peak_allocated, node.allocated = totals.allocated);
    node.peak_reserved = std::max(node.peak_reserved, node.reserved = totals.reserved());
    if (row.op <= store::MemoryOp::Failure) page->events.push_back(node);
    ++node.sequence;
  }
  return page;
}

void DistantChildren::add(const Source& source, const Page& page) {
  const auto number = static_cast<std::uint32_t>(sources_.size());
  const NodeType type = source.allocator != nullptr ? NodeType::Memory : NodeType::Device;
  sources_.push_back(source);
  Candidate* latest = nullptr;
  for_each_child(page, [&](std::size_t, std::uint64_t parent) {
    if (latest == nullptr || latest->lowest / store::kChunkRows != parent / store::kChunkRows) {
      std::vector<Candidate>& all = by_block_[parent / store::kChunkRows];
      if (all.empty() || all.back().page != number) all.push_back({parent, parent, number, type});
      latest = &all.back();
    }
    latest->lowest = std::min(latest->lowest, parent);
    latest->highest = std::max(latest->highest, parent);
  });
}

void DistantChildren::index_memory(const AllocatorInfo& allocator) {
  trace::MemoryWindow window(view_, allocator.id);
  const store::MemoryTotals start = window.log.totals_at(window.first);
  Source source{.allocator = &allocator,
                .last = window.first,
                .peak_allocated = start.allocated,
                .peak_reserved = start.reserved()};
  while (source.last < window.last) {
    source.position = source.last;
    source.last = std::min((source.position / kRows + 1) * kRows, window.last);
    const std::shared_ptr<Page> page = load(source);
    add(source, *page);
    if (page->events.empty()) continue;
    source.peak_allocated = page->events.back().peak_allocated;
    source.peak_reserved = page->events.back().peak_reserved;
  }
}

void DistantChildren::index(ProcessId process) {
  if (!indexed_.insert(process).second) return;
  store::StoreReader& reader = view_.reader();
  for (const store::LaneInfo& lane : reader.stream_lanes(process)) {
    if (lane.kind != LaneKind::Span || lane.depth != 0) continue;
    for (std::int64_t position = trace::seek(reader, lane.id, view_.window().start_ns);
         position < reader.chunk_count(lane.id) &&
         reader.chunk_at(lane.id, position).start_ns < view_.window().end_ns;
         ++position) {
      const Source source{.lane = lane, .position = position};
      add(source, *load(source));
    }
  }
  for (const AllocatorInfo& allocator : reader.allocators()) {
    if (allocator.process == process) index_memory(allocator);
  }
}

std::vector<DistantChildren::Candidate> DistantChildren::candidates(ProcessId process,
                                                                    std::uint64_t parent) {
  index(process);
  const auto found = by_block_.find(parent / store::kChunkRows);
  return found != by_block_.end() ? found->second : std::vector<Candidate>();
}

std::vector<DistantChildren::Candidate> DistantChildren::roots() {
  for (const AllocatorInfo& allocator : view_.reader().allocators()) index(allocator.process);
  std::vector<Candidate> all;
  for (const auto& [block, some] : by_block_) {
    if (block >= root_of({}) / store::kChunkRows) std::ranges::copy(some, std::back_inserter(all));
  }
  std::ranges::sort(all, {}, [](const Candidate& one) { return std::pair(one.lowest, one.page); });
  return all;
}

const PagePtr& DistantChildren::page(std::uint32_t number) {
  Cached& latest = latest_[sources_[number].allocator != nullptr ? 1 : 0];
  if (!latest.page || latest.number != number) latest = {number, load_with_links(number)};
  return latest.page;
}

PagePtr DistantChildren::load_with_links(std::uint32_t number) {
  if (const auto cached = pages_.find(number)) return cached->page;
  const std::shared_ptr<Page> page = load(sources_[number]);
  page->next_child.resize(std::max(page->slice.last, page->events.size()));
  page->first_child.reserve(page->next_child.size());
  for_each_child(*page, [&](std::size_t index, std::uint64_t parent) {
    page->next_child[index] =
        std::exchange(page->first_child.try_emplace(parent, Page::kNone).first->second,
                      static_cast<std::uint32_t>(index));
  });
  const std::size_t bytes = page->next_child.size() * (sizeof(MemoryNode) + 32) +
                            (page->slice.chunk ? page->slice.chunk->args.size() : 0);
  pages_.add(number, std::make_shared<Cached>(number, page), bytes);
  return page;
}

}  // namespace prof::nodes
