#pragma once

#include <QScrollBar>

#include "viewer/model/tile_store.hpp"
#include "viewer/model/track_list.hpp"
#include "viewer/paint/labels.hpp"
#include "viewer/timeline/time_canvas.hpp"

namespace prof::viewer {

class RowPainter;
struct Ticks;

// The ruler with the steps, the pinned tracks, and below them the others, which scroll.
class Timeline : public TimeCanvas {
 public:
  explicit Timeline(Session& session);

  [[nodiscard]] const TrackList& tracks() const { return tracks_; }
  template <class Change>
  void change_tracks(Change change) {
    change(tracks_);
    fit();
  }
  QScrollBar& scroll_bar() { return scroll_bar_; }
  // Whether the last frame had all that it needed.
  [[nodiscard]] bool is_sharp() const { return is_sharp_; }
  // Where the span is drawn, or just past the edge that it is scrolled beyond. Empty if the filter
  // hides it.
  [[nodiscard]] std::optional<QRectF> box_of(const SpanRecord& span) const;

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void click(QPoint position) override;
  void double_click(QPoint position) override;
  void scroll_by(int pixels) override;

 private:
  // The pinned entries or the others: where they are in the widget, and how far down they begin.
  struct Area {
    bool is_pinned = false;
    int top = 0;
    int bottom = 0;
    int offset = 0;  // added to a position in the list

    [[nodiscard]] QRect rect(int width) const { return {0, top, width, bottom - top}; }
  };
  struct Target {
    const TrackList::Entry* entry = nullptr;
    std::optional<TrackList::Row> row{};  // in the widget's coordinates
  };

  void fit();
  void reveal(const SpanRecord& span);
  [[nodiscard]] int ruler_height() const { return row_height_ + 6; }
  [[nodiscard]] std::optional<TrackList::Row> step_row() const;
  [[nodiscard]] Area area(bool pinned) const;
  [[nodiscard]] std::span<const TrackList::Entry> entries_in(const Area& area) const;
  [[nodiscard]] std::vector<TrackList::Row> rows_in(const Area& area,
                                                    const TrackList::Entry& entry) const;
  [[nodiscard]] Target target_at(QPoint position) const;
  [[nodiscard]] const ZoomCell* cell_at(const Target& target, int x) const;

  void prepare_tiles();
  void paint_area(QPainter& painter, RowPainter& rows, const Area& area, const Ticks& ticks);
  void paint_ruler(QPainter& painter, RowPainter& rows, const Ticks& ticks);
  void paint_selection(QPainter& painter) const;
  void paint_hover(QPainter& painter, QPoint position) const;

  int row_height_;
  TrackList tracks_;
  TileStore tiles_;
  Labels labels_;
  QScrollBar scroll_bar_;
  int pinned_scroll_ = 0;
  bool is_sharp_ = false;
};

}  // namespace prof::viewer
