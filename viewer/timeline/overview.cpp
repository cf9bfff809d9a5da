#include "viewer/timeline/overview.hpp"

#include <QMouseEvent>

#include <cmath>

#include "collector/base/units.hpp"
#include "viewer/model/text.hpp"
#include "viewer/paint/shapes.hpp"
#include "viewer/paint/theme.hpp"

namespace prof::viewer {
namespace {

constexpr std::size_t kStretches = 768;
constexpr std::size_t kSketchLanes = 32;
constexpr int kDeviceBand = 7;

std::size_t rows_in(const Outline& outline) {
  std::size_t rows = 0;
  for (const Section& section : outline.sections) {
    for (const Group& group : section.groups) rows += group.is_plot() ? 0 : group.rows.size();
  }
  return rows;
}

}  // namespace

Overview::Overview(Session& session)
    : session_(session),
      job_(session.workers(), "Drawing the overview", [](const QString&) {}),
      refining_(session.workers(), Workers::kRefining, [](const QString&) {}) {
  setFixedHeight(2 * fontMetrics().height() + 8);
  setToolTip(
      "The whole run. Grey: how many spans begin on the host. Green: how busy the devices are.");
  session.opened.connect(this, [this] {
    activity_.clear();
    picture_ = {};
    refining_.drop();
    read(true);
  });
  session.updated.connect(this, [this] {
    if (!job_.is_running() && !refining_.is_running()) read(false);
  });
  session.view_changed.connect(this, [this] { update(); });
  session.range_changed.connect(this, [this] { update(); });
}

// Thousands of lanes take a second or two, so a sketch from a few of them comes first.
void Overview::read(bool is_sketch) {
  (is_sketch ? job_ : refining_)
      .start(
          session_.document(),
          [is_sketch](const Trace& trace, const Progress& progress) {
            return summarize_activity(trace, kStretches, is_sketch ? 2 * kSketchLanes : SIZE_MAX,
                                      progress);
          },
          [this, is_sketch, extent = session_.document()->extent](std::vector<Activity> activity) {
            activity_ = std::move(activity);
            extent_ = extent;
            picture_ = {};
            const Document& document = *session_.document();
            if (extent_ != document.extent ||
                (is_sketch && rows_in(document.outline) > kSketchLanes))
              read(false);
            update();
          });
}

Viewport Overview::whole() const {
  Viewport view = session_.viewport();
  view.show_all();
  return view;
}

QRect Overview::frame() const {
  constexpr int kNarrowest = 5;
  const TimeRange visible = session_.viewport().visible();
  const auto left = static_cast<int>(whole().x_of(visible.start_ns));
  const int width = static_cast<int>(whole().x_of(visible.end_ns)) - left;
  return {session_.gutter() + left - std::max(0, kNarrowest - width) / 2, 0,
          std::max(width, kNarrowest), height() - 1};
}

QPixmap Overview::draw_activity(QSize size) const {
  QPixmap picture(size);
  picture.fill(theme().canvas);
  QPainter painter(&picture);
  painter.scale(1, size.height() / static_cast<double>(height() - 1));
  const bool has_devices =
      std::ranges::any_of(activity_, [](const Activity& one) { return one.device_share > 0; });
  const double floor = height() - 1 - (has_devices ? kDeviceBand + 1 : 0);
  const double most =
      std::max(std::ranges::max(activity_, {}, &Activity::host_spans).host_spans, 1e-9);
  const auto edge = [&](std::size_t index) {
    return std::floor(static_cast<double>(index * static_cast<std::size_t>(size.width())) /
                      static_cast<double>(activity_.size()));
  };
  for (std::size_t index = 0; const Activity& one : activity_) {
    const double x = edge(index);
    const double width = std::max(edge(++index) - x, 1.0);
    const double bar = std::sqrt(one.host_spans / most) * (floor - 4);
    painter.fillRect(QRectF(x, floor - bar, width, bar), theme().neutral);
    if (one.device_share > 0) {
      painter.fillRect(QRectF(x, floor + 1, width, kDeviceBand),
                       blend(theme().canvas.rgb(), theme().fill(3), 0.2 + 0.8 * one.device_share));
    }
    if (one.has_stall) painter.fillRect(QRectF(x, 0, width, 3), theme().caution);
    if (one.has_unfinished) painter.fillRect(QRectF(x + width - 2, 0, 2, floor), theme().alarm);
  }
  return picture;
}

void Overview::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) picture_ = {};
}

