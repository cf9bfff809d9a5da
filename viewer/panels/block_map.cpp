#include "viewer/panels/block_map.hpp"

#include <fmt/format.h>

#include <QScrollBar>
#include <QWheelEvent>

#include <cmath>

#include "collector/base/units.hpp"
#include "collector/phrases/phrases.hpp"
#include "viewer/model/text.hpp"
#include "viewer/paint/shapes.hpp"
#include "viewer/paint/theme.hpp"
#include "viewer/panels/memory_plot.hpp"

namespace prof::viewer {
namespace {

constexpr int kMapMargin = 8;
constexpr int kLowestLine = 8;
constexpr double kMostZoom = 2000;

}  // namespace

BlockMap::BlockMap() {
  setFrameShape(NoFrame);
  setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
  viewport()->setMouseTracking(true);
  verticalScrollBar()->setSingleStep(line_height_);
}

void BlockMap::show_picture(BlockPicture picture, std::size_t owners) {
  const bool was_at_blame = has_blame_ && picture_.blocks.sequence == picture.blocks.sequence;
  picture_ = std::move(picture);
  owners_ = owners;
  const auto blamed = std::ranges::find_if(picture_.blocks.blocks, &TracedBlock::is_blamed);
  has_blame_ = blamed != picture_.blocks.blocks.end();
  lay_out();
  if (!has_blame_ || was_at_blame) return;
  const QRectF first = rect_of(*blamed);
  if (first.top() < 0 || first.bottom() > viewport()->height())
    verticalScrollBar()->setValue(verticalScrollBar()->value() + static_cast<int>(first.top()) -
                                  kMapMargin);
}

void BlockMap::mark_selected(const TracedBlock* block) {
  selected_ = block != nullptr
                  ? std::optional(std::pair(std::min(block->address, picture_.unplaced_from),
                                            block->alloc_ns))
                  : std::nullopt;
  viewport()->update();
}

void BlockMap::lay_out() {
  const QSize room =
      (viewport()->size() - QSize(2 * kMapMargin, 2 * kMapMargin)).expandedTo({100, 1});
  const std::vector<TracedSegment>& segments = picture_.blocks.segments;
  // Thousands of segments fit on lower lines, which grow again with the zoom.
  const double crowding =
      3 * BlockLayout::kSmallest * static_cast<double>(segments.size()) / room.width();
  const int highest = fontMetrics().height() + 9;
  const int fitting =
      std::clamp(static_cast<int>(room.height() / std::max(crowding, 1.0)), kLowestLine, highest);
  line_height_ = std::min(static_cast<int>(fitting * std::sqrt(zoom_)), highest);
  layout_ = BlockLayout(segments, room.width(), room.height() / fitting, zoom_);
  verticalScrollBar()->setPageStep(viewport()->height());
  verticalScrollBar()->setMaximum(std::max(0, layout_.lines() * line_height_ - room.height()));
  viewport()->update();
}

void BlockMap::resizeEvent(QResizeEvent* /*event*/) { lay_out(); }

QRectF BlockMap::rect_of(const Strip& strip, std::uint64_t address, std::uint64_t bytes) const {
  const double left = std::floor(strip.x_of(address));
  const double right = std::floor(strip.x_of(address + std::min(bytes, ~address)));
  return {
      kMapMargin + left,
      static_cast<double>(kMapMargin + strip.line * line_height_ - verticalScrollBar()->value()),
      std::max(right - left, 1.0), std::ceil(line_height_ * 0.75)};
}

QRectF BlockMap::rect_of(const TracedBlock& block) const {
  const Strip* strip = layout_.strip_of(block.address);
  return strip != nullptr ? rect_of(*strip, block.address, block.bytes) : QRectF();
}

const BlockMap::Strip* BlockMap::strip_at(QPoint position) const {
  const int y = position.y() - kMapMargin + verticalScrollBar()->value();
  return y < 0 || position.y() < 0
             ? nullptr
             : layout_.strip_at(y / line_height_, position.x() + 0.5 - kMapMargin);
}

std::span<const TracedBlock> BlockMap::blocks_in(std::uint64_t address, std::uint64_t bytes) const {
  const std::vector<TracedBlock>& all = picture_.blocks.blocks;
  const TracedBlock* holder = picture_.block_at(address);
  const auto first = holder != nullptr
                         ? all.begin() + (holder - all.data())
                         : std::ranges::lower_bound(all, address, {}, &TracedBlock::address);
  return {first, std::ranges::lower_bound(first, all.end(), address + std::min(bytes, ~address), {},
                                          &TracedBlock::address)};
}

// A block narrower than a pixel is still drawn as one, so it takes the clicks around it.
std::uint64_t BlockMap::address_at(const Strip& strip, QPoint position) const {
  const double x = position.x() + 0.5 - kMapMargin;
  const std::uint64_t address = strip.address_at(x);
  const TracedBlock* exact = picture_.block_at(address);
  if (exact != nullptr && exact->is_blamed) return address;
  const std::uint64_t from = strip.address_at(x - 3);
  const std::span<const TracedBlock> near = blocks_in(from, strip.address_at(x + 3) - from + 1);
  const auto blamed = std::ranges::find_if(near, &TracedBlock::is_blamed);
  if (blamed != near.end()) return blamed->address;
  const auto used = std::ranges::find(near, false, &TracedBlock::is_free);
  return exact != nullptr && exact->is_free && used != near.end() ? used->address : address;
}

// A block that wraps is named once.
bool BlockMap::has_label(const Strip& strip, const TracedBlock& block) const {
  return line_height_ > fontMetrics().height() + 4 &&
         block.address + block.bytes / 2 - strip.address < strip.bytes;
}

// Only where there are too many blocks to list.
void BlockMap::paint_cells(QPainter& painter, const Strip& strip) const {
  const MemoryBlocks& map = picture_.blocks;
  const TracedSegment& segment = map.segments[strip.segment];
  if (map.matches <= map.blocks.size() || segment.cells.empty()) return;
  const QRect box = rect_of(strip, strip.address, strip.bytes).toRect();
  const auto cell_at = [&](int x) {
    return std::min<std::size_t>(
        (strip.address_at(x - kMapMargin) - segment.address) / map.cell_bytes,
        segment.cells.size() - 1);
  };
  for (int x = box.left(); x <= box.right(); ++x) {
    const float share =
        *std::max_element(&segment.cells[cell_at(x)], &segment.cells[cell_at(x + 1)] + 1);
    painter.fillRect(x, box.y(), 1, box.height(),
                     QColor(blend(reserved_colour().rgb(), theme().neutral.rgb(), share)));
  }
}

void BlockMap::paint_blocks(QPainter& painter, const Strip& strip) {
  double painted_until = 0;
  for (const TracedBlock& block : blocks_in(strip.address, strip.bytes)) {
    const QRectF box = rect_of(strip, block.address, block.bytes);
    const bool is_named = has_label(strip, block);
    if (block.is_free) {
      if (is_named && box.width() >= 7 * fontMetrics().height())
        paint_text(painter, box.toRect(), shown(format_size(block.bytes) + " free"), theme().faint,
                   Qt::AlignHCenter);
      continue;
    }
    if (box.right() <= painted_until) continue;
    painted_until = box.right();
    QColor colour = owner_colour(picture_.owner_of_site[block.site], owners_);
    if (has_blame_)
      colour = blend(colour.rgb(), theme().canvas.rgb(), theme().is_dark ? 0.3 : 0.45);
    painter.fillRect(box.adjusted(0, 0, box.width() > 3 ? -1 : 0, 0), colour);
    if (is_named && box.width() >= 3 * Labels::kNarrowest && !block.is_blamed)
      labels_.draw(
          painter, box,
          shown(format_size(block.bytes) + "  " + picture_.blocks.sites[block.site].owner(), 100));
  }
}

// A segment is open where it wraps.
void BlockMap::paint_edges(QPainter& painter, const Strip& strip) const {
  const TracedSegment& segment = picture_.blocks.segments[strip.segment];
  const QRect box = rect_of(strip, strip.address, strip.bytes).toRect().adjusted(-1, -1, 1, 1);
  for (const int y : {box.top(), box.bottom()})
    painter.fillRect(box.x(), y, box.width(), 1, theme().line);
  if (strip.address == segment.address)
    painter.fillRect(box.left(), box.y(), 1, box.height(), theme().faint);
  if (strip.address - segment.address + strip.bytes == segment.bytes)
    painter.fillRect(box.right(), box.y(), 1, box.height(), theme().faint);
}

void BlockMap::paint_highlights(QPainter& painter, const Strip& strip) const {
  for (const TracedBlock& block : blocks_in(strip.address, strip.bytes)) {
    const bool is_selected =
        !block.is_free && selected_ == std::pair(block.address, block.alloc_ns);
    if (!is_selected && !block.is_blamed) continue;
    QRectF box = rect_of(strip, block.address, block.bytes);
    if (block.is_blamed) {
      box.adjust(0, -2, box.width() > 4 ? -1 : 3 - box.width(), 2);
      painter.fillRect(box, theme().alarm);
      if (has_label(strip, block) && box.width() >= 3 * Labels::kNarrowest)
        paint_text(painter, box.toRect().adjusted(3, 0, 0, 0), shown(format_size(block.bytes)),
                   theme().canvas);
    }
    if (is_selected) paint_frame(painter, box.adjusted(-2, -1, 2, 1), theme().text, 2);
  }
}

QStringList BlockMap::describe_at(QPoint position) const {
  const Strip* strip = strip_at(position);
  if (strip == nullptr) return {};
  const TracedSegment& segment = picture_.blocks.segments[strip->segment];
  QStringList lines;
  if (const TracedBlock* block = picture_.block_at(address_at(*strip, position))) {
    lines << shown(format_size(block->bytes) + (block->is_free     ? " free"
                                                : block->is_blamed ? ", to blame"
                                                                   : ""));
    if (!block->is_free) lines << shown(picture_.blocks.sites[block->site].label(), 400);
  } else {
    lines << "Small blocks";
  }
  if (segment.cells.empty()) return lines;
  return lines << shown(fmt::format("Segment {}{}: {} used of {}", phrases::hex(segment.address),
                                    segment.pool.empty() ? "" : " of the pool " + segment.pool,
                                    format_size(segment.used_bytes), format_size(segment.bytes)));
}

void BlockMap::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(viewport());
  painter.fillRect(viewport()->rect(), theme().canvas);
  if (picture_.blocks.segments.empty())
    return paint_text(painter, viewport()->rect(), "No blocks at this time", theme().faint,
                      Qt::AlignHCenter);
  labels_.begin_frame(font(), devicePixelRatio());
  const int first = (verticalScrollBar()->value() - kMapMargin) / line_height_;
  for (const Strip& strip :
       layout_.strips_between(first, first + viewport()->height() / line_height_ + 2)) {
    painter.fillRect(rect_of(strip, strip.address, strip.bytes), reserved_colour());
    paint_cells(painter, strip);
    paint_blocks(painter, strip);
    if (line_height_ > fontMetrics().height()) paint_edges(painter, strip);
    paint_highlights(painter, strip);
  }
  if (labels_.has_left_any()) viewport()->update();
  paint_card(painter, viewport()->rect(), pointer_, describe_at(pointer_));
}

