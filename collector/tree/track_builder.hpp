#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "collector/store/store_writer.hpp"
#include "collector/tree/arg_list.hpp"
#include "collector/tree/counter_lanes.hpp"

namespace prof::tree {

// Builds the node tree of one track from its begins and ends, which come in order of time.
// The caller names each span by a token, which rises with every begin.
class TrackBuilder {
 public:
  static constexpr std::uint32_t kMaxDepth = 65'000;
  static constexpr std::size_t kMaxOverlapping = 100'000;

  TrackBuilder(store::StoreWriter& store, store::PathTotals& paths, Track track);
  TrackBuilder(const TrackBuilder&) = delete;
  TrackBuilder& operator=(const TrackBuilder&) = delete;

  [[nodiscard]] const Track& track() const { return track_; }
  [[nodiscard]] std::int64_t last_time() const { return last_time_; }
  [[nodiscard]] bool has_open_spans() const { return top_ != frames_.data() || !apart_.empty(); }
  [[nodiscard]] std::int64_t innermost_start() const { return top_->start; }
  void rename(std::string_view name);
  // A track enters the trace with its first event.
  void announce();
  [[nodiscard]] bool is_announced() const { return announced_; }

  // Begins a child of the innermost open span. Returns false past kMaxDepth.
  [[gnu::always_inline]] bool begin(store::NameId name, std::int64_t time, std::uint64_t token,
                                    unsigned flags = 0) {
    const std::uint32_t depth = top_->child_depth;
    if (depth >= nested_lanes_.size() || nested_lanes_[depth] == nullptr) [[unlikely]] {
      if (!prepare_depth(depth)) return false;
    }
    const Frame& parent = *top_;
    Frame& frame = *++top_;
    frame.start = frame.credited_until = advance(time);
    frame.in_children = 0;
    frame.token = token;
    frame.name = name;
    frame.is_referred_to = false;
    place(frame, parent);
    frame.flags = static_cast<std::uint8_t>(flags | (link(frame) ? store::Row::kRecursive : 0));
    return true;
  }

  // Begins a span with no parent and no children. Returns false past kMaxOverlapping.
  bool begin_apart(store::NameId name, std::int64_t time, std::uint64_t token);

  // Returns false if no open span has the token.
  [[gnu::always_inline]] bool end(std::uint64_t token, std::int64_t time) {
    if (top_->token != token || top_ == frames_.data()) [[unlikely]] {
      return end_out_of_order(token, advance(time));
    }
    end_innermost(time);
    return true;
  }

  [[gnu::always_inline]] void end_innermost(std::int64_t time) {
    time = advance(time);
    Frame& frame = *top_--;
    unlink(frame);
    top_->in_children += time - frame.credited_until;
    top_->is_referred_to = true;
    store(frame, time, frame.in_children);
  }

  // For a span whose end is known in advance, once one begins that will outlast it. That one and
  // all after it are not its children.
  void end_innermost_later(std::int64_t now, std::int64_t end);

  // For an end from another thread, which may be earlier than what this track has seen.
  bool end_out_of_order(std::uint64_t token, std::int64_t time);

  // The innermost open span, for device work to refer to.
  struct Launch {
    SpanId id;
    std::int64_t start;
    store::PathId path;
  };
  std::optional<Launch> mark_as_launch() {
    if (top_ == frames_.data()) return std::nullopt;
    top_->is_referred_to = true;
    top_->flags |= store::Row::kLaunch;
    return Launch{.id = top_->id, .start = top_->start, .path = top_->path};
  }
  // The innermost open span, which may be none, for a memory event to hang from.
  struct Anchor {
    SpanId id;
    store::PathId path;
    store::NameId name;
  };
  Anchor anchor() {
    if (!announced_) [[unlikely]]
      announce();
    top_->is_referred_to = true;
    return {.id = top_->id, .path = top_->path, .name = top_->name};
  }
  [[nodiscard]] std::optional<store::NameId> innermost_name_outside_launches() const;

  // Null if no open span has the token.
  ArgList* args_of(std::uint64_t token);

  void instant(store::NameId name, std::int64_t time, std::string_view args);
  void counter(store::NameId name, std::int64_t time, double value);

