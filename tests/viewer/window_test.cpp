// The whole window on an X server, with mouse and key events that come through that server.
#include <gmock/gmock.h>

#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QDropEvent>
#include <QFileDialog>
#include <QHeaderView>
#include <QLabel>
#include <QMessageBox>
#include <QMimeData>
#include <QProcess>

#include <fstream>

#include "tests/viewer/known_trace.hpp"
#include "viewer/arguments.hpp"
#include "viewer/paint/theme.hpp"
#include "viewer/panels/block_map.hpp"
#include "viewer/panels/flame_view.hpp"
#include "viewer/panels/histogram.hpp"
#include "viewer/panels/memory_plot.hpp"
#include "viewer/panels/report_view.hpp"
#include "viewer/timeline/overview.hpp"
#include "viewer/window/main_window.hpp"

namespace prof::test {
namespace {

using namespace viewer;
using testing::HasSubstr;

#define AWAIT(condition) \
  ASSERT_TRUE(wait_until([&] { return static_cast<bool>(condition); })) << #condition

class Window : public testing::Test {
 protected:
  void SetUp() override {
    use_theme(false);
    // Tests click faster than people do.
    QApplication::setDoubleClickInterval(1);
    session.failed.connect(&window, [this](const QString& cause) { window.show_error(cause); });
    window.setGeometry(0, 0, 1600, 1000);
    window.show();
    session.open(known.path());
    AWAIT(window.is_settled());
    window.activateWindow();
    AWAIT(window.isActiveWindow());
    window.show_tab(0);
    session.clear_selection();
    AWAIT(window.is_settled());
  }

  // Events are handled meanwhile, and afterwards until the window is at rest.
  void xdotool(const QString& words, bool settles = true) {
    QProcess process;
    process.start("xdotool", QProcess::splitCommand(words));
    AWAIT(process.state() == QProcess::NotRunning);
    ASSERT_TRUE(process.error() == QProcess::UnknownError && process.exitCode() == 0)
        << qPrintable(words);
    QGuiApplication::sync();
    AWAIT(!settles || window.is_settled());
  }
  static QString to(const QWidget& widget, QPointF point) {
    const QPoint global = widget.mapToGlobal(point).toPoint();
    return QString(" mousemove %1 %2 ").arg(global.x()).arg(global.y());
  }
  QString to(const SpanRecord& span) { return to(timeline, box_of(span).center()); }
  QString to(std::int64_t time, int y = 250) {
    return to(timeline, {timeline.x_of(time), static_cast<double>(y)});
  }
  [[nodiscard]] QRectF box_of(const SpanRecord& span) const {
    return timeline.box_of(span).value_or(QRectF());
  }

  // The first that is in sight and passes.
  template <class Widget>
  Widget* find(const std::function<bool(const Widget&)>& passes = {}) {
    for (QWidget* child : window.findChildren<QWidget*>()) {
      auto* wanted = dynamic_cast<Widget*>(child);
      if (wanted != nullptr && wanted->isVisible() && (!passes || passes(*wanted))) return wanted;
    }
    return nullptr;
  }
  QPushButton* button(const QString& title) {
    return find<QPushButton>([&](const QPushButton& one) { return one.text() == title; });
  }
  bool says(const QString& text) {
    return find<QLabel>([&](const QLabel& one) { return one.text().contains(text); }) != nullptr ||
           find<SheetView>(
               [&](const SheetView& one) { return one.toPlainText().contains(text); }) != nullptr;
  }
  [[nodiscard]] SpanId selected() const {
    return session.selection().span.value_or(SpanDetails{}).span.id;
  }
  static QColor colour_at(QWidget& widget, QPointF point) {
    return widget.grab().toImage().pixelColor(point.toPoint());
  }

