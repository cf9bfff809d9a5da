#include "viewer/panels/memory_plot.hpp"

#include <algorithm>

#include "collector/base/units.hpp"
#include "viewer/model/text.hpp"
#include "viewer/paint/shapes.hpp"
#include "viewer/paint/theme.hpp"

namespace prof::viewer {
namespace {

constexpr double kPixelsInAStretch = 2;

// The last that starts by `time`, or null.
template <class Level>
const Level* level_at(const std::vector<Level>& levels, std::int64_t time) {
  const auto after = std::ranges::upper_bound(levels, time, {}, &Level::start_ns);
  return after != levels.begin() ? &after[-1] : nullptr;
}

// A heap has no segments, and so none.
bool has_free_bytes(const std::vector<MemoryLevel>& levels) {
  return std::ranges::any_of(
      levels, [](const MemoryLevel& one) { return one.reserved_bytes > one.allocated_bytes; });
}

}  // namespace

QColor reserved_colour() { return blend(theme().canvas.rgb(), theme().neutral.rgb(), 0.25); }

QColor owner_colour(std::size_t index, std::size_t owners) {
  return index < owners ? QColor(theme().fill(index)) : theme().neutral;
}

MemoryPlot::MemoryPlot(Session& session)
    : TimeCanvas(session),
      job_(session.workers(), "Plotting memory", [&session](const QString& cause) {
        session.noticed(cause.isEmpty() ? "Cancelled" : cause);
      }) {
  setMinimumHeight(70);
  session.opened.connect(this, [this] { show_allocator({}, {}); });
}

void MemoryPlot::show_allocator(AllocatorId allocator, std::vector<std::string> owners) {
  if (allocator != allocator_ || owners != owners_) {
    job_.drop();
    levels_ = {};
  }
  allocator_ = allocator;
  owners_ = std::move(owners);
  asked_for_.reset();
  update();
}

// While the view moves, each answer is awaited before the next question, or none would come.
void MemoryPlot::read() {
  const Viewport& viewport = session().viewport();
  const TimeRange visible = viewport.visible();
  if (job_.is_running() || std::exchange(asked_for_, visible) == visible) return;
  job_.start(
      session().document(),
      [visible, allocator = allocator_, owners = owners_,
       stretch = viewport.ns_per_pixel() * kPixelsInAStretch](const Trace& trace,
                                                              const Progress& progress) {
        const Trace window = trace.window(visible);
        const TimeRange range = window.extent();
        const auto count =
            static_cast<std::size_t>(static_cast<double>(range.end_ns - range.start_ns) /
                                     std::max(stretch, 1.0)) +
            1;
        return Levels{
            {range.start_ns, range.end_ns + 1},
            memory_timeline(window, allocator, count, static_cast<std::int64_t>(4 * stretch)),
            memory_by_owner(window, allocator, owners, count, progress)};
      },
      [this](Levels levels) {
        levels_ = std::move(levels);
        update();
      });
}

QRect MemoryPlot::area() const {
  return plot_rect().adjusted(0, fontMetrics().height() + 6, 0, -1);
}

QString MemoryPlot::name_of(std::size_t owner) const {
  return owner < owners_.size() ? shown(owners_[owner], 200) : "others";
}

void MemoryPlot::paint_levels(QPainter& painter, double most) const {
  const QRect box = area();
  const auto y_of = [&](std::uint64_t bytes) {
    return box.bottom() + 1 -
           qRound(std::min(static_cast<double>(bytes) / most, 1.0) * box.height());
  };
  const auto for_each_column = [&](const auto& levels, auto paint) {
    for (std::size_t index = 0; index < levels.size(); ++index) {
      const auto left = static_cast<int>(x_of(levels[index].start_ns));
      const auto right = static_cast<int>(
          x_of(index + 1 < levels.size() ? levels[index + 1].start_ns : levels_.range.end_ns));
      if (right >= box.left() && left <= box.right())
        paint(levels[index], left, std::max(right - left, 1));
    }
  };
  const QColor free_colour = reserved_colour();
  for_each_column(levels_.totals, [&](const MemoryLevel& level, int x, int width) {
    const int top = y_of(level.reserved_bytes);
    painter.fillRect(x, top, width, box.bottom() + 1 - top, free_colour);
    if (level.reserved_bytes > 0) painter.fillRect(x, top - 1, width, 1, theme().faint);
  });
  for_each_column(levels_.owned, [&](const OwnedLevel& level, int x, int width) {
    std::uint64_t below = 0;
    for (std::size_t owner = 0; owner < level.bytes.size(); below += level.bytes[owner++]) {
      const int top = y_of(below + level.bytes[owner]);
      if (top < y_of(below))
        painter.fillRect(x, top, width, y_of(below) - top, owner_colour(owner, owners_.size()));
    }
  });
}

void MemoryPlot::paint_legend(QPainter& painter) const {
  const int line = fontMetrics().height();
  QRect row(10, 4, session().gutter() - 16, line);
  const auto add = [&](const QColor& colour, const QString& text) {
    if (row.bottom() > height()) return;
    const QRect swatch(row.x(), row.center().y() - 4, 10, 10);
    painter.fillRect(swatch, colour);
    paint_frame(painter, swatch, translucent(theme().text, 60), 1);
    paint_text(painter, row.adjusted(16, 0, 0, 0), text, theme().text);
    row.translate(0, line + 1);
  };
  for (std::size_t owner = 0; owner < owners_.size(); ++owner)
    add(owner_colour(owner, owners_.size()), name_of(owner));
  if (std::ranges::any_of(levels_.owned,
                          [](const OwnedLevel& level) { return level.bytes.back() > 0; }))
    add(theme().neutral, name_of(owners_.size()));
  if (has_free_bytes(levels_.totals)) add(reserved_colour(), "reserved, free");
}

void MemoryPlot::paint_selected_block(QPainter& painter) const {
  const Selection& selection = session().selection();
  if (!selection.block || selection.allocator != allocator_) return;
  const double left = x_of(selection.block->block.alloc_ns);
  const double right = x_of(selection.block->free_ns.value_or(session().document()->extent.end_ns));
  const int y = area().top() - 5;
  painter.fillRect(QRectF(left, y, std::max(right - left, 1.0), 2), theme().accent);
  for (const double x : {left, right}) painter.fillRect(QRectF(x - 1, y - 3, 2, 8), theme().accent);
}

QStringList MemoryPlot::describe_at(std::int64_t time) const {
  const MemoryLevel* total = level_at(levels_.totals, time);
  const OwnedLevel* owned = level_at(levels_.owned, time);
  if (total == nullptr || owned == nullptr || time >= levels_.range.end_ns) return {};
  QStringList lines{shown(format_size(total->allocated_bytes) + " allocated of " +
                          format_size(total->reserved_bytes))};
  for (std::size_t owner = 0; owner < owned->bytes.size(); ++owner) {
    if (owned->bytes[owner] > 0)
      lines << shown(format_size(owned->bytes[owner]) + "  ") + name_of(owner);
  }
  return lines;
}

void MemoryPlot::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.fillRect(rect(), theme().canvas);
  const Document::Allocator* allocator =
      session().document() ? session().document()->find(allocator_) : nullptr;
  if (allocator == nullptr) return;
  read();
  paint_legend(painter);
  painter.fillRect(session().gutter() - 1, 0, 1, height(), theme().line);
  painter.fillRect(0, height() - 1, width(), 1, theme().line);
  painter.setClipRect(plot_rect());
  std::uint64_t reserved = 1;
  for (const MemoryLevel& level : levels_.totals)
    reserved = std::max(reserved, level.reserved_bytes);
  const std::uint64_t capacity = allocator->info.capacity_bytes;
  // A capacity far above what is used would flatten the plot.
  const bool shows_capacity = capacity >= reserved && capacity / 2 < reserved;
  const std::uint64_t most = shows_capacity ? capacity : reserved;
  paint_levels(painter, static_cast<double>(most));
  painter.setPen(QPen(shows_capacity ? theme().alarm : theme().line, 1, Qt::DashLine));
  painter.drawLine(area().topLeft() - QPoint(0, 1), area().topRight() - QPoint(0, 1));
  paint_selected_block(painter);
  paint_overlays(painter, 0);
  if (!levels_.totals.empty()) {
    paint_tag(painter, {area().left(), 1},
              shown(format_size(most) + (shows_capacity                   ? " capacity"
                                         : has_free_bytes(levels_.totals) ? " reserved"
                                                                          : " allocated")),
              theme().faint);
  }
  for (const Mark* mark : visible_marks()) {
    if (mark->allocator == allocator_)
      paint_failure_sign(painter, {std::floor(x_of(mark->time_ns)) + 0.5, 9});
  }
  painter.setClipping(false);
  if (const std::optional<QPoint> at = pointer(); at && at->x() >= session().gutter())
    paint_card(painter, rect(), *at, describe_at(time_at(at->x())));
}

void MemoryPlot::click(QPoint position) {
  if (position.x() < session().gutter()) return;
  const Mark* mark = position.y() < area().top() ? mark_near(position.x()) : nullptr;
  mark != nullptr ? session().follow(mark->link()) : session().set_cursor({time_at(position.x())});
}

}  // namespace prof::viewer
