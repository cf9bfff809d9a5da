// What is under the pointer in one row.
#pragma once

#include <QStringList>

#include "viewer/timeline/row_painter.hpp"

namespace prof::viewer {

struct Hit {
  const ZoomCell* cell = nullptr;
  const Tile::Name* name = nullptr;
};

// The span or the instant at `x`, or within a few pixels. Of narrow ones it takes the longest.
Hit hit_at(Pieces pieces, const Viewport& viewport, double x);

// The lines of a card. None if there is nothing there.
QStringList describe_at(Source::Type type, Pieces pieces, const Viewport& viewport, double x,
                        const QString& title);
QStringList describe(const Process& process);

}  // namespace prof::viewer
