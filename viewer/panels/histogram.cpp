#include "viewer/panels/histogram.hpp"

#include <QMouseEvent>

#include <cmath>

#include "collector/base/units.hpp"
#include "viewer/model/text.hpp"
#include "viewer/paint/shapes.hpp"
#include "viewer/paint/theme.hpp"

namespace prof::viewer {

Histogram::Histogram() {
  setMouseTracking(true);
  setMinimumWidth(160);
}

void Histogram::show_bins(const QString& title, std::vector<DurationBin> bins) {
  title_ = title;
  bins_ = std::move(bins);
  update();
}

QRect Histogram::plot() const {
  const int line = fontMetrics().height();
  return rect().adjusted(12, 2 * line + 14, -12, -line - 10);
}

QRectF Histogram::column_of(std::size_t bin) const {
  const double step = std::min(plot().width() / static_cast<double>(bins_.size()), 48.0);
  const double margin = (plot().width() - step * static_cast<double>(bins_.size())) / 2;
  return {plot().x() + margin + step * static_cast<double>(bin), static_cast<double>(plot().y()),
          step, static_cast<double>(plot().height())};
}

const DurationBin* Histogram::bin_at(QPoint position) const {
  for (std::size_t bin = 0; bin < bins_.size(); ++bin) {
    if (bins_[bin].calls > 0 && column_of(bin).contains(position)) return &bins_[bin];
  }
  return nullptr;
}

void Histogram::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.fillRect(rect(), theme().canvas);
  const QRect area = plot();
  const int line = fontMetrics().height();
  paint_text(painter, {area.x(), 5, area.width(), line}, title_, theme().text);
  if (bins_.empty()) return;
  const std::int64_t most = std::ranges::max(bins_, {}, &DurationBin::calls).calls;
  paint_text(
      painter, {area.x(), 6 + line, area.width(), line},
      shown(most > 1 ? "Calls by duration, up to " + format_count(most) : "Calls by duration"),
      theme().faint);
  const DurationBin* hovered = bin_at(pointer_);
  for (std::size_t bin = 0; bin < bins_.size(); ++bin) {
    const double share = std::log1p(bins_[bin].calls) / std::log1p(most);
    const QRectF column = column_of(bin);
    if (bins_[bin].calls == 0) continue;
    painter.fillRect(column.adjusted(0, column.height() * (1 - share), -1, 0),
                     &bins_[bin] == hovered ? theme().accent : QColor(theme().fill(0)));
  }
  painter.fillRect(area.x(), area.bottom() + 1, area.width(), 1, theme().line);
  const QRect axis(area.x(), area.bottom() + 4, area.width(), line);
  const auto label = [&](std::int64_t ns, Qt::Alignment alignment) {
    paint_text(painter, axis, shown(format_duration(ns)), theme().faint, alignment);
  };
  if (bins_.size() > 1) {
    label(bins_.front().min_ns, Qt::AlignLeft);
    label(bins_.back().max_ns, Qt::AlignRight);
  }
  label(bins_[bins_.size() / 2].min_ns, Qt::AlignHCenter);
  if (hovered == nullptr) return;
  paint_card(painter, rect(), pointer_,
             {shown(count_of(hovered->calls, "call")),
              shown(format_duration(hovered->min_ns) + " to " + format_duration(hovered->max_ns)),
              "Click for the next one"});
}

void Histogram::mouseMoveEvent(QMouseEvent* event) {
  pointer_ = event->pos();
  update();
}

void Histogram::mousePressEvent(QMouseEvent* event) {
  if (const DurationBin* bin = bin_at(event->pos())) chosen(*bin);
}

void Histogram::leaveEvent(QEvent* /*event*/) {
  pointer_ = {-1, -1};
  update();
}

}  // namespace prof::viewer
