#include "viewer/timeline/headings.hpp"

#include "collector/phrases/phrases.hpp"
#include "viewer/model/text.hpp"
#include "viewer/model/tile.hpp"
#include "viewer/paint/shapes.hpp"
#include "viewer/paint/theme.hpp"

namespace prof::viewer {
namespace {

void paint_pin(QPainter& painter, QPoint centre, const QColor& colour) {
  for (const QRect part :
       {QRect(-3, -6, 7, 1), QRect(-2, -5, 5, 5), QRect(-4, 0, 9, 2), QRect(0, 2, 1, 5)})
    painter.fillRect(part.translated(centre), colour);
}

}  // namespace

void paint_title(QPainter& painter, const QRect& gutter, const TrackList::Entry& entry,
                 int row_height, bool is_hovered) {
  const bool is_section = entry.group == nullptr;
  QRect line(gutter.x() + (is_section ? 4 : 14), gutter.y() + (is_section ? 3 : 2), 0, row_height);
  line.moveBottom(std::min(line.bottom(), gutter.bottom()));
  const bool has_pin = !is_section && (is_hovered || entry.is_pinned);
  line.setRight(gutter.right() - (has_pin ? kPinWidth : 4));
  if (is_section ? !entry.section->groups.empty()
                 : entry.group->is_plot() || entry.group->rows.size() > 1) {
    paint_triangle(painter, {line.x() + 6.0, line.center().y() + 1.0}, 3.5,
                   entry.is_folded ? 0 : 90, theme().faint);
  }
  if (has_pin) {
    paint_pin(painter, {gutter.right() - kPinWidth / 2, line.center().y()},
              entry.is_pinned ? theme().accent : theme().faint);
  }
  line.adjust(15, 0, 0, 0);
  QFont font = painter.font();
  font.setBold(is_section);
  painter.setFont(font);
  paint_text(painter, line, is_section ? entry.section->title : entry.group->title, theme().text);
  font.setBold(false);
  painter.setFont(font);
  if (entry.is_pinned && gutter.height() >= 2 * row_height)
    paint_text(painter, line.translated(0, row_height - 2), entry.section->title, theme().faint);
}

void paint_lifetime(QPainter& painter, const TimeCanvas& canvas, const QRect& box,
                    const Section& section) {
  const Process& process = section.process;
  const bool failed = process.signal || process.exit_code.value_or(0) != 0;
  const auto left = static_cast<int>(canvas.x_of(process.start_ns));
  const int right = std::max(static_cast<int>(canvas.x_of(process.end_ns)), left + 1);
  const QRect bar = QRect(left, box.y() + 3, right - left, box.height() - 7) & box;
  if (bar.isEmpty()) return;
  // Where a process is all that there is to see, its bar is drawn like a span.
  const QRgb colour =
      section.has_only_samples ? theme().fill(hash_of_name(process.name)) : theme().neutral.rgb();
  painter.fillRect(bar, blend(theme().chrome.rgb(), colour, theme().is_dark ? 0.3 : 0.55));
  if (failed) painter.fillRect(right - 2, bar.y(), 2, bar.height(), theme().alarm);
  const QString text = shown(
      failed ? process.command + ": " + phrases::describe_end(process) : process.command, 200);
  const int needed = painter.fontMetrics().horizontalAdvance(text) + 10;
  const bool is_beside = needed > bar.width() && box.right() - bar.right() > bar.width();
  paint_text(painter,
             (is_beside ? QRect(bar.topRight(), QPoint(box.right(), bar.bottom())) : bar)
                 .adjusted(4, 0, -4, 0),
             text, failed ? theme().alarm : theme().text);
}

}  // namespace prof::viewer
