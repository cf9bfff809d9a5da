#include "viewer/timeline/time_canvas.hpp"

#include <QApplication>
#include <QKeyEvent>
#include <QPainter>

#include <algorithm>
#include <cmath>

#include "viewer/paint/theme.hpp"

namespace prof::viewer {
namespace {

constexpr int kDragPixels = 4;
constexpr double kNotch = 120;  // of a wheel, in eighths of a degree
constexpr double kZoomPerNotch = 1.4;
constexpr double kPixelsPerNotch = 80;
constexpr double kZoomPerSecond = 40;
constexpr double kWidthsPerSecond = 1.2;
constexpr double kSecondsPerTap = 0.06;

bool is_movement(int key) {
  return key == Qt::Key_W || key == Qt::Key_A || key == Qt::Key_S || key == Qt::Key_D ||
         (key >= Qt::Key_Left && key <= Qt::Key_Down);
}

}  // namespace

TimeCanvas::TimeCanvas(Session& session) : session_(session) {
  setMouseTracking(true);
  setFocusPolicy(Qt::StrongFocus);
  setAttribute(Qt::WA_OpaquePaintEvent);
  for (Signal<>* change : {&session.view_changed, &session.range_changed, &session.cursor_changed,
                           &session.selection_changed}) {
    change->connect(this, [this] { update(); });
  }
  key_timer_.setInterval(16);
  key_timer_.setTimerType(Qt::PreciseTimer);
  key_timer_.callOnTimeout([this] {
    move_by_keys(std::min(static_cast<double>(since_key_step_.restart()) / 1e3, 0.1));
  });
}

double TimeCanvas::x_of(std::int64_t time) const {
  return session_.gutter() + std::clamp(session_.viewport().x_of(time), -1e6, 1e6);
}

std::int64_t TimeCanvas::time_at(double x) const {
  return session_.viewport().time_at(x - session_.gutter());
}

QRect TimeCanvas::plot_rect() const {
  return {session_.gutter(), 0, static_cast<int>(session_.viewport().width()), height()};
}

TimeRange TimeCanvas::dragged_range() const {
  const std::int64_t now = time_at(std::max(pointer_.value_or(pressed_at_).x(), session_.gutter()));
  return {std::min(pressed_ns_, now), std::max(pressed_ns_, now) + 1};
}

std::vector<const Mark*> TimeCanvas::visible_marks() const {
  const std::vector<Mark>& all = session_.document()->marks;
  const TimeRange visible = session_.viewport().visible();
  std::vector<const Mark*> marks;
  for (auto mark = std::ranges::lower_bound(all, visible.start_ns, {}, &Mark::time_ns);
       mark != all.end() && mark->time_ns < visible.end_ns; ++mark) {
    if (marks.empty() || x_of(mark->time_ns) - x_of(marks.back()->time_ns) >= 1) {
      marks.push_back(&*mark);
    } else if (mark->type == Mark::Type::Failure) {
      marks.back() = &*mark;
    }
  }
  return marks;
}

const Mark* TimeCanvas::mark_near(int x) const {
  constexpr double kReach = 8;
  const auto distance = [&](const Mark* mark) { return std::abs(x_of(mark->time_ns) - x); };
  const std::vector<const Mark*> marks = visible_marks();
  const auto nearest = std::ranges::min_element(marks, {}, distance);
  return nearest != marks.end() && distance(*nearest) <= kReach ? *nearest : nullptr;
}

void TimeCanvas::paint_overlays(QPainter& painter, int top) const {
  constexpr std::size_t kMostLines = 40;
  const QRect plot = plot_rect().adjusted(0, top, 0, 0);
  const auto paint_line = [&](double x, const QColor& colour) {
    if (x >= plot.left() && x <= plot.right())
      painter.fillRect(static_cast<int>(x), top, 1, plot.height(), colour);
  };
  if (const std::vector<const Mark*> marks = visible_marks(); marks.size() <= kMostLines) {
    for (const Mark* mark : marks) {
      paint_line(
          x_of(mark->time_ns),
          translucent(mark->type == Mark::Type::Failure ? theme().alarm : theme().caution, 170));
    }
  }
  const bool is_dragged = drag_ == Drag::Select || drag_ == Drag::Zoom;
  if (const std::optional<TimeRange> range = is_dragged ? dragged_range() : session_.range()) {
    const QColor veil = translucent(theme().chrome, 165);
    const QPoint left(static_cast<int>(x_of(range->start_ns)), plot.bottom());
    const QPoint right(static_cast<int>(x_of(range->end_ns)), top);
    if (left.x() > plot.left()) painter.fillRect(QRect(plot.topLeft(), left) & plot, veil);
    if (right.x() < plot.right()) painter.fillRect(QRect(right, plot.bottomRight()) & plot, veil);
    paint_line(left.x(), theme().accent);
    paint_line(right.x(), theme().accent);
  }
  if (const std::optional<Cursor>& cursor = session_.cursor())
    paint_line(x_of(cursor->time_ns), session_.failure() ? theme().alarm : theme().text);
}

void TimeCanvas::zoom(double factor, double x) {
  session_.change_view([&](Viewport& view) {
    view.zoom(factor, std::clamp(x - session_.gutter(), 0.0, view.width()));
  });
}

bool TimeCanvas::event(QEvent* event) {
  if (event->type() == QEvent::NativeGesture) {
    const auto* gesture = static_cast<QNativeGestureEvent*>(event);
    if (gesture->gestureType() == Qt::ZoomNativeGesture)
      zoom(std::max(1 + gesture->value(), 0.1), gesture->position().x());
    return true;
  }
  if (event->type() == QEvent::Leave) {
    pointer_.reset();
    update();
  }
  // So that W, A, S and D work wherever the pointer is, unless the user is typing.
  if (const QWidget* focused = QApplication::focusWidget();
      event->type() == QEvent::Enter && focused != nullptr && focused->window() == window() &&
      !focused->inherits("QLineEdit") && !focused->inherits("QPlainTextEdit"))
    setFocus();
  if (event->type() == QEvent::FocusOut) held_keys_.clear();
  return QWidget::event(event);
}

// Two fingers on a touchpad move the picture, as they do elsewhere. A pinch zooms.
void TimeCanvas::wheelEvent(QWheelEvent* event) {
  const QPointF notches = QPointF(event->angleDelta()) / kNotch;
  const bool is_touchpad = event->phase() != Qt::NoScrollPhase ||
                           event->deviceType() == QInputDevice::DeviceType::TouchPad;
  const QPointF pixels = is_touchpad && !event->pixelDelta().isNull() ? event->pixelDelta()
                                                                      : notches * kPixelsPerNotch;
  const bool scrolls = is_touchpad || event->modifiers().testFlag(Qt::ShiftModifier) ||
                       event->position().x() < session_.gutter();
  if (scrolls && !event->modifiers().testFlag(Qt::ControlModifier)) {
    scroll_by(-qRound(pixels.y()));
  } else if (notches.y() != 0) {
    zoom(std::pow(kZoomPerNotch, notches.y()), event->position().x());
  }
  if (pixels.x() != 0) session_.change_view([&](Viewport& view) { view.pan(-pixels.x()); });
}

bool TimeCanvas::is_on_gutter_edge(QPoint position) const {
  return position.x() <= session_.gutter() && position.x() >= session_.gutter() - 3;
}

void TimeCanvas::mousePressEvent(QMouseEvent* event) {
  if (!session_.document()) return;
  pointer_ = pressed_at_ = event->pos();
  pressed_ns_ = time_at(pressed_at_.x());
  if (event->button() != Qt::LeftButton || event->modifiers().testFlag(Qt::ShiftModifier)) {
    drag_ = Drag::Pan;
    setCursor(Qt::ClosedHandCursor);
  } else {
    drag_ = is_on_gutter_edge(pressed_at_) ? Drag::Gutter : Drag::Undecided;
  }
}

void TimeCanvas::mouseMoveEvent(QMouseEvent* event) {
  const QPoint step = event->pos() - std::exchange(pointer_, event->pos()).value_or(event->pos());
  if (drag_ == Drag::Undecided && pressed_at_.x() >= session_.gutter() &&
      std::abs(event->pos().x() - pressed_at_.x()) >= kDragPixels) {
    drag_ = event->modifiers().testFlag(Qt::ControlModifier) ? Drag::Zoom : Drag::Select;
  }
  if (drag_ == Drag::Pan) {
    session_.change_view([&](Viewport& view) { view.pan(-step.x()); });
    scroll_by(-step.y());
  }
  if (drag_ == Drag::Gutter) session_.set_gutter(std::min(event->pos().x(), width() / 2));
  if (drag_ == Drag::None)
    setCursor(is_on_gutter_edge(event->pos()) ? Qt::SplitHCursor : Qt::ArrowCursor);
  update();
}

void TimeCanvas::mouseReleaseEvent(QMouseEvent* event) {
  pointer_ = event->pos();
  const Drag drag = std::exchange(drag_, Drag::None);
  if (drag == Drag::Undecided) click(pressed_at_);
  if (drag == Drag::Select) session_.set_range(dragged_range());
  if (drag == Drag::Zoom)
    session_.change_view([this](Viewport& view) { view.show(dragged_range()); });
  unsetCursor();
  update();
}

void TimeCanvas::mouseDoubleClickEvent(QMouseEvent* event) {
  if (!session_.document()) return;
  if (event->button() == Qt::LeftButton && event->pos().x() > session_.gutter())
    return double_click(event->pos());
  mousePressEvent(event);
}

void TimeCanvas::move_by_keys(double seconds) {
  if (held_keys_.empty()) return key_timer_.stop();
  const auto along = [&](int forward, int back) {
    return seconds * (static_cast<int>(held_keys_.contains(forward)) -
                      static_cast<int>(held_keys_.contains(back)));
  };
  const QRect plot = plot_rect();
  zoom(std::pow(kZoomPerSecond, along(Qt::Key_W, Qt::Key_S)),
       pointer_ && plot.contains(*pointer_) ? pointer_->x() : plot.center().x());
  const double across = along(Qt::Key_D, Qt::Key_A) + along(Qt::Key_Right, Qt::Key_Left);
  session_.change_view([&](Viewport& view) { view.pan(across * kWidthsPerSecond * view.width()); });
  scroll_by(qRound(along(Qt::Key_Down, Qt::Key_Up) * 2 * height()));
}

void TimeCanvas::keyPressEvent(QKeyEvent* event) {
  if (event->key() == Qt::Key_PageUp) return scroll_by(-height() * 3 / 4);
  if (event->key() == Qt::Key_PageDown) return scroll_by(height() * 3 / 4);
  if (!is_movement(event->key()) ||
      event->modifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier))
    return QWidget::keyPressEvent(event);
  if (!held_keys_.insert(event->key()).second) return;
  move_by_keys(kSecondsPerTap);
  since_key_step_.start();
  key_timer_.start();
}

void TimeCanvas::keyReleaseEvent(QKeyEvent* event) {
  if (!event->isAutoRepeat()) held_keys_.erase(event->key());
}

}  // namespace prof::viewer
