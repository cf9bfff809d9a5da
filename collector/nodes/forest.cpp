#include "collector/nodes/forest.hpp"

#include "collector/store/catalog.hpp"

namespace prof::nodes {
namespace {

using store::Row;

constexpr std::uint8_t kAllTypes = 0xf;

constexpr std::uint8_t bit_of(NodeType type) {
  return static_cast<std::uint8_t>(1U << store::number(type));
}

bool is_wanted(const Node& node, std::uint8_t types) {
  return types == kAllTypes || (types & bit_of(node.type())) != 0;
}

template <class Item, class Id>
const Item& find_by_id(const std::vector<Item>& items, Id id) {
  static const Item kNone{};
  const auto found = std::ranges::lower_bound(items, id, {}, &Item::id);
  return found != items.end() && found->id == id ? *found : kNone;
}

// Whether no later row of its lane can be the parent's. A lane's children follow in its order.
bool is_past(const Row& row, std::uint64_t parent, std::int64_t end_ns) {
  const std::uint64_t other = store::number(row.parent);
  return row.start > end_ns ||
         (other > parent && other / store::kChunkRows == parent / store::kChunkRows);
}

}  // namespace

Forest::Forest(const Trace& trace)
    : trace_(trace),
      view_(trace_.view()),
      processes_(store::read_processes(reader().database())),
      tracks_(store::read_tracks(reader().database())),
      devices_(trace.devices()) {}

const Process& Forest::process(ProcessId id) const { return find_by_id(processes_, id); }
const Track& Forest::track(TrackId id) const { return find_by_id(tracks_, id); }
const Device& Forest::device(DeviceId id) const { return find_by_id(devices_, id); }

LaneState& Forest::state_of(const store::LaneInfo& lane) {
  return lanes_.try_emplace(lane.id, LaneState{lane, track(lane.track).kind == TrackKind::Stream})
      .first->second;
}

Nodes Forest::roots(std::optional<TrackId> only) {
  const auto [entry, is_new] =
      searches_.try_emplace({LaneId{}, only ? store::number(*only) : UINT64_MAX});
  Search& search = entry->second;
  for (const Track& one : !is_new ? std::span<const Track>()
                          : only  ? std::span(&track(*only), 1)
                                  : tracks_) {
    for (const store::LaneInfo& lane : reader().lanes_of(one.id)) {
      if (lane.kind == LaneKind::Span && (lane.depth == 0 || !view_.is_whole()))
        search.lanes.push_back(&state_of(lane));
    }
  }
  if (is_new)
    search.distant =
        only ? distant_.candidates(track(*only).process, DistantChildren::root_of(*only))
             : distant_.roots();
  Nodes nodes;
  nodes.forest_ = detail::Ref(this);
  nodes.cursor_ = {.search = &search,
                   .start_ns = view_.window().start_ns,
                   .end_ns = view_.window().end_ns,
                   .types = kAllTypes};
  return nodes;
}

std::optional<Node> Forest::find(SpanId id) {
  std::optional<store::FoundRow> found = reader().find_row(id);
  if (!found || !view_.window().overlaps(found->row().start, found->row().end)) return std::nullopt;
  const PagePtr page(new Page);
  page->lane = reader().lane(found->chunk->lane);
  if (page->lane.kind != LaneKind::Span) return std::nullopt;
  page->slice = {.chunk = found->chunk, .first = found->index, .last = found->index + 1};
  trace::clip_to_window(view_, page->lane, page->slice);
  Node node;
  node.forest_ = detail::Ref(this);
  node.page_ = page;
  node.index_ = page->slice.first;
  return node;
}

const Search& Forest::search_below(const Page& page) {
  const std::uint64_t first_id = store::number(page.slice.chunk->first_id);
  const auto [entry, is_new] = searches_.try_emplace({page.lane.id, first_id / store::kChunkRows});
  Search& search = entry->second;
  if (is_new) {
    search.parent_lane = page.lane.id;
    for (const store::LaneInfo& lane : reader().span_lanes(page.lane.track, page.lane.depth + 1))
      search.lanes.push_back(&state_of(lane));
    search.distant = distant_.candidates(page.lane.process, first_id);
  }
  return *(page.below = &search);
}

Nodes Forest::children(const Node& node, std::uint8_t types) {
  Nodes nodes;
  const Page& page = *node.page_;
  if (page.allocator != nullptr) return nodes;
  const Search& search = page.below != nullptr ? *page.below : node.forest_->search_below(page);
  if (search.lanes.empty() && search.distant.empty()) return nodes;
  const Row& row = page.slice.chunk->rows[node.index_];
  nodes.forest_ = node.forest_;
  nodes.cursor_ = {.search = &search,
                   .parent = store::number(page.slice.chunk->id_of(node.index_)),
                   .start_ns = row.start,
                   .end_ns = row.end,
                   .types = types};
  return nodes;
}

Nodes::Iterator Forest::first_of(const Nodes& nodes) {
  Nodes::Iterator iterator;
  if (!nodes.forest_) return iterator;
  iterator.cursor_ = nodes.cursor_;
  nodes.forest_->settle(iterator);
  if (!iterator.node_.page_) return iterator;
  iterator.node_.forest_ = nodes.forest_;
  if (!is_wanted(iterator.node_, iterator.cursor_.types)) advance(iterator);
  return iterator;
}

void Forest::advance(Nodes::Iterator& iterator) {
  Node& node = iterator.node_;
  Cursor& cursor = iterator.cursor_;
  do {
    bool has_more = false;
    if (cursor.source < cursor.search->lanes.size()) {
      ++node.index_;
      has_more = node.forest_->scan_lane(iterator, *cursor.search->lanes[cursor.source]);
    } else {
      has_more = (node.index_ = node.page_->next_child[node.index_]) != Page::kNone;
    }
    if (has_more) continue;
    ++cursor.source;
    node.forest_->settle(iterator);
  } while (node.page_ && !is_wanted(node, cursor.types));
}

void Forest::settle(Nodes::Iterator& iterator) {
  Cursor& cursor = iterator.cursor_;
  const Search& search = *cursor.search;
  const bool wants_spans = cursor.types != bit_of(NodeType::Memory);
  for (; cursor.source < search.lanes.size(); ++cursor.source) {
    if (wants_spans && enter_lane(iterator, *search.lanes[cursor.source])) return;
  }
  for (; cursor.source < search.lanes.size() + search.distant.size(); ++cursor.source) {
    if (enter_distant(iterator, search.distant[cursor.source - search.lanes.size()])) return;
  }
  iterator.node_.page_ = {};
}

bool Forest::enter_distant(Nodes::Iterator& iterator, const DistantChildren::Candidate& candidate) {
  const Cursor& cursor = iterator.cursor_;
  const std::uint64_t parent = cursor.parent != 0 ? cursor.parent : candidate.lowest;
  if (parent < candidate.lowest || parent > candidate.highest ||
      (cursor.types & bit_of(candidate.type)) == 0)
    return false;
  const PagePtr& page = distant_.page(candidate.page);
  const auto first = page->first_child.find(parent);
  if (first == page->first_child.end()) return false;
  iterator.node_.page_ = page;
  iterator.node_.index_ = first->second;
  return true;
}

// A walk goes down all the lanes of a track in turn, so it would decode a page for each node if
// those were let go. The writer's buffers bound how much they come to.
void Forest::hold(LaneState& state, const PagePtr& page) {
  constexpr std::size_t kMostRowsOfTrack = 1 << 22;
  if (state.page) rows_held_ -= state.page->slice.chunk->rows.size();
  if (!state.page) holding_.push_back(&state);
  rows_held_ += (state.page = page)->slice.chunk->rows.size();
  if (rows_held_ <= rows_allowed_) return;
  std::erase_if(holding_, [&, is_full = rows_held_ > kMostRowsOfTrack](LaneState* other) {
    if (other == &state || (other->lane.track == state.lane.track && !is_full)) return false;
    rows_held_ -= std::exchange(other->page, {})->slice.chunk->rows.size();
    return true;
  });
  rows_allowed_ = rows_held_ + kSpareRows;
}

bool Forest::enter_lane(Nodes::Iterator& iterator, LaneState& state) {
  const Cursor& cursor = iterator.cursor_;
  Node& node = iterator.node_;
  const auto is_before_start = [&](const Row& row) { return row.start < cursor.start_ns; };
  const bool goes_on =
      state.page && state.parent_lane == cursor.search->parent_lane && state.parent < cursor.parent;
  if (goes_on && state.index < state.page->slice.last) {
    const Row& next = state.page->slice.chunk->rows[state.index];
    if (store::number(next.parent) != cursor.parent && is_past(next, cursor.parent, cursor.end_ns))
      return false;
    if (!is_before_start(next)) {
      node.page_ = state.page;
      node.index_ = state.index;
      return scan_lane(iterator, state);
    }
  }

  const std::int64_t position = trace::seek(reader(), state.lane.id, cursor.start_ns);
  if (position == reader().chunk_count(state.lane.id) ||
      reader().chunk_at(state.lane.id, position).start_ns > cursor.end_ns)
    return false;
  if (!state.page || state.page->position != position)
    hold(state, load_lane_page(view_, state.lane, position));
  node.page_ = state.page;
  const std::span<const Row> rows = node.page_->slice.rows();
  node.index_ =
      node.page_->slice.first +
      static_cast<std::size_t>(std::ranges::partition_point(rows, is_before_start) - rows.begin());
  return scan_lane(iterator, state);
}

bool Forest::is_root(const LaneState& state, const Row& row) {
  if (row.parent == SpanId{} || (state.lane.depth == 0 && !state.is_of_stream)) return true;
  if (view_.is_whole()) return false;
  const std::optional<store::FoundRow> parent = reader().find_row(row.parent);
  return !parent || !view_.window().overlaps(parent->row().start, parent->row().end);
}

bool Forest::scan_lane(Nodes::Iterator& iterator, LaneState& state) {
  const Cursor& cursor = iterator.cursor_;
  Node& node = iterator.node_;
  const auto remember = [&](std::size_t index) {
    if (state.page != node.page_) hold(state, node.page_);
    state.index = index;
    state.parent_lane = cursor.search->parent_lane;
    state.parent = cursor.parent;
  };
  remember(node.index_);
  for (;; ++node.index_) {
    while (node.index_ >= node.page_->slice.last) {
      const std::int64_t next = node.page_->position + 1;
      if (next >= reader().chunk_count(state.lane.id) ||
          reader().chunk_at(state.lane.id, next).start_ns > cursor.end_ns)
        return false;
      node.page_ = load_lane_page(view_, state.lane, next);
      node.index_ = node.page_->slice.first;
      if (state.index >= state.page->slice.last) remember(node.index_);
    }
    const Row& row = node.page_->slice.chunk->rows[node.index_];
    if (cursor.parent != 0) {
      if (store::number(row.parent) == cursor.parent) return true;
      if (is_past(row, cursor.parent, cursor.end_ns)) return false;
      continue;
    }
    // A scope that outlived its parent can reach into a window that its parent is not in.
    if (state.lane.depth != 0 && row.start > cursor.start_ns) return false;
    if (is_root(state, row)) return true;
  }
}

}  // namespace prof::nodes

namespace prof {

NodeTree::NodeTree(const Trace& trace) : forest_(new nodes::Forest(trace)) {}
Nodes NodeTree::roots() const { return forest_->roots(std::nullopt); }
Nodes NodeTree::roots(TrackId track) const { return forest_->roots(track); }
std::optional<Node> NodeTree::find(SpanId id) const { return forest_->find(id); }

Nodes Node::children() const { return nodes::Forest::children(*this, nodes::kAllTypes); }
Nodes Node::children(NodeType type) const {
  return nodes::Forest::children(*this, nodes::bit_of(type));
}

Nodes::Iterator Nodes::begin() const { return nodes::Forest::first_of(*this); }

Nodes::Iterator& Nodes::Iterator::operator++() {
  nodes::Forest::advance(*this);
  return *this;
}

}  // namespace prof
