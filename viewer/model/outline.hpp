// What there is to draw, in the order in which it is drawn.
#pragma once

#include <prof/trace.hpp>

#include <QString>

#include <cstdint>
#include <vector>

namespace prof::viewer {

// What one row of the timeline reads: a lane, a thread's CPU samples, or an allocator's log.
struct Source {
  enum class Type : std::uint8_t { Spans, Steps, Samples, Instants, Counter, Memory };

  Type type{};
  std::uint32_t id = 0;
  TrackId track{};

  auto operator<=>(const Source&) const = default;
};

// Rows that fold, pin and filter together: a track's lanes, a counter, or an allocator.
struct Group {
  std::uint64_t key = 0;  // the same when a trace is read again
  QString title;
  std::vector<Source> rows;

  [[nodiscard]] bool is_plot() const { return rows.front().type >= Source::Type::Counter; }
};

struct Section {
  std::uint64_t key = 0;
  Process process;
  QString title;
  std::vector<Group> groups;
  bool has_only_samples = true;  // nothing but what prof samples: stacks and counters
};

struct Outline {
  std::vector<Section> sections;
  std::vector<Source> steps;  // of the first process that has any, for the ruler
};

Outline read_outline(const Trace& trace);

}  // namespace prof::viewer
