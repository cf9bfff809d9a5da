#pragma once

#include <QPixmap>

#include "viewer/timeline/time_canvas.hpp"

namespace prof::viewer {

// The colour of an owner by its rank. The one past the last is for all the others.
QColor owner_colour(std::size_t index, std::size_t owners);
// Of bytes that are reserved and free.
QColor reserved_colour();

// One allocator over the timeline's own times: allocated bytes stacked by owner, under the reserved
// ones. The gutter has the legend.
class MemoryPlot : public TimeCanvas {
 public:
  static constexpr std::size_t kMostOwners = 7;

  explicit MemoryPlot(Session& session);

  void show_allocator(AllocatorId allocator, std::vector<std::string> owners);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void click(QPoint position) override;

 private:
  struct Levels {
    TimeRange range{0, 0};
    std::vector<MemoryLevel> totals{};
    std::vector<OwnedLevel> owned{};
  };

  void read();
  [[nodiscard]] QRect area() const;
  void paint_levels(QPainter& painter, double most) const;
  void paint_legend(QPainter& painter) const;
  void paint_selected_block(QPainter& painter) const;
  [[nodiscard]] QStringList describe_at(std::int64_t time) const;
  [[nodiscard]] QString name_of(std::size_t owner) const;

  Job job_;
  AllocatorId allocator_{};
  std::vector<std::string> owners_;
  Levels levels_;
  std::optional<TimeRange> asked_for_;
};

}  // namespace prof::viewer
