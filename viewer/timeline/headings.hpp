// What is drawn of a process or a group besides its rows.
#pragma once

#include <QPainter>

#include "viewer/model/track_list.hpp"
#include "viewer/timeline/time_canvas.hpp"

namespace prof::viewer {

// How far from the gutter's right edge a click pins.
constexpr int kPinWidth = 26;

// `gutter` begins where the entry comes into sight, so a tall group's title stays there.
void paint_title(QPainter& painter, const QRect& gutter, const TrackList::Entry& entry,
                 int row_height, bool is_hovered);
// A bar from its start to its end, with how it ended if that was badly.
void paint_lifetime(QPainter& painter, const TimeCanvas& canvas, const QRect& box,
                    const Section& section);

}  // namespace prof::viewer