  const KnownTrace known;
  QSettings settings{QString::fromStdString(known.folder / "viewer.ini"), QSettings::IniFormat};
  Session session;
  MainWindow window{session, &settings};
  Timeline& timeline = window.timeline();
  const Viewport& view = session.viewport();
};

TEST_F(Window, TheWheelAndTheKeysZoomAtThePointerAndPan) {
  const double x = timeline.x_of(300 * kMs);
  const double whole = view.ns_per_pixel();
  xdotool(to(300 * kMs) + "click --repeat 5 --delay 5 4");
  AWAIT(view.ns_per_pixel() < whole / 5);
  EXPECT_NEAR(timeline.x_of(300 * kMs), x, 8);

  const std::int64_t time = timeline.time_at(std::round(x));
  xdotool("keydown w", false);
  AWAIT(view.ns_per_pixel() < whole / 40);
  xdotool("keyup w");
  EXPECT_NEAR(timeline.x_of(time), x, 2);
  xdotool("key d");
  AWAIT(timeline.x_of(time) < x - 50);
  const double before = timeline.x_of(time);
  xdotool("mousedown 3 mousemove_relative 200 0 mouseup 3");
  AWAIT(std::abs(timeline.x_of(time) - before - 200) < 1);
  xdotool("key Home");
  AWAIT(view.shows_all());

  xdotool(to(200 * kMs) + "keydown ctrl mousedown 1" + to(400 * kMs) + "mouseup 1 keyup ctrl");
  AWAIT(view.visible().start_ns > 190 * kMs && view.visible().end_ns < 410 * kMs);
  EXPECT_FALSE(session.range());
  const Overview& overview = *find<Overview>();
  xdotool(to(overview, {timeline.width() - 100.0, 10}) + "click 1");
  AWAIT(view.visible().start_ns > 750 * kMs);
}

// An X server with no hardware has no touchpad, so these events are made here.
TEST_F(Window, ATouchpadPinchesToZoomAndScrollsToPan) {
  const QPointingDevice* device = QPointingDevice::primaryPointingDevice();
  const QPointF at(700, 200);
  QNativeGestureEvent pinch(Qt::ZoomNativeGesture, device, 2, at, at, at, 3, {});
  QApplication::sendEvent(&timeline, &pinch);
  const double scale = view.ns_per_pixel();
  EXPECT_NEAR(scale * view.width(), 255 * kMs, kMs);
  const std::int64_t time = timeline.time_at(700);
  QWheelEvent swipe(at, at, {-30, 12}, {-60, 24}, {}, {}, Qt::ScrollUpdate, false);
  QApplication::sendEvent(&timeline, &swipe);
  EXPECT_EQ(view.ns_per_pixel(), scale);
  EXPECT_NEAR(timeline.x_of(time), 670, 0.1);
}

TEST_F(Window, AClickSelectsAndAnArrowJoinsAKernelToItsLaunch) {
  const SpanRecord kernel = known.span("gemm", 2);
  const SpanRecord launch = known.span("launch", 2);
  const QPoint middle = ((box_of(kernel).bottomLeft() + box_of(launch).topLeft()) / 2).toPoint();
  const auto between = [&] {
    return timeline.grab(QRect(middle - QPoint(2, 2), QSize(5, 5))).toImage();
  };
  const QImage plain = between();
  xdotool(to(kernel) + "click 1" + to(900 * kMs));
  AWAIT(selected() == kernel.id);
  EXPECT_TRUE(says("[4,2,1]"));
  EXPECT_NE(between(), plain);
  xdotool("key p");
  AWAIT(selected() == launch.id);
  EXPECT_NE(between(), plain);
  xdotool("key c");
  AWAIT(selected() == kernel.id);

  SheetView& details = *find<SheetView>();
  ASSERT_TRUE(details.find("forward"));
  xdotool(to(*details.viewport(), details.cursorRect().center() - QPoint(12, 0)) + "click 1");
  AWAIT(selected() == known.span("forward", 2).id);
  xdotool(to(900 * kMs) + "key Escape");
  AWAIT(selected() == SpanId{});
  EXPECT_EQ(between(), plain);
}

TEST_F(Window, AClickOnTheDoctorsEvidenceSelectsItsSpan) {
  xdotool(to(900 * kMs) + "key ctrl+7");
  SheetView* sheet = find<SheetView>(
      [](const SheetView& one) { return one.toPlainText().contains("Critical path"); });
  ASSERT_NE(sheet, nullptr);
  ASSERT_TRUE(sheet->find("Critical path") && sheet->find("matmul"))
      << qPrintable(sheet->toPlainText());
  xdotool(to(*sheet->viewport(), sheet->cursorRect().center() - QPoint(12, 0)) + "click 1");
  AWAIT(selected() == known.span("matmul", 7).id);
}

TEST_F(Window, ADraggedRangeIsWhatThePanelsShow) {
  xdotool(to(605 * kMs) + "mousedown 1" + to(700 * kMs) + to(895 * kMs) + "mouseup 1");
  AWAIT(session.range());
  const ReportView& table = *find<ReportView>();
  xdotool(to(*table.header(), {20, 8}) + "click 1");
  xdotool(to(*button("Copy as CSV"), {10, 10}) + "click 1");
  AWAIT(QApplication::clipboard()->text().contains("\nmatmul,3,"));

  const QModelIndex row =
      table.model()->match(table.model()->index(0, 0), Qt::DisplayRole, "matmul").value(0);
  xdotool(to(*table.viewport(), table.visualRect(row).center()) + "click 1");
  AWAIT(selected() == known.span("matmul", 7).id);
  const Histogram& histogram = *find<Histogram>();
  ASSERT_EQ(histogram.bins().front().calls, 2);
  xdotool(to(histogram, histogram.column_of(0).center()) + "click 1");
  AWAIT(selected() == known.span("matmul", 8).id);

  xdotool("key ctrl+3");
  AWAIT(find<FlameView>() && window.is_settled());
  const FlameView& flame = *find<FlameView>();
  const Flame::Box& matmul = flame.flame().levels().at(1).at(0);
  EXPECT_EQ(matmul.weight, 75 * kMs);
  xdotool(to(*flame.viewport(), flame.rect_of(matmul, 1).center()) + "click 1");
  AWAIT(flame.rect_of(matmul, 1).width() > flame.width() - 40);

  xdotool("key ctrl+2");
  AWAIT(says("paths"));
  xdotool(to(*find<QComboBox>([](const QComboBox& one) { return one.currentText() == "Top-down"; }),
             {10, 10}) +
          "click 5");
  AWAIT(says("callers") &&
        find<ReportView>()->report_model().to_csv().contains("\n1,forward,3,,45000000"));
}

TEST_F(Window, TheDiffColoursWhatChangedAndAClickGoesToATypicalSpan) {
  TestTrace old;
  tree::TraceBuilder& builder = old.builder();
  tree::TrackBuilder& thread = old.add_track(TrackKind::Thread);
  tree::TrackBuilder& steps = old.add_track(TrackKind::Step);
  for (std::uint64_t token = 1; token < 18; token += 3) {
    const std::int64_t start = static_cast<std::int64_t>(token / 3) * 100 * kMs;
    steps.begin(builder.intern("step", Kind::Step), start, token);
    steps.end_innermost(start + 100 * kMs);
    thread.begin(builder.intern("forward"), start, token + 1);
    thread.begin(builder.intern("matmul", Kind::Operator), start, token + 2);
    thread.end_innermost(start + 5 * kMs);
    thread.end_innermost(start + 50 * kMs);
  }
  old.close(600 * kMs);
  window.show_tab(
      static_cast<int>(std::ranges::find(kTabNames, std::string_view("diff")) - kTabNames.begin()));
  AWAIT(says("Choose an older trace"));
  button("Compare with\u2026")->click();
  auto* dialog = window.findChild<QFileDialog*>();
  Q_EMIT dialog->fileSelected(QString::fromStdString(old.path()));
  dialog->close();
  AWAIT(says("5 old and 9 new steps") && window.is_settled());
  EXPECT_THAT(find<ReportView>()->report_model().to_csv().toStdString(),
              HasSubstr("\nmatmul,5000000,20000000,3\n"));

  FlameView& flame = *find<FlameView>();
  const Flame::Box& matmul = flame.flame().levels().at(1).at(0);
  const QRectF box = flame.rect_of(matmul, 1);
  const QPointF end(box.right() - 4, box.center().y());
  EXPECT_EQ(colour_at(*flame.viewport(), end), QColor(Theme::kFills[1]));
  EXPECT_NE(colour_at(*flame.viewport(), end - QPointF(0, box.height())), QColor(Theme::kFills[1]));
  xdotool(to(*flame.viewport(), box.center()) + "click 1");
  AWAIT(selected() == known.span("matmul", 1).id);
}

TEST_F(Window, TheSummaryHasEachBreakdown) {
  QComboBox& views = *find<QComboBox>();
  for (const auto& [title, row] : {std::pair("Kinds", "\noperator,10,215000000,"),
                                   {"Step phases", ",forward,500000000,50000000,0.5,200000000"},
                                   {"Operators with their parts", "\n1,void ops::gemm"},
                                   {"Memory by scope", "\nmatmul,pool,host,10,1000,0"}}) {
    views.setCurrentText(title);
    Q_EMIT views.activated(views.currentIndex());
    AWAIT(window.is_settled());
    EXPECT_THAT(find<ReportView>()->report_model().to_csv().toStdString(), HasSubstr(row));
  }
}

TEST_F(Window, SearchGoesToTheNextThePreviousAndTheLongest) {
  xdotool("key ctrl+f type MatMul");
  xdotool("key Return");
  AWAIT(selected() == known.span("matmul", 0).id);
  xdotool("key shift+Return");
  AWAIT(selected() == known.span("matmul", 9).id);
  xdotool("key ctrl+l");
  AWAIT(selected() == known.span("matmul", 7).id);
  EXPECT_TRUE(view.shows_all()) << "typing does not move the timeline";
  EXPECT_TRUE(says("10 matches"));
  QApplication::setDoubleClickInterval(5000);
  xdotool(to(known.span("gemm", 1)) + "click --repeat 2 --delay 20 1");
  AWAIT(view.visible().end_ns - view.visible().start_ns < 21 * kMs);
}

TEST_F(Window, TracksFoldPinAndFilter) {
  const SpanRecord forward = known.span("forward", 0);
  const SpanRecord launch = known.span("launch", 0);
  const double y = box_of(forward).center().y();
  xdotool(to(timeline, {60, y}) + "click 1");
  AWAIT(box_of(launch).top() == box_of(forward).top());
  xdotool(to(timeline, {session.gutter() - 14.0, y}) + "click 1");
  AWAIT(box_of(forward).top() < box_of(known.span("gemm", 0)).top());
  xdotool("key ctrl+t type loader");
  AWAIT(!timeline.box_of(known.span("gemm", 0)));
  EXPECT_TRUE(timeline.box_of(forward));
  xdotool("key ctrl+f type gemm");
  xdotool("key Return");
  AWAIT(timeline.box_of(known.span("gemm", 0)));
}

TEST_F(Window, WhatWentWrongIsMarkedWhereItHappened) {
  xdotool(to(0));
  const auto has = [&](const QColor& colour, QPointF centre) {
    const QImage patch =
        timeline.grab(QRect(centre.toPoint() - QPoint(6, 6), QSize(13, 13))).toImage();
    const std::span pixels(reinterpret_cast<const QRgb*>(patch.constBits()), 13 * 13);
    return std::ranges::count(pixels, colour.rgb()) > 0;
  };
  EXPECT_TRUE(has(theme().caution, {timeline.x_of(400 * kMs), 10}));
  EXPECT_FALSE(has(theme().caution, {timeline.x_of(450 * kMs), 10}));
  EXPECT_TRUE(has(theme().alarm, {timeline.x_of(995 * kMs), 10}));
  EXPECT_TRUE(has(theme().caution, box_of(known.span(std::string(tree::kStallName), 0)).topLeft()));
  const QRectF forever = box_of(known.span("forever", 0));
  EXPECT_TRUE(has(theme().alarm, {forever.right() + 5, forever.center().y()}));
}

TEST_F(Window, MemorySharesTheCursorAndLightsUpTheBlame) {
  xdotool(to(995 * kMs, 10) + "click 1");
  AWAIT(says("Out of memory for 800 B: fragmentation") && window.is_settled());
  const BlockMap& map = *find<BlockMap>();
  const QPointF kept = map.rect_of(*map.picture().block_at(0x1000 + 500)).topLeft() + QPointF(2, 3);
  EXPECT_EQ(colour_at(*map.viewport(), kept), theme().alarm);
  xdotool(to(*map.viewport(), kept) + "click 1");
  AWAIT(says("A block of 10 B") && says("never"));

  xdotool(to(known.span("matmul", 1)) + "click 1");
  AWAIT(map.picture().blocks.allocated_bytes == 100);
  EXPECT_FALSE(says("Out of memory"));
  xdotool(to(*map.viewport(), map.rect_of(*map.picture().block_at(0x1000)).center()) + "click 1");
  AWAIT(says("171 ms") && says("matmul"));

  MemoryPlot& plot = *find<MemoryPlot>();
  EXPECT_EQ(colour_at(plot, {timeline.x_of(240 * kMs), plot.height() - 4.0}), owner_colour(0, 2));
  EXPECT_EQ(colour_at(plot, {timeline.x_of(290 * kMs), plot.height() - 4.0}), reserved_colour());
  xdotool(to(plot, {timeline.x_of(540 * kMs), 60}) + "click 1");
  AWAIT(map.picture().blocks.allocated_bytes == 110);
}

TEST_F(Window, AQueryRunsFailsAndIsCancelled) {
  const auto run = [&](const QString& sql, bool ends = true) {
    xdotool("key ctrl+5 ctrl+a type --delay 1 \"" + sql + '"');
    xdotool("key ctrl+Return", ends);
  };
  run("select span from kernel limit 1 offset 4");
  AWAIT(says("1 row"));
  xdotool(to(*find<ReportView>()->viewport(), {10, 8}) + "click 1");
  AWAIT(selected() == known.span("gemm", 4).id);
  run("select * from nowhere");
  AWAIT(says("no such table"));
  run("with recursive n as (select 1 union all select 1 from n) select count(*) from n", false);
  AWAIT(button("Cancel"));
  xdotool(to(*button("Cancel"), {10, 8}) + "click 1");
  AWAIT(says("Cancelled"));
  xdotool("key F5", false);
  AWAIT(session.workers().oldest());
  xdotool("key ctrl+1");  // It settles only if the hidden panel gives up.
}

TEST_F(Window, FilesOpenByDialogAndByDropAndABadOneGetsItsCause) {
  const std::filesystem::path other = known.folder / "other.json";
  std::ofstream(other) << R"([{"ph":"X","name":"a","pid":1,"tid":1,"ts":0,"dur":5}])";
  xdotool("key ctrl+o");
  AWAIT(QApplication::activeModalWidget());
  QApplication::activeModalWidget()->activateWindow();
  AWAIT(QApplication::activeModalWidget()->isActiveWindow());
  xdotool(QString::fromStdString("type --delay 1 \"" + other.string() + '"'));
  xdotool("key Return");
  AWAIT(window.windowTitle() == "other.json - prof");
  EXPECT_EQ(settings.value("recent").toStringList().size(), 2);

  std::ofstream(known.folder / "<i>.json") << "";
  QMimeData data;
  data.setUrls({QUrl::fromLocalFile(QString::fromStdString(known.folder / "<i>.json"))});
  QDragEnterEvent enter({700, 300}, Qt::CopyAction, &data, Qt::LeftButton, {});
  QDropEvent drop({700, 300}, Qt::CopyAction, &data, Qt::LeftButton, {});
  QApplication::sendEvent(&window, &enter);
  QApplication::sendEvent(&window, &drop);
  AWAIT(find<QMessageBox>());
  EXPECT_THAT(find<QMessageBox>()->text().toStdString(), HasSubstr("<i>.json is empty"));
  EXPECT_EQ(find<QMessageBox>()->textFormat(), Qt::PlainText);
  EXPECT_EQ(window.windowTitle(), "other.json - prof");
}

TEST_F(Window, PanelsFollowARecordingAndKeepTheirPlace) {
  RandomTrace random(1);
  random.add_events(2000);
  random.builder().commit(random.now());
  session.open(random.path());
  xdotool("key ctrl+3");
  AWAIT(find<FlameView>() && session.document()->path == random.path() && window.is_settled());
  const FlameView& flame = *find<FlameView>();
  const double before = flame.flame().width();
  xdotool(to(*flame.viewport(), flame.rect_of(flame.flame().levels().at(0).at(0), 0).center()) +
          "click 1");
  random.add_events(20'000);
  random.builder().commit(random.now());
  AWAIT(flame.flame().width() > before);
  EXPECT_TRUE(std::ranges::any_of(flame.flame().levels().at(0), [&](const Flame::Box& box) {
    return flame.rect_of(box, 0).width() > flame.width() - 40;
  }));
}

TEST_F(Window, AProgramWithOnlyStacksShowsThemOnTheTimelineAndAsFlames) {
  TestTrace test;
  tree::TraceBuilder& builder = test.builder();
  builder.set_property(store::kSamplePeriodProperty, std::to_string(10 * kMs));
  const auto frame = [&](store::FrameId caller, const char* function) {
    return builder.sites().frame(
        {.parent = caller, .function = store::label_of(builder.intern(function))});
  };
  for (std::int64_t sample = 1; sample <= 100; ++sample) {
    builder.add_sample(ProcessId{1}, 7, "main",
                       {.time = sample * 10 * kMs,
                        .stack = frame(frame({}, "main"), sample <= 70 ? "parse" : "write")});
  }
  test.close(1000 * kMs);
  session.open(test.path());
  AWAIT(says("3 functions, in 100 samples") && window.is_settled());
  EXPECT_THAT(find<ReportView>()->report_model().to_csv().toStdString(),
              HasSubstr("\nparse,70,0.7,70,"));
  const QRectF row = box_of({.track = TrackId{1}, .start_ns = 800 * kMs, .end_ns = 810 * kMs});
  xdotool(to(timeline, row.center()) + "click 1 key ctrl+3");
  AWAIT(says("A CPU sample") && says("write") && find<FlameView>() && window.is_settled());
  EXPECT_EQ(find<FlameView>()->flame().levels().at(1).at(0).weight, 700 * kMs);

  session.open(known.path());
  AWAIT(session.document()->path == known.path());
  xdotool("key ctrl+3");
  AWAIT(find<FlameView>() && window.is_settled());
  xdotool(to(*find<QComboBox>(), {10, 10}) + "click --repeat 3 --delay 5 5");
  AWAIT(find<FlameView>() && find<FlameView>()->flame().width() == 110);
}

TEST_F(Window, WithNoTraceEveryControlIsHarmless) {
  Session empty;
  MainWindow blank(empty, nullptr);
  blank.show();
  for (int tab = 0; tab < 6; ++tab) {
    blank.show_tab(tab);
    for (QPushButton* one : blank.findChildren<QPushButton*>()) {
      if (one->isVisible()) one->click();
    }
    for (QAction* action : blank.findChildren<QAction*>()) {
      if (!action->shortcut().isEmpty() &&
          !action->text().contains(QRegularExpression("Open|Quit|Shortcuts")))
        action->trigger();
    }
  }
  xdotool(to(blank.timeline(), {600, 200}) +
          "click 1 click 4 mousedown 1 mousemove_relative 90 0 mouseup 1 " +
          to(blank.timeline(), {600, -20}) + "click 1");
  EXPECT_FALSE(empty.range() || empty.cursor() || empty.workers().oldest());
}

TEST_F(Window, RemembersItsLayoutAndItsTheme) {
  const double edge = session.gutter() - 1;
  xdotool(to(timeline, {edge, 300}) + "mousedown 1" + to(timeline, {300, 300}) +
          "mouseup 1 key ctrl+6 ctrl+d");
  AWAIT(theme().is_dark && says("Holds"));
  EXPECT_EQ(colour_at(timeline, {100, timeline.height() - 2.0}), theme().canvas);
  xdotool("key F1");
  AWAIT(says("Zoom the block map"));
  window.close();
  EXPECT_EQ(settings.value("theme"), "dark");
  Session next;
  const MainWindow again(next, &settings);
  EXPECT_EQ(next.gutter(), 300);
  EXPECT_EQ(again.findChild<QTabWidget*>()->currentIndex(), 5);
}

}  // namespace
}  // namespace prof::test

int main(int argc, char** argv) try {
  testing::InitGoogleMock(&argc, argv);
  const prof::test::TempFolder home;
  for (const char* variable : {"XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"})
    qputenv(variable, (home / "").c_str());
  const QApplication application(argc, argv);
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
