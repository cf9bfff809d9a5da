#pragma once

#include <QCache>
#include <QFont>
#include <QImage>
#include <QPainter>

#include <vector>

namespace prof::viewer {

// Draws names on fills. Each is laid out once and kept as a picture, since a frame has thousands.
class Labels {
 public:
  static constexpr double kNarrowest = 22;

  // A frame lays out only so many new ones. The rest are left to the next.
  void begin_frame(const QFont& font, double pixel_ratio);
  [[nodiscard]] bool has_left_any() const { return budget_ < 0; }

  // Cut at a letter, with an ellipsis, where the box is too narrow.
  void draw(QPainter& painter, const QRectF& box, const QString& text);

 private:
  struct Label {
    QImage image;
    std::vector<int> edges;  // where each letter ends, in the image
  };

  [[nodiscard]] Label lay_out(const QString& text) const;

  QFont font_;
  double pixel_ratio_ = 0;
  int budget_ = 0;
  QImage ellipsis_;
  QCache<QString, Label> cache_{24 << 20};
};

}  // namespace prof::viewer
