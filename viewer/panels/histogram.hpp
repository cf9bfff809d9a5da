#pragma once

#include <prof/summary.hpp>

#include <QWidget>

#include "viewer/model/signal.hpp"

namespace prof::viewer {

// How long the calls of one name took. Both axes are stretched, so that a rare slow call shows.
class Histogram : public QWidget {
 public:
  static constexpr std::size_t kMostBins = 40;

  Histogram();

  void show_bins(const QString& title, std::vector<DurationBin> bins);
  [[nodiscard]] const std::vector<DurationBin>& bins() const { return bins_; }
  [[nodiscard]] QRectF column_of(std::size_t bin) const;

  Signal<const DurationBin&> chosen;

 protected:
  void paintEvent(QPaintEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void leaveEvent(QEvent* event) override;

 private:
  [[nodiscard]] QRect plot() const;
  [[nodiscard]] const DurationBin* bin_at(QPoint position) const;

  QString title_;
  std::vector<DurationBin> bins_;
  QPoint pointer_{-1, -1};
};

}  // namespace prof::viewer
