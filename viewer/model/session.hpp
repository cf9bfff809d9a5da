#pragma once

#include <prof/memory_report.hpp>
#include <prof/navigation.hpp>

#include <QTimer>

#include "viewer/model/sheet.hpp"
#include "viewer/model/viewport.hpp"
#include "viewer/model/workers.hpp"

namespace prof::viewer {

// The instant that the memory panel shows.
struct Cursor {
  std::int64_t time_ns = 0;
  // Many events can share a time, so a peak or a failure also gives its place in one log.
  AllocatorId allocator{};
  std::int64_t sequence = 0;

  bool operator==(const Cursor&) const = default;
};

struct Selection {
  Sheet sheet;
  std::optional<SpanDetails> span{};
  std::optional<BlockLife> block{};
  AllocatorId allocator{};  // of the block
};

struct Failure {
  AllocatorId allocator{};
  MemoryFailure report;
};

enum class Find : std::uint8_t { Next, Previous, Longest };

// What all parts of a window share: the trace, and what the user is looking at in it.
class Session {
 public:
  Session();

  Workers& workers() { return workers_; }
  // Null until a trace is open.
  [[nodiscard]] const DocumentPtr& document() const { return document_; }
  [[nodiscard]] const Viewport& viewport() const { return viewport_; }
  [[nodiscard]] const std::optional<TimeRange>& range() const { return range_; }
  // The range, or else all of time.
  [[nodiscard]] TimeRange window() const { return range_.value_or(TimeRange{}); }
  [[nodiscard]] const std::optional<Cursor>& cursor() const { return cursor_; }
  [[nodiscard]] const Selection& selection() const { return selection_; }
  // A span is selected, or something is about to be.
  [[nodiscard]] bool is_selecting() const {
    return selection_.span || selecting_.is_running() || reading_blocks_.is_running();
  }
  // Set while the cursor is at one.
  [[nodiscard]] const std::optional<Failure>& failure() const { return failure_; }
  [[nodiscard]] const Search& search() const { return search_; }
  // Of the tracks' names, left of everything that is drawn by time.
  [[nodiscard]] int gutter() const { return gutter_; }

  // The trace that is open stays so if this fails.
  void open(const std::filesystem::path& path);

  // A trace that is being recorded then stays as it was opened.
  void stop_following() { follows_ = false; }

  template <class Change>
  void change_view(Change change) {
    change(viewport_);
    view_changed();
  }
  void set_gutter(int pixels);
  void set_range(std::optional<TimeRange> range);
  void set_cursor(const Cursor& cursor);
  // The same, and brings it into sight.
  void go_to(const Cursor& cursor);
  void select(SpanId span, bool reveal);
  // The thread's first in that time.
  void select_sample(TrackId track, TimeRange range);
  void clear_selection();
  void follow(const Link& link);

  void set_search(const std::string& text);
  // In the selected range, from the selected span. It goes round at the ends.
  void find(const Search& search, Find which);

  Signal<> opened;
  Signal<> updated;  // the same trace has grown
  Signal<> view_changed;
  Signal<> range_changed;
  Signal<> cursor_changed;
  Signal<> selection_changed;
  Signal<> search_changed;
  Signal<const SpanRecord&> revealed;
  Signal<AllocatorId> memory_wanted;
  Signal<const QString&> noticed;  // worth a line in the status bar
  Signal<const QString&> failed;   // worth a dialog

 private:
  std::function<void(const QString&)> report_failure();
  void look_for_growth();
  void set_selection(Selection selection);
  void show_span(const SpanDetails& details, bool reveal);
  void show_block(const BlockLink& link);
  void show_failure(const FailureLink& link);
  void show_artifact(const ArtifactLink& link);

  Workers workers_;
  Job opening_;
  Job growing_;
  Job selecting_;
  Job reading_blocks_;
  bool follows_ = true;
  QTimer growth_timer_;
  std::filesystem::file_time_type written_at_;

  DocumentPtr document_;
  Viewport viewport_;
  int gutter_ = 230;
  std::optional<TimeRange> range_;
  std::optional<Cursor> cursor_;
  Selection selection_;
  std::optional<Failure> failure_;
  Search search_;
};

}  // namespace prof::viewer
