#include "viewer/paint/shapes.hpp"

#include <QPainterPath>

#include <algorithm>
#include <array>

#include "viewer/paint/theme.hpp"

namespace prof::viewer {
namespace {

// Smooth, and with the painter as it was afterwards.
class Smoothly {
 public:
  explicit Smoothly(QPainter& painter) : painter_(painter) {
    painter_.save();
    painter_.setRenderHint(QPainter::Antialiasing);
  }
  ~Smoothly() { painter_.restore(); }
  Smoothly(const Smoothly&) = delete;
  Smoothly& operator=(const Smoothly&) = delete;

 private:
  QPainter& painter_;
};

}  // namespace

void paint_card(QPainter& painter, const QRect& bounds, QPoint pointer, const QStringList& lines) {
  constexpr int kPadding = 6;
  constexpr int kAway = 14;
  if (lines.empty()) return;
  const Smoothly smoothly(painter);
  const QFont plain = painter.font();
  QFont bold = plain;
  bold.setBold(true);
  const int line_height = painter.fontMetrics().height();
  int width = QFontMetrics(bold).horizontalAdvance(lines.front());
  for (const QString& line : lines)
    width = std::max(width, painter.fontMetrics().horizontalAdvance(line));
  QRect card(pointer + QPoint(kAway, kAway),
             QSize(std::min(width + 2, std::min(720, bounds.width() - 4 * kPadding)) + 2 * kPadding,
                   static_cast<int>(lines.size()) * line_height + 2 * kPadding));
  if (card.right() > bounds.right()) card.moveRight(pointer.x() - kAway);
  if (card.bottom() > bounds.bottom()) card.moveBottom(pointer.y() - kAway);
  card.moveTo(std::max(card.left(), bounds.left()), std::max(card.top(), bounds.top()));
  painter.setPen(theme().faint);
  painter.setBrush(theme().chrome);
  painter.drawRoundedRect(QRectF(card).adjusted(0.5, 0.5, -0.5, -0.5), 3, 3);
  QRect box(card.left() + kPadding, card.top() + kPadding, card.width() - 2 * kPadding,
            line_height);
  painter.setFont(bold);
  for (const QString& line : lines) {
    paint_text(painter, box, line, theme().text);
    painter.setFont(plain);
    box.translate(0, line_height);
  }
}

void paint_text(QPainter& painter, const QRect& box, const QString& text, const QColor& colour,
                Qt::Alignment alignment) {
  painter.setPen(colour);
  painter.drawText(box, static_cast<int>(alignment | Qt::AlignVCenter) | Qt::TextSingleLine,
                   painter.fontMetrics().elidedText(text, Qt::ElideMiddle, box.width()));
}

void paint_tag(QPainter& painter, QPoint top_left, const QString& text, const QColor& colour) {
  const QRect box(top_left, painter.fontMetrics().size(Qt::TextSingleLine, text) + QSize(8, 0));
  painter.fillRect(box, translucent(theme().canvas, 200));
  paint_text(painter, box, text, colour, Qt::AlignHCenter);
}

void paint_triangle(QPainter& painter, QPointF centre, double radius, double degrees,
                    const QColor& colour) {
  const Smoothly smoothly(painter);
  painter.translate(centre);
  painter.rotate(degrees);
  painter.setPen(Qt::NoPen);
  painter.setBrush(colour);
  const std::array corners{QPointF(radius, 0), QPointF(-0.7 * radius, radius),
                           QPointF(-0.7 * radius, -radius)};
  painter.drawConvexPolygon(corners.data(), corners.size());
}

void paint_arrow(QPainter& painter, QPointF from, QPointF to, const QColor& colour) {
  const Smoothly smoothly(painter);
  painter.setPen(QPen(colour, 0));
  painter.drawLine(from, to);
  QLineF back(to, from);
  back.setLength(3.5);
  paint_triangle(painter, back.p2(), 3.5, 180 - back.angle(), colour);
}

void paint_frame(QPainter& painter, const QRectF& box, const QColor& colour, int thickness) {
  const QRect edge = box.toAlignedRect();
  painter.fillRect(edge.x(), edge.y(), edge.width(), thickness, colour);
  painter.fillRect(edge.x(), edge.bottom() + 1 - thickness, edge.width(), thickness, colour);
  painter.fillRect(edge.x(), edge.y(), thickness, edge.height(), colour);
  painter.fillRect(edge.right() + 1 - thickness, edge.y(), thickness, edge.height(), colour);
}

void paint_failure_sign(QPainter& painter, QPointF centre) {
  const Smoothly smoothly(painter);
  painter.setPen(Qt::NoPen);
  painter.setBrush(theme().alarm);
  painter.drawEllipse(centre, 7, 7);
  painter.setPen(QPen(theme().canvas, 1.8));
  for (const QPointF arm : {QPointF(3, 3), QPointF(3, -3)})
    painter.drawLine(centre - arm, centre + arm);
}

void paint_loss_sign(QPainter& painter, QPointF centre) {
  paint_triangle(painter, centre + QPointF(0, 1), 7.5, -90, theme().caution);
  painter.fillRect(QRectF(centre + QPointF(-1, -2), QSizeF(2, 4)), theme().canvas);
  painter.fillRect(QRectF(centre + QPointF(-1, 3), QSizeF(2, 2)), theme().canvas);
}

}  // namespace prof::viewer
