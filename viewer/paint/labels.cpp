#include "viewer/paint/labels.hpp"

#include <QTextLayout>

#include <algorithm>
#include <cmath>

#include "viewer/paint/theme.hpp"

namespace prof::viewer {
namespace {

constexpr int kNewLabelsInAFrame = 100;
constexpr double kInset = 3;

}  // namespace

void Labels::begin_frame(const QFont& font, double pixel_ratio) {
  budget_ = kNewLabelsInAFrame;
  if (font == font_ && pixel_ratio == pixel_ratio_) return;
  font_ = font;
  pixel_ratio_ = pixel_ratio;
  cache_.clear();
  ellipsis_ = lay_out("\u2026").image;
}

Labels::Label Labels::lay_out(const QString& text) const {
  QTextLayout layout(text, font_);
  QTextOption option(Qt::AlignLeft | Qt::AlignAbsolute);
  option.setTextDirection(Qt::LeftToRight);
  layout.setTextOption(option);
  layout.setCacheEnabled(true);
  layout.beginLayout();
  const QTextLine line = layout.createLine();
  layout.endLayout();
  const auto pixels = [this](double length) {
    return static_cast<int>(std::ceil(length * pixel_ratio_));
  };
  Label label{QImage(pixels(line.naturalTextWidth()) + 1, pixels(line.height()),
                     QImage::Format_ARGB32_Premultiplied)};
  label.image.setDevicePixelRatio(pixel_ratio_);
  label.image.fill(Qt::transparent);
  QPainter painter(&label.image);
  painter.setPen(QColor(Theme::kOnFill));
  layout.draw(&painter, {});
  for (int position = 1; position <= text.size(); ++position)
    label.edges.push_back(pixels(line.cursorToX(position)));
  std::ranges::sort(label.edges);
  return label;
}

void Labels::draw(QPainter& painter, const QRectF& box, const QString& text) {
  if (box.width() < kNarrowest || text.isEmpty()) return;
  Label* label = cache_.object(text);
  if (label == nullptr) {
    if (--budget_ < 0) return;
    label = new Label(lay_out(text));
    if (!cache_.insert(text, label, label->image.sizeInBytes())) return;
  }
  const QImage& image = label->image;
  // On whole pixels, or it would blur.
  const QPointF corner(std::round((box.left() + kInset) * pixel_ratio_),
                       std::round(box.center().y() * pixel_ratio_ - image.height() / 2.0));
  const auto room = static_cast<int>((box.width() - kInset - 1) * pixel_ratio_);
  if (image.width() <= room) return painter.drawImage(corner / pixel_ratio_, image);
  const auto beyond = std::ranges::upper_bound(label->edges, room - ellipsis_.width());
  if (beyond == label->edges.begin()) return;
  painter.drawImage(corner / pixel_ratio_, image, QRectF(0, 0, beyond[-1], image.height()));
  painter.drawImage((corner + QPointF(beyond[-1], 0)) / pixel_ratio_, ellipsis_);
}

}  // namespace prof::viewer
