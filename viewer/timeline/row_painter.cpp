#include "viewer/timeline/row_painter.hpp"

#include <algorithm>
#include <cmath>

#include "collector/base/units.hpp"
#include "viewer/model/text.hpp"
#include "viewer/paint/shapes.hpp"
#include "viewer/paint/theme.hpp"

namespace prof::viewer {

namespace {

using Type = Source::Type;

// Of what a search does not match.
QRgb dimmed_colour() {
  return blend(theme().neutral.rgb(), theme().canvas.rgb(), theme().is_dark ? 0.15 : 0.55);
}

}  // namespace

RowPainter::RowPainter(QPainter& painter, const Session& session, Labels& labels)
    : painter_(painter),
      viewport_(session.viewport()),
      search_(session.search()),
      labels_(labels),
      pixel_ratio_(painter.device()->devicePixelRatio()),
      columns_(static_cast<int>(viewport_.width() * pixel_ratio_)),
      range_x_(session.gutter() +
               std::max(0.0, viewport_.x_of(session.range().value_or(TimeRange{0}).start_ns))),
      line_(columns_, 1, QImage::Format_ARGB32_Premultiplied) {}

int RowPainter::column_of(std::int64_t time) const {
  return static_cast<int>(
             std::clamp(viewport_.x_of(time) * pixel_ratio_ + 8, 0.0, columns_ + 16.0)) -
         8;
}

QRgb RowPainter::colour_of(Type type, const Tile::Name& name) const {
  const Theme& colours = theme();
  if (type != Type::Steps && !search_.matches(name.text, name.kind)) return dimmed_colour();
  if (type == Type::Steps || name.kind == Kind::Overhead || name.kind == Kind::Summary)
    return colours.neutral.rgb();
  return colours.fill(name.hash);
}

void RowPainter::paint(Type type, Pieces pieces, const QRect& box, const QString& title,
                       std::int64_t until_ns) {
  paint_missing(pieces, box);
  if (type == Type::Instants) return paint_instants(pieces, box);
  if (type == Type::Counter) return paint_counter(pieces, box, title, until_ns);
  if (type == Type::Memory) return paint_memory(pieces, box);
  paint_spans(type, pieces, box.adjusted(0, 0, 0, -1));
  // Samples are no parents of the scopes below them.
  if (type == Type::Samples) {
    painter_.setPen(QPen(theme().faint, 0, Qt::DotLine));
    painter_.drawLine(box.bottomLeft(), box.bottomRight());
  }
}

void RowPainter::paint_missing(Pieces pieces, const QRect& box) {
  for (const auto& [range, tile] : pieces) {
    if (tile != nullptr && !tile->is_damaged) continue;
    const double left = column_of(range.start_ns) / pixel_ratio_;
    const QRectF place(box.x() + left, box.y(), column_of(range.end_ns) / pixel_ratio_ - left,
                       box.height());
    painter_.fillRect(place, tile == nullptr ? QBrush(theme().grid)
                                             : QBrush(theme().alarm, Qt::DiagCrossPattern));
  }
}

// Merged spans are paler, the more so the less time they fill. One that is far longer than its
// neighbours is darker, and wide enough to see.
void RowPainter::paint_spans(Type type, Pieces pieces, const QRect& box) {
  struct Decorated {
    const ZoomCell* cell;
    const QString* label;
    Run run;
  };
  const QRgb canvas = theme().canvas.rgb();
  const QRgb dimmed = dimmed_colour();
  const auto thin = static_cast<int>(std::ceil(2 * pixel_ratio_));
  const bool has_room_for_text = box.height() >= painter_.fontMetrics().height();
  auto* pixels = reinterpret_cast<QRgb*>(line_.bits());
  const auto fill = [&](const Run& run) {
    std::fill(pixels + std::clamp(run.left, 0, columns_),
              pixels + std::clamp(run.right, 0, columns_), run.colour);
  };
  fill({0, columns_, 0});
  std::vector<Run> outliers;
  std::vector<Decorated> decorated;
  std::vector<QRgb> colours;
  const Tile* coloured = nullptr;
  for_each_cell(pieces, [&](const Tile& tile, const ZoomCell& cell) {
    if (std::exchange(coloured, &tile) != &tile) colours.assign(tile.names.size(), 0);
    QRgb& colour = colours[cell.name];
    if (colour == 0) colour = colour_of(type, tile.names[cell.name]);
    Run run{column_of(cell.start_ns), column_of(cell.end_ns), colour};
    run.right = std::max(run.right, run.left + 1);
    const int width = run.right - run.left;
    if (cell.longest_ns >= tile.outlier_ns && colour != dimmed && width <= 2 * thin &&
        run.left >= 0 && run.right <= columns_) {
      outliers.push_back({run.left, std::max(run.right, run.left + thin),
                          blend(colour, theme().text.rgb(), 0.45)});
    } else if (cell.count > 1) {
      const auto busy = static_cast<double>(cell.busy_ns + 1) /
                        static_cast<double>(cell.end_ns - cell.start_ns + 1);
      run.colour = blend(canvas, colour, 0.55 + 0.3 * busy);
    }
    fill(run);
    if (cell.count == 1 && width > thin)
      fill({run.right - 1, run.right, blend(colour, canvas, 0.75)});
    const bool is_named =
        has_room_for_text && cell.count == 1 && width >= Labels::kNarrowest * pixel_ratio_;
    if (is_named || cell.has_unfinished || cell.has_stall)
      decorated.push_back({&cell, is_named ? &tile.names[cell.name].label : nullptr, run});
  });
  if (coloured == nullptr) return;
  std::ranges::for_each(outliers, fill);
  painter_.drawImage(QRectF(box.x(), box.y(), columns_ / pixel_ratio_, box.height()), line_);
  for (const auto& [cell, label, run] : decorated) {
    const int left = std::max(run.left, 0);
    const QRectF place(box.x() + left / pixel_ratio_, box.y(), (run.right - left) / pixel_ratio_,
                       box.height());
    paint_signs(*cell, place);
    if (label == nullptr) continue;
    const double skipped = range_x_ - place.left();
    labels_.draw(
        painter_,
        place.adjusted(skipped > 0 && skipped < std::min(place.width() / 4, 60.0) ? skipped : 0, 0,
                       0, 0),
        cell->has_unfinished ? *label + " (unfinished)" : *label);
  }
}

void RowPainter::paint_signs(const ZoomCell& cell, const QRectF& place) {
  constexpr double kRaggedPixels = 16;
  if (cell.has_stall)
    painter_.fillRect(QRectF(place.topLeft(), QSizeF(std::max(place.width(), 2.0), 3)),
                      theme().caution);
  if (!cell.has_unfinished || column_of(cell.end_ns) > columns_) return;
  const QRectF end = place.adjusted(std::max(place.width() - kRaggedPixels, 0.0), 0, 0, 0);
  painter_.fillRect(end, QBrush(QColor(Theme::kOnFill), Qt::BDiagPattern));
  paint_triangle(painter_, {place.right() + 4, place.center().y()},
                 std::min(4.0, place.height() / 2), 0, theme().alarm);
}

void RowPainter::paint_instants(Pieces pieces, const QRect& box) {
  constexpr double kRadius = 4;
  double drawn_until = -1e9;
  for_each_cell(pieces, [&](const Tile& tile, const ZoomCell& cell) {
    const double x = box.x() + column_of(cell.start_ns) / pixel_ratio_;
    const QColor colour =
        blend(colour_of(Type::Instants, tile.names[cell.name]), theme().text.rgb(), 0.25);
    // Those that crowd become ticks, which are also much quicker to draw.
    if (x < std::exchange(drawn_until, x + 2 * kRadius) || box.height() < 3 * kRadius) {
      painter_.fillRect(static_cast<int>(x), box.y() + box.height() / 4, 1, box.height() / 2,
                        colour);
    } else {
      paint_triangle(painter_, {x, box.y() + box.height() / 2.0}, kRadius, -90, colour);
    }
  });
}

void RowPainter::hold(std::vector<Column>& columns, TimeRange range, double low,
                      double high) const {
  if (!std::isfinite(low) || !std::isfinite(high)) return;
  const int last = std::min(column_of(range.end_ns), columns_ - 1);
  for (int index = std::max(column_of(range.start_ns), 0); index <= last; ++index) {
    Column& column = columns[static_cast<std::size_t>(index)];
    column = {std::min(column.low, low), std::max(column.high, high)};
  }
}

// The area under the plot, and a line along it that covers each column's whole range.
void RowPainter::paint_columns(const std::vector<Column>& columns, const QRect& box, Column scale,
                               QRgb area, QRgb edge) {
  const int height = static_cast<int>(box.height() * pixel_ratio_);
  const auto y_of = [&](double value) {
    const double share =
        (value / 2 - scale.low / 2) / std::max(scale.high / 2 - scale.low / 2, 1e-300);
    return height - 1 - static_cast<int>(std::clamp(share, 0.0, 1.0) * (height - 1));
  };
  QImage image(columns_, height, QImage::Format_ARGB32_Premultiplied);
  image.fill(0);
  auto* pixels = reinterpret_cast<QRgb*>(image.bits());
  const int zero = y_of(0);
  for (int x = 0; const Column& column : columns) {
    if (column.low <= column.high) {
      const int top = y_of(column.high);
      const int bottom = y_of(column.low);
      for (int y = std::min(top, zero); y <= std::max(bottom, zero); ++y)
        pixels[y * columns_ + x] = y >= top && y <= bottom ? edge : area;
    }
    ++x;
  }
  image.setDevicePixelRatio(pixel_ratio_);
  painter_.drawImage(box.topLeft(), image);
}

void RowPainter::paint_counter(Pieces pieces, const QRect& box, const QString& title,
                               std::int64_t until_ns) {
  std::vector<Column> columns(static_cast<std::size_t>(columns_));
  for (const auto& [range, tile] : pieces) {
    if (tile == nullptr) continue;
    for (auto cell = tile->cells.begin(); cell != tile->cells.end(); ++cell) {
      const std::int64_t next = cell + 1 != tile->cells.end() ? cell[1].start_ns : until_ns;
      if (next < range.start_ns || cell->start_ns >= range.end_ns) continue;
      if (cell->end_ns >= range.start_ns)
        hold(columns, {cell->start_ns, cell->end_ns}, cell->lowest, cell->highest);
      hold(columns, {std::max(cell->end_ns, range.start_ns), std::min(next, range.end_ns)},
           cell->last, cell->last);
    }
  }
  const Column scale{std::min(std::ranges::min(columns, {}, &Column::low).low, 0.0),
                     std::max(std::ranges::max(columns, {}, &Column::high).high, 0.0)};
  const QRgb colour = theme().fill(hash_of_name(title.toStdString()));
  paint_columns(columns, box, scale, blend(theme().canvas.rgb(), colour, 0.5),
                blend(colour, theme().text.rgb(), 0.25));
  if (scale.high > scale.low)
    paint_tag(painter_, box.topLeft(), shown(counter_value(title.toStdString(), scale.high)),
              theme().faint);
}

void RowPainter::paint_memory(Pieces pieces, const QRect& box) {
  std::vector<Column> allocated(static_cast<std::size_t>(columns_));
  std::vector<Column> reserved = allocated;
  for (const auto& [range, tile] : pieces) {
    if (tile == nullptr) continue;
    for (auto level = tile->levels.begin(); level != tile->levels.end(); ++level) {
      const TimeRange held{
          std::max(level->start_ns, range.start_ns),
          std::min(level + 1 != tile->levels.end() ? level[1].start_ns : INT64_MAX, range.end_ns)};
      if (held.start_ns > held.end_ns) continue;
      const auto used = static_cast<double>(level->allocated_bytes);
      const auto all = static_cast<double>(level->reserved_bytes);
      hold(allocated, held, used, used);
      hold(reserved, held, all, all);
    }
  }
  const Column scale{0, std::max(std::ranges::max(reserved, {}, &Column::high).high, 0.0)};
  const QRgb canvas = theme().canvas.rgb();
  paint_columns(reserved, box, scale, blend(canvas, theme().neutral.rgb(), 0.35),
                theme().neutral.rgb());
  paint_columns(allocated, box, scale, blend(canvas, theme().fill(0), 0.7),
                blend(theme().fill(0), theme().text.rgb(), 0.2));
  if (scale.high > 0) {
    paint_tag(painter_, box.topLeft(),
              shown(format_size(static_cast<std::uint64_t>(std::min(scale.high, 0x1p63)))),
              theme().faint);
  }
}

}  // namespace prof::viewer
