#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "collector/tree/track_builder.hpp"

namespace prof::tree {

// A track whose events are whole when they arrive, and may overlap or come out of order. Each goes
// on the lane that ends last before it, so the more in order they come, the fewer lanes there are.
class StreamBuilder {
 public:
  using Launch = std::optional<TrackBuilder::Launch>;

  StreamBuilder(store::StoreWriter& store, store::PathTotals& paths, const Track& track)
      : store_(store), paths_(paths), process_(track.process), track_(track.id) {}

  [[nodiscard]] TrackId track() const { return track_; }
  [[nodiscard]] std::int64_t last_time() const { return last_time_; }

  void add_span(store::Row row, const Launch& launch, std::string_view args);
  void add_instant(store::Row row, const Launch& launch, std::string_view args);
  // For a copy of a tree, one depth after another. The row has its flags and its children's time.
  TrackBuilder::Launch restate(store::Row row, std::uint32_t depth, const Launch& parent,
                               std::string_view args);
  void close();

 private:
  SpanId append(LaneKind kind, const store::Row& row, std::string_view args);

  store::StoreWriter& store_;
  store::PathTotals& paths_;
  ProcessId process_;
  TrackId track_;
  std::int64_t last_time_ = 0;
  std::uint32_t depth_ = 0;
  // Of spans and of instants, the one that ends last first.
  std::array<std::vector<store::LaneWriter*>, 2> lanes_;
};

}  // namespace prof::tree
