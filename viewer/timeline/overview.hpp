#pragma once

#include <QPixmap>
#include <QWidget>

#include "viewer/model/session.hpp"

namespace prof::viewer {

// The whole run in a strip, with a frame around what the timeline shows. Dragging the frame moves
// it, and dragging elsewhere draws a new one.
class Overview : public QWidget {
 public:
  explicit Overview(Session& session);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void changeEvent(QEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;

 private:
  void read(bool is_sketch);
  [[nodiscard]] Viewport whole() const;
  [[nodiscard]] QRect frame() const;
  [[nodiscard]] QPixmap draw_activity(QSize size) const;
  void centre_on(int x);

  Session& session_;
  Job job_;
  Job refining_;
  std::vector<Activity> activity_;
  TimeRange extent_;  // of the activity
  QPixmap picture_;
  int pressed_x_ = 0;
  std::optional<int> grip_;  // from the frame's centre, while it is dragged
};

}  // namespace prof::viewer