  // Visits each open span as it would be if it were cut off at `time`.
  using OpenVisitor = std::function<void(store::LaneWriter&, const store::Row&, store::PathId,
                                         std::string_view args)>;
  void for_each_open(std::int64_t time, const OpenVisitor& visit) const;

  // Stores the open spans as unfinished, and gives up the lanes.
  void close(std::int64_t time);

 private:
  struct Frame {
    std::int64_t start = 0;
    std::int64_t in_children = 0;
    std::int64_t credited_until = 0;  // how much of it the frame below has counted as a child's
    std::uint64_t token = 0;
    store::LaneWriter* lane = nullptr;
    SpanId id{};
    SpanId parent{};
    store::NameId name{};
    store::PathId path{};
    std::uint32_t child_depth = 0;
    std::uint8_t flags = 0;
    bool is_referred_to = false;  // by a stored row, so its id must stay
    std::uint16_t next_in_bucket = 0;
    std::unique_ptr<ArgList> args;  // kept with the slot, to be used again

    [[nodiscard]] std::string_view args_text() const {
      return args ? args->text() : std::string_view();
    }
    // After an end that was reported late, the children can add up to more than the span.
    [[nodiscard]] store::Row row(std::int64_t end, std::int64_t children) const {
      return {.start = start,
              .end = end,
              .value = std::min(children, end - start),
              .parent = parent,
              .name = name,
              .bits = flags};
    }
  };

  std::int64_t advance(std::int64_t time) { return last_time_ = std::max(time, last_time_); }

  [[gnu::always_inline]] void place(Frame& frame, const Frame& parent) {
    frame.lane = nested_lanes_[parent.child_depth];
    frame.id = frame.lane->next_id();
    frame.parent = parent.id;
    frame.path = paths_.child(parent.path, frame.name);
    frame.child_depth = parent.child_depth + 1;
  }

  [[gnu::always_inline]] void store(Frame& frame, std::int64_t end, std::int64_t in_children) {
    const store::Row row = frame.row(end, in_children);
    paths_.add(frame.path, row);
    if (frame.args && !frame.args->text().empty()) return store_with_args(frame, end, in_children);
    frame.lane->append(row);
  }
  static void store_with_args(Frame& frame, std::int64_t end, std::int64_t in_children);

  // The open frames form a chained hash table by name, which tells recursion at any depth.
  std::uint16_t& bucket_of(const Frame& frame) {
    return buckets_[store::number(frame.name) % buckets_.size()];
  }
  // Returns whether a frame below has the same name.
  bool link(Frame& frame) {
    std::uint16_t below = frame.next_in_bucket = bucket_of(frame);
    bucket_of(frame) = static_cast<std::uint16_t>(&frame - frames_.data());
    while (below != 0 && frames_[below].name != frame.name) below = frames_[below].next_in_bucket;
    return below != 0;
  }
  void unlink(const Frame& frame) { bucket_of(frame) = frame.next_in_bucket; }

  bool prepare_depth(std::uint32_t depth);
  Frame* find_nested(std::uint64_t token);
  void end_nested(Frame* frame, std::int64_t time);
  void move_up(Frame& frame, bool is_recursive);
  void set_apart(Frame* lowest, std::int64_t time);
  store::LaneWriter& lease_lane(std::uint32_t depth, std::int64_t start);
  void return_lane(store::LaneWriter& lane);
  store::LaneWriter& open_lane(LaneKind kind, std::uint32_t depth);

  Frame* top_;
  std::int64_t last_time_ = 0;
  store::PathTotals& paths_;
  std::vector<Frame> frames_;  // the first stands for the track itself
  std::vector<store::LaneWriter*> nested_lanes_;
  std::array<std::uint16_t, 256> buckets_{};

  absl::flat_hash_map<std::uint64_t, Frame> apart_;
  // By depth, the oldest lane last.
  std::vector<std::vector<store::LaneWriter*>> spare_lanes_;
  std::vector<store::LaneWriter*> all_lanes_;
  store::LaneWriter* instants_ = nullptr;
  CounterLanes counters_;
  store::StoreWriter& store_;
  Track track_;
  bool announced_ = false;
};

}  // namespace prof::tree
