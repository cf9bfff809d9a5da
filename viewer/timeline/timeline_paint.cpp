// One frame of the timeline.
#include "viewer/model/text.hpp"
#include "viewer/model/ticks.hpp"
#include "viewer/paint/shapes.hpp"
#include "viewer/paint/theme.hpp"
#include "viewer/timeline/headings.hpp"
#include "viewer/timeline/hover.hpp"
#include "viewer/timeline/timeline.hpp"

namespace prof::viewer {
namespace {

// Most tiles come within this, and a frame that waits for them does not flicker.
constexpr std::chrono::milliseconds kPatience(5);

}  // namespace

void Timeline::prepare_tiles() {
  std::vector<Source> sources = session().document()->outline.steps;
  for (const Area& part : {area(true), area(false)}) {
    for (const TrackList::Entry& entry : entries_in(part)) {
      for (const TrackList::Row& row : rows_in(part, entry)) sources.push_back(row.source);
    }
  }
  is_sharp_ = tiles_.prepare(sources, session().viewport(), kPatience);
}

void Timeline::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.fillRect(rect(), theme().canvas);
  if (!session().document()) {
    paint_text(
        painter, rect(),
        session().workers().oldest() ? "Opening\u2026" : "Drop a trace here, or press Ctrl+O",
        theme().faint, Qt::AlignHCenter);
    return;
  }
  prepare_tiles();
  labels_.begin_frame(font(), devicePixelRatio());
  RowPainter rows(painter, session(), labels_);
  const Ticks ticks =
      ticks_for(session().viewport(), fontMetrics().horizontalAdvance("+000.000 ms  "));
  paint_area(painter, rows, area(true), ticks);
  paint_area(painter, rows, area(false), ticks);
  paint_ruler(painter, rows, ticks);
  paint_overlays(painter, ruler_height());
  painter.setClipRect(plot_rect().adjusted(0, ruler_height(), 0, 0));
  paint_selection(painter);
  painter.setClipping(false);
  if (const std::optional<QPoint> position = pointer()) paint_hover(painter, *position);
  if (!labels_.has_left_any()) return;
  is_sharp_ = false;
  update();
}

void Timeline::paint_area(QPainter& painter, RowPainter& rows, const Area& area,
                          const Ticks& ticks) {
  const QRect whole = area.rect(width());
  const QRect plot = plot_rect() & whole;
  if (whole.isEmpty()) return;
  painter.setClipRect(plot);
  for (const Ticks::Tick& tick : ticks.ticks)
    painter.fillRect(static_cast<int>(x_of(tick.time_ns)), plot.y(), 1, plot.height(),
                     theme().grid);
  for (const TrackList::Entry& entry : entries_in(area)) {
    const QRect box(0, entry.top + area.offset, width(), entry.height);
    const QRect gutter = QRect(QPoint(0, std::max(box.y(), whole.y())),
                               QPoint(session().gutter() - 1, box.bottom()));
    const QPoint at = pointer().value_or(QPoint(-1, -1));
    painter.setClipRect(whole);
    if (entry.group == nullptr) painter.fillRect(box & whole, theme().chrome);
    painter.fillRect(0, box.bottom(), width(), 1,
                     entry.group == nullptr ? theme().line : theme().grid);
    paint_title(painter, gutter, entry, row_height_, (gutter & whole).contains(at));
    painter.setClipRect(plot);
    if (entry.group == nullptr)
      paint_lifetime(painter, *this, {plot.x(), box.y(), plot.width(), box.height()},
                     *entry.section);
    for (const TrackList::Row& row : rows_in(area, entry)) {
      rows.paint(row.source.type, tiles_.pieces_of(row.source, session().viewport()),
                 {plot.x(), row.top, plot.width(), row.height}, entry.group->title,
                 entry.section->process.end_ns);
    }
  }
  painter.setClipping(false);
  painter.fillRect(plot.x() - 1, whole.y(), 1, whole.height(), theme().line);
  if (area.is_pinned) painter.fillRect(0, area.bottom, width(), 2, theme().faint);
}

