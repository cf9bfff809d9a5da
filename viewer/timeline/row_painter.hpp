#pragma once

#include <prof/navigation.hpp>

#include <QImage>
#include <QPainter>

#include <span>

#include "viewer/model/session.hpp"
#include "viewer/model/tile_store.hpp"
#include "viewer/paint/labels.hpp"

namespace prof::viewer {

using Pieces = std::span<const TileStore::Piece>;

// Calls visit(tile, cell) in order of time. A cell that lies in several tiles comes once.
template <class Visit>
void for_each_cell(Pieces pieces, Visit visit) {
  const ZoomCell* previous = nullptr;
  for (const auto& [range, tile] : pieces) {
    if (tile == nullptr) continue;
    for (auto cell = std::ranges::lower_bound(tile->cells, range.start_ns, {}, &ZoomCell::end_ns);
         cell != tile->cells.end() && cell->start_ns < range.end_ns; ++cell) {
      if (previous == nullptr || previous->longest != cell->longest) visit(*tile, *cell);
      previous = &*cell;
    }
  }
}

// Draws one row of the timeline from its tiles, in a box as wide as the viewport.
class RowPainter {
 public:
  RowPainter(QPainter& painter, const Session& session, Labels& labels);

  // `title` is the group's, and `until_ns` the end of its process.
  void paint(Source::Type type, Pieces pieces, const QRect& box, const QString& title,
             std::int64_t until_ns);

 private:
  // The lowest and the highest value in one pixel of a plot.
  struct Column {
    double low = std::numeric_limits<double>::infinity();
    double high = -std::numeric_limits<double>::infinity();
  };
  struct Run {
    int left;
    int right;
    QRgb colour;
  };

  // In the device's pixels, from the left of the box.
  [[nodiscard]] int column_of(std::int64_t time) const;
  [[nodiscard]] QRgb colour_of(Source::Type type, const Tile::Name& name) const;
  void paint_missing(Pieces pieces, const QRect& box);
  void paint_spans(Source::Type type, Pieces pieces, const QRect& box);
  void paint_signs(const ZoomCell& cell, const QRectF& place);
  void paint_instants(Pieces pieces, const QRect& box);
  void paint_counter(Pieces pieces, const QRect& box, const QString& title, std::int64_t until_ns);
  void paint_memory(Pieces pieces, const QRect& box);
  void hold(std::vector<Column>& columns, TimeRange range, double low, double high) const;
  void paint_columns(const std::vector<Column>& columns, const QRect& box, Column scale, QRgb area,
                     QRgb edge);

  QPainter& painter_;
  const Viewport& viewport_;
  const Search& search_;
  Labels& labels_;
  double pixel_ratio_;
  int columns_;
  double range_x_;  // where the selected range begins: what is before that is veiled
  QImage line_;     // one pixel high: a row of spans is drawn here, and then stretched
};

}  // namespace prof::viewer