void Overview::paintEvent(QPaintEvent* /*event*/) {
  if (!session_.document()) return;
  QPainter painter(this);
  const Viewport all = whole();
  const QRect plot(session_.gutter(), 0, static_cast<int>(all.width()), height() - 1);
  const auto box_of = [&](TimeRange range) {
    const auto left = static_cast<int>(all.x_of(range.start_ns));
    return QRect(plot.x() + left, 0, std::max(static_cast<int>(all.x_of(range.end_ns)) - left, 1),
                 plot.height());
  };
  painter.fillRect(plot, theme().canvas);
  painter.fillRect(0, height() - 1, width(), 1, theme().line);
  if (!activity_.empty()) {
    const QRect box = box_of(extent_);
    if (picture_.size() != box.size() * devicePixelRatio())
      picture_ = draw_activity(box.size() * devicePixelRatio());
    painter.drawPixmap(box, picture_);
  }
  if (const std::optional<TimeRange>& range = session_.range())
    painter.fillRect(box_of(*range), translucent(theme().accent, 70));
  for (int drawn = -100; const Mark& mark : session_.document()->marks) {
    const int x = box_of({mark.time_ns, mark.time_ns}).x();
    const bool is_failure = mark.type == Mark::Type::Failure;
    if (x < drawn + (is_failure ? 1 : 4)) continue;
    (is_failure ? paint_failure_sign : paint_loss_sign)(painter, QPointF(drawn = x, 9));
  }
  const TimeRange extent = session_.document()->extent;
  const TimeRange visible = session_.viewport().visible();
  QRect caption(8, 3, plot.x() - 16, fontMetrics().height());
  paint_text(painter, caption,
             shown(format_duration(extent.end_ns - extent.start_ns) +
                   (session_.document()->is_complete ? " in all" : " so far")),
             theme().text, Qt::AlignRight);
  if (session_.viewport().shows_all()) return;
  paint_text(painter, caption.translated(0, caption.height()),
             shown(format_duration(visible.end_ns - visible.start_ns) + " shown"), theme().accent,
             Qt::AlignRight);
  paint_frame(painter, frame() & plot, theme().accent, 2);
}

void Overview::centre_on(int x) {
  const std::int64_t time = whole().time_at(x - session_.gutter());
  session_.change_view([&](Viewport& view) { view.pan(view.x_of(time) - view.width() / 2); });
}

void Overview::mousePressEvent(QMouseEvent* event) {
  pressed_x_ = event->pos().x();
  grip_.reset();
  if (!session_.viewport().shows_all() && frame().adjusted(-3, 0, 3, 0).contains(event->pos()))
    grip_ = pressed_x_ - frame().center().x();
}

void Overview::mouseMoveEvent(QMouseEvent* event) {
  const int x = event->pos().x();
  if (grip_) return centre_on(x - *grip_);
  if (std::abs(x - pressed_x_) < 3) return;
  const TimeRange range{whole().time_at(std::min(x, pressed_x_) - session_.gutter()),
                        whole().time_at(std::max(x, pressed_x_) - session_.gutter())};
  session_.change_view([&](Viewport& view) { view.show(range); });
}

void Overview::mouseReleaseEvent(QMouseEvent* event) {
  if (!grip_ && std::abs(event->pos().x() - pressed_x_) < 3 && pressed_x_ >= session_.gutter())
    centre_on(pressed_x_);
}

}  // namespace prof::viewer
