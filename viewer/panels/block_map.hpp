#pragma once

#include <QAbstractScrollArea>

#include "viewer/model/block_layout.hpp"
#include "viewer/model/signal.hpp"
#include "viewer/paint/labels.hpp"

namespace prof::viewer {

// An allocator's segments at one instant, with each block in its owner's colour. At a failure only
// the blamed ones stand out. Ctrl and the wheel zoom.
class BlockMap : public QAbstractScrollArea {
 public:
  BlockMap();

  void show_picture(BlockPicture picture, std::size_t owners);
  void mark_selected(const TracedBlock* block);
  [[nodiscard]] const BlockPicture& picture() const { return picture_; }
  // In the viewport. For a block that wraps, its first part.
  [[nodiscard]] QRectF rect_of(const TracedBlock& block) const;

  Signal<std::uint64_t> chosen;  // an address

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void leaveEvent(QEvent* event) override;

 private:
  using Strip = BlockLayout::Strip;

  [[nodiscard]] QRectF rect_of(const Strip& strip, std::uint64_t address,
                               std::uint64_t bytes) const;
  [[nodiscard]] const Strip* strip_at(QPoint position) const;
  [[nodiscard]] std::uint64_t address_at(const Strip& strip, QPoint position) const;
  [[nodiscard]] std::span<const TracedBlock> blocks_in(std::uint64_t address,
                                                       std::uint64_t bytes) const;
  [[nodiscard]] bool has_label(const Strip& strip, const TracedBlock& block) const;
  void lay_out();
  void paint_cells(QPainter& painter, const Strip& strip) const;
  void paint_blocks(QPainter& painter, const Strip& strip);
  void paint_edges(QPainter& painter, const Strip& strip) const;
  void paint_highlights(QPainter& painter, const Strip& strip) const;
  [[nodiscard]] QStringList describe_at(QPoint position) const;

  BlockPicture picture_;
  std::size_t owners_ = 0;
  bool has_blame_ = false;
  std::optional<std::pair<std::uint64_t, std::int64_t>>
      selected_;  // its address, and when it was made
  BlockLayout layout_;
  int line_height_ = 20;
  double zoom_ = 1;
  Labels labels_;
  QPoint pointer_{-1, -1};
};

}  // namespace prof::viewer