void BlockMap::wheelEvent(QWheelEvent* event) {
  if (!event->modifiers().testFlag(Qt::ControlModifier))
    return QAbstractScrollArea::wheelEvent(event);
  const QPoint position = event->position().toPoint();
  const Strip* strip = strip_at(position);
  const std::uint64_t address = strip != nullptr ? address_at(*strip, position) : 0;
  zoom_ = std::clamp(zoom_ * std::pow(1.5, event->angleDelta().y() / 120.0), 1.0, kMostZoom);
  lay_out();
  if (const Strip* now = layout_.strip_of(address))
    verticalScrollBar()->setValue(kMapMargin + now->line * line_height_ + line_height_ / 2 -
                                  position.y());
}

void BlockMap::mouseMoveEvent(QMouseEvent* event) {
  pointer_ = event->pos();
  viewport()->update();
}

void BlockMap::mousePressEvent(QMouseEvent* event) {
  const Strip* strip = strip_at(event->pos());
  if (strip == nullptr) return;
  const std::uint64_t address = address_at(*strip, event->pos());
  chosen(address < picture_.unplaced_from ? address : UINT64_MAX);
}

void BlockMap::leaveEvent(QEvent* /*event*/) {
  pointer_ = {-1, -1};
  viewport()->update();
}

}  // namespace prof::viewer
