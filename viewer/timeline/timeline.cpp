// Where things are on the timeline, and what a click on them does.
#include "viewer/timeline/timeline.hpp"

#include "viewer/timeline/headings.hpp"
#include "viewer/timeline/hover.hpp"

namespace prof::viewer {

Timeline::Timeline(Session& session)
    : TimeCanvas(session),
      row_height_(fontMetrics().height() + 4),
      tracks_(row_height_),
      scroll_bar_(Qt::Vertical, this) {
  setMinimumSize(400, 120);
  scroll_bar_.setSingleStep(row_height_);
  scroll_bar_.setCursor(Qt::ArrowCursor);
  connect(&scroll_bar_, &QScrollBar::valueChanged, this, [this] { update(); });
  const auto take_document = [this](bool is_same_trace) {
    const DocumentPtr& document = this->session().document();
    tiles_.set_document(document, is_same_trace);
    if (!is_same_trace) {
      tracks_ = TrackList(row_height_);
      scroll_bar_.setValue(0);
    }
    tracks_.set_outline({document, &document->outline});
    is_sharp_ = false;
    fit();
  };
  session.opened.connect(this, [=] { take_document(false); });
  session.updated.connect(this, [=] { take_document(true); });
  session.view_changed.connect(this, [this] { fit(); });
  session.search_changed.connect(this, [this] { update(); });
  session.revealed.connect(this, [this](const SpanRecord& span) { reveal(span); });
  tiles_.arrived.connect(this, [this] { update(); });
  tiles_.failed.connect(this, [&session](const QString& cause) { session.failed(cause); });
}

void Timeline::fit() {
  const int bar = scroll_bar_.sizeHint().width();
  const Area rest = area(false);
  scroll_bar_.setGeometry(width() - bar, rest.top, bar, rest.bottom - rest.top);
  scroll_bar_.setPageStep(scroll_bar_.height());
  scroll_bar_.setMaximum(std::max(0, tracks_.height(false) - scroll_bar_.height()));
  const int plot_width = std::max(width() - bar - session().gutter(), 1);
  if (plot_width != plot_rect().width())
    session().change_view([=](Viewport& view) { view.set_width(plot_width); });
  update();
}

void Timeline::resizeEvent(QResizeEvent* /*event*/) { fit(); }

void Timeline::scroll_by(int pixels) {
  const Area pinned = area(true);
  if (!pinned.rect(width()).contains(mapFromGlobal(QCursor::pos())) ||
      tracks_.height(true) <= pinned.bottom - pinned.top)
    return scroll_bar_.setValue(scroll_bar_.value() + pixels);
  pinned_scroll_ = pinned.top - pinned.offset + pixels;
  update();
}

void Timeline::reveal(const SpanRecord& span) {
  change_tracks([&](TrackList& tracks) { tracks.unfold(span.track); });
  const std::optional<TrackList::Place> place = tracks_.place_of(span.track, span.lane);
  if (!place) return;
  const Area part = area(place->is_pinned);
  const int top = place->top + part.offset;
  if (top >= part.top && top + place->height <= part.bottom) return;
  const int centred = place->top - (part.bottom - part.top) / 2;
  if (place->is_pinned) {
    pinned_scroll_ = centred;
  } else {
    scroll_bar_.setValue(centred);
  }
}

std::optional<TrackList::Row> Timeline::step_row() const {
  const DocumentPtr& document = session().document();
  if (!document || document->outline.steps.empty()) return std::nullopt;
  return TrackList::Row{document->outline.steps.front(), ruler_height(), row_height_};
}

Timeline::Area Timeline::area(bool pinned) const {
  const int top = ruler_height() + (step_row() ? row_height_ + 2 : 0);
  const int middle = top + std::min(tracks_.height(true), (height() - top) * 2 / 3);
  if (pinned)
    return {true, top, middle,
            top - std::clamp(pinned_scroll_, 0, tracks_.height(true) - (middle - top))};
  const int rest = middle + (middle > top ? 2 : 0);
  return {false, rest, height(), rest - scroll_bar_.value()};
}

std::span<const TrackList::Entry> Timeline::entries_in(const Area& area) const {
  return tracks_.entries_between(area.is_pinned, area.top - area.offset, area.bottom - area.offset);
}

std::vector<TrackList::Row> Timeline::rows_in(const Area& area,
                                              const TrackList::Entry& entry) const {
  std::vector<TrackList::Row> rows =
      tracks_.rows_between(entry, area.top - area.offset, area.bottom - area.offset);
  for (TrackList::Row& row : rows) row.top += area.offset;
  return rows;
}

std::optional<QRectF> Timeline::box_of(const SpanRecord& span) const {
  int top = ruler_height();
  if (const auto steps = step_row(); !steps || steps->source.track != span.track) {
    const std::optional<TrackList::Place> place = tracks_.place_of(span.track, span.lane);
    if (!place) return std::nullopt;
    const Area part = area(place->is_pinned);
    top = std::clamp(place->top + part.offset, part.top - row_height_, part.bottom);
  }
  const double left = x_of(span.start_ns);
  return QRectF(left, top, x_of(span.end_ns) - left, row_height_ - 1);
}

Timeline::Target Timeline::target_at(QPoint position) const {
  const int y = position.y();
  if (y < area(true).top) return {.row = y >= ruler_height() ? step_row() : std::nullopt};
  Area line = area(y < area(true).bottom);
  line.top = y;
  line.bottom = y + 1;
  const std::span<const TrackList::Entry> entries = entries_in(line);
  if (entries.empty()) return {};
  const std::vector<TrackList::Row> rows = rows_in(line, entries.front());
  return {&entries.front(), rows.empty() ? std::nullopt : std::optional(rows.front())};
}

const ZoomCell* Timeline::cell_at(const Target& target, int x) const {
  if (!target.row || target.row->source.type >= Source::Type::Counter) return nullptr;
  const Viewport& viewport = session().viewport();
  return hit_at(tiles_.pieces_of(target.row->source, viewport), viewport,
                x + 0.5 - session().gutter())
      .cell;
}

void Timeline::click(QPoint position) {
  const Target target = target_at(position);
  if (position.x() < session().gutter()) {
    if (target.entry == nullptr) return;
    const bool pins =
        target.entry->group != nullptr && position.x() >= session().gutter() - kPinWidth;
    return change_tracks([pins, key = target.entry->key()](TrackList& tracks) {
      pins ? tracks.toggle_pin(key) : tracks.toggle_fold(key);
    });
  }
  if (const Mark* mark = position.y() < ruler_height() ? mark_near(position.x()) : nullptr)
    return session().follow(mark->link());
  session().set_cursor({time_at(position.x())});
  if (const ZoomCell* cell = cell_at(target, position.x())) {
    const Source source = target.row.value_or(TrackList::Row{}).source;
    if (source.type != Source::Type::Samples) return session().select(cell->longest, false);
    session().select_sample(
        source.track,
        {std::clamp(time_at(position.x()), cell->start_ns + 1, cell->end_ns), cell->end_ns + 1});
  } else if (target.row && target.row->source.type == Source::Type::Memory) {
    session().memory_wanted(AllocatorId{target.row->source.id});
  } else {
    session().clear_selection();
  }
}

void Timeline::double_click(QPoint position) {
  if (const ZoomCell* cell = cell_at(target_at(position), position.x())) {
    session().change_view(
        [range = TimeRange{cell->start_ns, cell->end_ns}](Viewport& view) { view.show(range); });
  }
}

}  // namespace prof::viewer
