#include "viewer/panels/flame_view.hpp"

#include <fmt/format.h>

#include <QMouseEvent>
#include <QScrollBar>

#include "collector/base/units.hpp"
#include "viewer/model/text.hpp"
#include "viewer/model/tile.hpp"
#include "viewer/paint/shapes.hpp"
#include "viewer/paint/theme.hpp"

namespace prof::viewer {
namespace {

constexpr int kFlameMargin = 6;

}  // namespace

FlameView::FlameView() {
  setFrameShape(NoFrame);
  viewport()->setMouseTracking(true);
  verticalScrollBar()->setSingleStep(row_height());
}

void FlameView::show_tree(CallTree tree, Measure measure, TreeOf what) {
  what_ = what;
  tree_ = std::move(tree);
  measure_ = measure;
  flame_ = Flame(tree_, measure);
  focus_ = {.width = flame_.width()};
  if (focused_path_ && focused_path_->callers.size() < flame_.levels().size()) {
    for (const Flame::Box& box : flame_.levels()[focused_path_->callers.size()]) {
      if (tree_.nodes[box.node].name == focused_path_->text &&
          search_for(tree_, box.node, false).callers == focused_path_->callers) {
        focus_ = box;
      }
    }
  }
  resizeEvent(nullptr);
  viewport()->update();
}

void FlameView::resizeEvent(QResizeEvent* /*event*/) {
  const int height = static_cast<int>(flame_.levels().size() + 1) * row_height() + 2 * kFlameMargin;
  verticalScrollBar()->setPageStep(viewport()->height());
  verticalScrollBar()->setMaximum(std::max(0, height - viewport()->height()));
}

QRectF FlameView::rect_of(const Flame::Box& box, std::size_t depth) const {
  const double width = viewport()->width() - 2 * kFlameMargin;
  const auto x_of = [&](double at) {
    return kFlameMargin +
           std::floor(std::clamp((at - focus_.start) / focus_.width, 0.0, 1.0) * width);
  };
  const int top =
      kFlameMargin + static_cast<int>(depth + 1) * row_height() - verticalScrollBar()->value();
  return {x_of(box.start), static_cast<double>(top), x_of(box.start + box.width) - x_of(box.start),
          row_height() - 1.0};
}

const Flame::Box* FlameView::box_at(QPoint position) const {
  const int row = (position.y() - kFlameMargin + verticalScrollBar()->value()) / row_height();
  const double share =
      (position.x() + 0.5 - kFlameMargin) / (viewport()->width() - 2 * kFlameMargin);
  if (row < 1 || share < 0 || share >= 1) return nullptr;
  return flame_.box_at(static_cast<std::size_t>(row - 1), focus_.start + share * focus_.width);
}

std::string FlameView::amount(double weight) const {
  const auto whole = static_cast<std::int64_t>(std::min(weight, 0x1p62));
  return measure_ == Measure::AllocatedBytes ? format_size(static_cast<std::uint64_t>(whole))
                                             : format_duration(whole);
}

void FlameView::paint_level(QPainter& painter, std::size_t depth) {
  const Flame::Box* hovered = box_at(pointer_);
  for (const Flame::Box& box : flame_.levels()[depth]) {
    const QRectF place = rect_of(box, depth);
    if (place.width() < 1) continue;
    const TreeNode& node = tree_.nodes[box.node];
    painter.fillRect(place.adjusted(0, 0, place.width() > 2 ? -1 : 0, 0),
                     QColor(theme().fill(hash_of_name(node.name))));
    if (place.width() >= Labels::kNarrowest)
      labels_.draw(painter, place, shown(label_of(node.name, node.kind), 160));
    if (&box == hovered) paint_frame(painter, place, theme().text, 1);
  }
}

void FlameView::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(viewport());
  painter.fillRect(viewport()->rect(), theme().canvas);
  if (flame_.levels().empty()) return;
  labels_.begin_frame(font(), devicePixelRatio());
  const QRectF all = rect_of({.width = flame_.width()}, 0).translated(0, -row_height());
  painter.fillRect(all, theme().neutral);
  labels_.draw(painter, all, shown("all: " + amount(flame_.width())));
  for (std::size_t depth = 0; depth < flame_.levels().size(); ++depth) {
    const QRectF row = rect_of(focus_, depth);
    if (row.bottom() >= 0 && row.top() < viewport()->height()) paint_level(painter, depth);
  }
  if (labels_.has_left_any()) viewport()->update();
  const Flame::Box* box = box_at(pointer_);
  if (box == nullptr) return;
  const TreeNode& node = tree_.nodes[box->node];
  const auto weight = static_cast<double>(box->weight);
  paint_card(painter, viewport()->rect(), pointer_,
             {shown(node.name, 300),
              shown(fmt::format(
                  "{}, {} of all, {}", amount(weight), format_percent(weight / flame_.width()),
                  what_ >= TreeOf::Peak
                      ? count_of(static_cast<std::int64_t>(node.allocations), "block")
                      : count_of(node.calls, what_ == TreeOf::Spans ? "call" : "sample")))});
}

void FlameView::mouseMoveEvent(QMouseEvent* event) {
  pointer_ = event->pos();
  viewport()->update();
}

void FlameView::mousePressEvent(QMouseEvent* event) {
  const Flame::Box* box = event->button() == Qt::LeftButton ? box_at(event->pos()) : nullptr;
  focus_ = box != nullptr ? *box : Flame::Box{.width = flame_.width()};
  focused_path_ =
      box != nullptr ? std::optional(search_for(tree_, box->node, false)) : std::nullopt;
  viewport()->update();
}

void FlameView::mouseDoubleClickEvent(QMouseEvent* /*event*/) {
  if (focused_path_) chosen(*focused_path_);
}

void FlameView::leaveEvent(QEvent* /*event*/) {
  pointer_ = {-1, -1};
  viewport()->update();
}

}  // namespace prof::viewer
