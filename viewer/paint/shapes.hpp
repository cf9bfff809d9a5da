// Small things that several views draw.
#pragma once

#include <QPainter>
#include <QStringList>

namespace prof::viewer {

// Plain text beside the pointer, inside `bounds`. The first line is its title.
void paint_card(QPainter& painter, const QRect& bounds, QPoint pointer, const QStringList& lines);
// On one line, with its middle left out if it is too long.
void paint_text(QPainter& painter, const QRect& box, const QString& text, const QColor& colour,
                Qt::Alignment alignment = Qt::AlignLeft);
// The same on a patch of the canvas, to be read over a plot.
void paint_tag(QPainter& painter, QPoint top_left, const QString& text, const QColor& colour);
void paint_triangle(QPainter& painter, QPointF centre, double radius, double degrees,
                    const QColor& colour);
void paint_arrow(QPainter& painter, QPointF from, QPointF to, const QColor& colour);
void paint_frame(QPainter& painter, const QRectF& box, const QColor& colour, int thickness);

// A cross in a disc, and a triangle with a bar: their shapes tell them apart without colour.
void paint_failure_sign(QPainter& painter, QPointF centre);
void paint_loss_sign(QPainter& painter, QPointF centre);

}  // namespace prof::viewer