void Timeline::paint_ruler(QPainter& painter, RowPainter& rows, const Ticks& ticks) {
  const QRect band(0, 0, width(), area(true).top);
  const QRect plot = plot_rect() & band;
  painter.fillRect(band, theme().chrome);
  painter.fillRect(0, band.bottom(), width(), 1, theme().line);
  constexpr std::size_t kFewMarks = 4;
  const std::vector<const Mark*> marks = visible_marks();
  const QRect caption(8, 0, plot.x() - 16, ruler_height());
  if (ticks.base_ns != 0)
    paint_text(painter, caption, shown(exact_time(ticks.base_ns)), theme().text, Qt::AlignRight);
  const std::optional<TrackList::Row> steps = step_row();
  if (steps) {
    paint_text(painter, {caption.x(), steps->top, caption.width(), steps->height}, "steps",
               theme().faint, Qt::AlignRight);
  }
  painter.setClipRect(plot);
  for (const Ticks::Tick& tick : ticks.ticks) {
    const auto x = static_cast<int>(x_of(tick.time_ns));
    const QString label = shown(tick.label);
    painter.fillRect(x, 5, 1, ruler_height() - 7, theme().line);
    const int right = x + 4 + fontMetrics().horizontalAdvance(label);
    const auto covers = [&](const Mark* mark) {
      return x_of(mark->time_ns) > x - 4 && x_of(mark->time_ns) < right + 8;
    };
    if (right < plot.right() && (marks.size() > kFewMarks || std::ranges::none_of(marks, covers)))
      paint_text(painter, {x + 4, 0, 400, ruler_height()}, label, theme().faint);
  }
  if (steps) {
    rows.paint(Source::Type::Steps, tiles_.pieces_of(steps->source, session().viewport()),
               {plot.x(), steps->top, plot.width(), steps->height}, {}, 0);
  }
  painter.setClipping(false);
  if (const std::optional<Cursor>& cursor = session().cursor();
      cursor && !session().failure() && plot.contains(static_cast<int>(x_of(cursor->time_ns)), 0))
    paint_triangle(painter, {std::floor(x_of(cursor->time_ns)) + 0.5, ruler_height() - 4.0}, 4, 90,
                   theme().text);
  for (const Mark* mark : marks) {
    (mark->type == Mark::Type::Failure ? paint_failure_sign : paint_loss_sign)(
        painter, {std::floor(x_of(mark->time_ns)) + 0.5, ruler_height() - 9.0});
  }
}

void Timeline::paint_selection(QPainter& painter) const {
  const std::optional<SpanDetails>& details = session().selection().span;
  if (!details) return;
  const QRect plot = plot_rect();
  const QColor ink = translucent(theme().text, details->launches.items.size() > 8 ? 90 : 220);
  // From edge to edge, so that they cross no name.
  const auto facing = [](const QRectF& box, const QRectF& other) {
    return other.top() < box.top() ? box.topLeft() : box.bottomLeft();
  };
  for (const Launch& launch : details->launches.items) {
    const std::optional<QRectF> call = box_of(launch.call);
    const std::optional<QRectF> work = box_of(launch.work);
    if (call && work && std::max(call->left(), work->left()) >= plot.left() &&
        std::min(call->left(), work->left()) <= plot.right())
      paint_arrow(painter, facing(*call, *work), facing(*work, *call), ink);
  }
  const std::optional<QRectF> box = box_of(details->span);
  const std::optional<TrackList::Place> place =
      tracks_.place_of(details->span.track, details->span.lane);
  if (!box) return;
  if (place) painter.setClipRect(plot & area(place->is_pinned).rect(width()));
  const double margin = box->width() < 4 ? 3 : 1;
  paint_frame(painter, box->adjusted(-margin, -1, margin, 1), theme().text, 2);
}

void Timeline::paint_hover(QPainter& painter, QPoint position) const {
  const Target target = target_at(position);
  const bool is_in_gutter = position.x() < session().gutter();
  QStringList lines;
  if (target.entry != nullptr && target.entry->group == nullptr) {
    lines = describe(target.entry->section->process);
  } else if (is_in_gutter) {
    if (target.entry != nullptr &&
        fontMetrics().horizontalAdvance(target.entry->group->title) > session().gutter() - 60)
      lines = {target.entry->group->title};
  } else if (target.row) {
    const Source& source = target.row->source;
    lines = describe_at(source.type, tiles_.pieces_of(source, session().viewport()),
                        session().viewport(), position.x() + 0.5 - session().gutter(),
                        target.entry != nullptr ? target.entry->group->title : QString());
    if (const ZoomCell* cell = cell_at(target, position.x())) {
      const double left = std::max<double>(x_of(cell->start_ns), session().gutter());
      paint_frame(painter,
                  QRectF(left, target.row->top, std::max(x_of(cell->end_ns) - left, 2.0),
                         target.row->height - 1),
                  theme().text, 1);
    }
  } else if (position.y() < ruler_height()) {
    const Mark* mark = mark_near(position.x());
    lines = mark != nullptr ? QStringList{mark->text, shown("at " + exact_time(mark->time_ns))}
                            : QStringList{shown(exact_time(time_at(position.x())))};
  }
  paint_card(painter, {0, 0, plot_rect().right(), height()}, position, lines);
}

}  // namespace prof::viewer
