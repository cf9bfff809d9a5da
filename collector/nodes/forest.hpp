#pragma once

#include <absl/container/node_hash_map.h>

#include "collector/nodes/distant_children.hpp"

namespace prof::nodes {

// A lane of children. A walk goes through each in order, so it remembers where the last search
// ended.
struct LaneState {
  store::LaneInfo lane;
  bool is_of_stream = false;
  PagePtr page{};
  std::size_t index = 0;
  LaneId parent_lane{};
  std::uint64_t parent = 0;
};

// Where the children of a page's spans may be, or the roots.
struct Search {
  LaneId parent_lane{};  // none for roots
  std::vector<LaneState*> lanes{};
  std::vector<DistantChildren::Candidate> distant{};
};

// What the nodes of a NodeTree share.
class Forest : public detail::Counted {
 public:
  explicit Forest(const Trace& trace);

  [[nodiscard]] const Trace& trace() const { return trace_; }
  [[nodiscard]] store::StoreReader& reader() const { return view_.reader(); }
  [[nodiscard]] const Process& process(ProcessId id) const;
  [[nodiscard]] const Track& track(TrackId id) const;
  [[nodiscard]] const Device& device(DeviceId id) const;

  Nodes roots(std::optional<TrackId> only);
  std::optional<Node> find(SpanId id);
  // `types` has a bit for each NodeType.
  static Nodes children(const Node& node, std::uint8_t types);

  static Nodes::Iterator first_of(const Nodes& nodes);
  static void advance(Nodes::Iterator& iterator);

 private:
  using Cursor = Nodes::Iterator::Cursor;
  static constexpr std::size_t kSpareRows = 1 << 18;

  const Search& search_below(const Page& page);
  LaneState& state_of(const store::LaneInfo& lane);
  // Each leaves the iterator at its next node, from its present source or a later one, or at its
  // end.
  void settle(Nodes::Iterator& iterator);
  // These return false if the source has no more.
  bool enter_lane(Nodes::Iterator& iterator, LaneState& state);
  bool scan_lane(Nodes::Iterator& iterator, LaneState& state);
  bool enter_distant(Nodes::Iterator& iterator, const DistantChildren::Candidate& candidate);
  bool is_root(const LaneState& state, const store::Row& row);
  // Keeps the number of lanes that hold a page bounded.
  void hold(LaneState& state, const PagePtr& page);

  Trace trace_;
  const trace::View& view_;
  std::vector<Process> processes_;
  std::vector<Track> tracks_;
  std::vector<Device> devices_;
  DistantChildren distant_{view_};
  absl::node_hash_map<LaneId, LaneState> lanes_;
  std::vector<LaneState*> holding_;
  std::size_t rows_held_ = 0;
  std::size_t rows_allowed_ = kSpareRows;
  absl::node_hash_map<std::pair<LaneId, std::uint64_t>, Search>
      searches_;  // by block of ids, or by track
};

}  // namespace prof::nodes
