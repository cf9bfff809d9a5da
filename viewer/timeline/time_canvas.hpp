#pragma once

#include <QElapsedTimer>
#include <QTimer>
#include <QWidget>

#include <set>

#include "viewer/model/session.hpp"

namespace prof::viewer {

// A view whose x is the session's time, right of the gutter. All of them zoom, pan and select in
// the same way.
class TimeCanvas : public QWidget {
 public:
  explicit TimeCanvas(Session& session);

  // Kept near the widget, since Qt's coordinates overflow.
  [[nodiscard]] double x_of(std::int64_t time) const;
  [[nodiscard]] std::int64_t time_at(double x) const;

 protected:
  [[nodiscard]] Session& session() const { return session_; }
  [[nodiscard]] QRect plot_rect() const;
  // Empty while it is elsewhere, or is dragging.
  [[nodiscard]] std::optional<QPoint> pointer() const {
    return drag_ == Drag::None ? pointer_ : std::nullopt;
  }

  virtual void click(QPoint position) = 0;
  virtual void double_click(QPoint /*position*/) {}
  virtual void scroll_by(int /*pixels*/) {}

  // The selected range, the cursor, and a line for each loss and failure.
  void paint_overlays(QPainter& painter, int top) const;
  // The nearest within a few pixels, or null.
  [[nodiscard]] const Mark* mark_near(int x) const;
  // One for each pixel at most, a failure before a loss.
  [[nodiscard]] std::vector<const Mark*> visible_marks() const;

  bool event(QEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void keyReleaseEvent(QKeyEvent* event) override;

 private:
  enum class Drag : std::uint8_t { None, Undecided, Select, Zoom, Pan, Gutter };

  [[nodiscard]] TimeRange dragged_range() const;
  [[nodiscard]] bool is_on_gutter_edge(QPoint position) const;
  void zoom(double factor, double x);
  void move_by_keys(double seconds);

  Session& session_;
  std::optional<QPoint> pointer_;
  Drag drag_ = Drag::None;
  QPoint pressed_at_;
  std::int64_t pressed_ns_ = 0;
  std::set<int> held_keys_;
  QTimer key_timer_;
  QElapsedTimer since_key_step_;
};

}  // namespace prof::viewer
