#include "collector/trace/sweep.hpp"

#include <algorithm>
#include <functional>

namespace prof::trace {

Sweep::Sweep(const View& view, const std::vector<store::LaneInfo>& lanes) : view_(view) {
  for (const store::LaneInfo& lane : lanes) {
    if (lane.kind != LaneKind::Span) continue;
    Source source{.lane = lane, .cursor = {view.reader(), lane.id, view.window()}};
    const std::optional<std::int64_t> start = next_start(source);
    if (!start) continue;
    const auto above = std::ranges::equal_range(
        sources_, lane.depth - 1, {}, [](const Source& other) { return other.lane.depth; });
    source.first_above = static_cast<std::size_t>(above.begin() - sources_.begin());
    source.last_above = static_cast<std::size_t>(above.end() - sources_.begin());
    turns_.push_back({.start_ns = *start, .source = sources_.size()});
    sources_.push_back(std::move(source));
  }
  std::ranges::make_heap(turns_, std::greater());
}

// A chunk that is not loaded yet gives a time that is no later than its first span's.
std::optional<std::int64_t> Sweep::next_start(Source& source) const {
  if (source.slice.first < source.slice.last)
    return source.slice.chunk->rows[source.slice.first].start;
  source.slice = {};
  const std::optional<store::ChunkRef> ref = source.cursor.peek();
  return ref ? std::optional(std::max(ref->start_ns, view_.window().start_ns)) : std::nullopt;
}

void Sweep::replace_first_turn(Turn turn) {
  std::size_t hole = 0;
  for (std::size_t child = 1; child < turns_.size(); hole = child, child = 2 * child + 1) {
    if (child + 1 < turns_.size() && turns_[child + 1] < turns_[child]) ++child;
    if (turn < turns_[child]) break;
    turns_[hole] = turns_[child];
  }
  turns_[hole] = turn;
}

bool Sweep::next() {
  if (current_ != nullptr) ++current_->slice.first;
  while (!turns_.empty()) {
    if (current_ != nullptr) {  // It has the first turn, and may have to give it up.
      if (const std::optional<std::int64_t> start = next_start(*current_)) {
        replace_first_turn({.start_ns = *start, .source = turns_.front().source});
      } else {
        std::ranges::pop_heap(turns_, std::greater());
        turns_.pop_back();
        if (turns_.empty()) break;
      }
    }
    current_ = &sources_[turns_.front().source];
    if (current_->slice.chunk) return true;
    if (std::optional<Slice> slice = current_->cursor.next()) {
      current_->slice = std::move(*slice);
      clip_to_window(view_, current_->lane, current_->slice);
    }
  }
  current_ = nullptr;
  return false;
}

std::optional<std::uint32_t> Sweep::parent_tag() const {
  const SpanId parent = event().row().parent;
  for (std::size_t above = current_->first_above; above < current_->last_above; ++above) {
    const std::vector<Tagged>& tagged = sources_[above].tagged;
    const auto found = std::ranges::lower_bound(tagged, parent, {}, &Tagged::id);
    if (found != tagged.end() && found->id == parent) return found->tag;
  }
  return std::nullopt;
}

void Sweep::set_tag(std::uint32_t tag) {
  const Event span = event();
  std::vector<Tagged>& tagged = current_->tagged;
  if (!tagged.empty() && tagged.front().end_ns < span.row().start) {
    std::erase_if(tagged, [&](const Tagged& old) { return old.end_ns < span.row().start; });
  }
  tagged.push_back({.id = span.id(), .end_ns = span.row().end, .tag = tag});
}

}  // namespace prof::trace
