#pragma once

#include <prof/navigation.hpp>

#include <QAbstractScrollArea>

#include "viewer/model/flame.hpp"
#include "viewer/model/reports.hpp"
#include "viewer/model/signal.hpp"
#include "viewer/paint/labels.hpp"

namespace prof::viewer {

// Callers above what they call. A click widens a box to the whole view, and the top row goes back.
class FlameView : public QAbstractScrollArea {
 public:
  FlameView();

  // It stays zoomed to the same path, if that is still there.
  void show_tree(CallTree tree, Measure measure, TreeOf what);
  [[nodiscard]] const Flame& flame() const { return flame_; }
  [[nodiscard]] QRectF rect_of(const Flame::Box& box, std::size_t depth) const;

  Signal<const Search&> chosen;                // by a double click
  Signal<std::size_t, const Search&> pressed;  // with the node

 protected:
  struct Look {
    QRgb fill;
    std::string label;
  };
  [[nodiscard]] virtual Look look_of(std::size_t node) const;
  [[nodiscard]] virtual std::string describe_all() const;
  [[nodiscard]] virtual std::string describe(const Flame::Box& box) const;

  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void leaveEvent(QEvent* event) override;

 private:
  [[nodiscard]] int row_height() const { return fontMetrics().height() + 4; }
  [[nodiscard]] const Flame::Box* box_at(QPoint position) const;
  [[nodiscard]] std::string amount(double weight) const;
  void paint_level(QPainter& painter, std::size_t depth);

  CallTree tree_;
  Measure measure_{};
  TreeOf what_{};
  Flame flame_;
  Flame::Box focus_;
  std::optional<Search> focused_path_;
  Labels labels_;
  QPoint pointer_{-1, -1};
};

}  // namespace prof::viewer
