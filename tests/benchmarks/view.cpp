// bench-view FILE TAB [first]: pans and zooms at 1920x1080, and prints the figures as JSON.
#include <QApplication>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <thread>

#include "collector/base/json_report.hpp"
#include "viewer/paint/theme.hpp"
#include "viewer/window/main_window.hpp"

namespace {

using namespace prof::viewer;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::microseconds kFrame(16'667);
// As with a key held down.
constexpr double kZoomPerFrame = 1.065;
constexpr double kPixelsPerFrame = 26;

double ms_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

prof::Json spread_of(std::vector<double> times) {
  std::ranges::sort(times);
  return {{"median", times[times.size() / 2]},
          {"p99", times[times.size() * 99 / 100]},
          {"worst", times.back()}};
}

class Script {
 public:
  Script(Session& session, MainWindow& window) : session_(session), timeline_(window.timeline()) {}

  // From the whole run to nanoseconds and back, with a pan and a scroll at every fourth doubling.
  void dive(double x) {
    for (int step = 0; session_.viewport().ns_per_pixel() > 0.05; ++step) {
      frame([=](Viewport& view) { view.zoom(kZoomPerFrame, x); });
      if (step % 44 != 43) continue;
      for (int across = 0; across < 30; ++across)
        frame([](Viewport& view) { view.pan(kPixelsPerFrame); });
      for (int down = 0; down < 15; ++down) {
        timeline_.scroll_bar().setValue(timeline_.scroll_bar().value() +
                                        static_cast<int>(kPixelsPerFrame));
        frame([](Viewport&) {});
      }
    }
    while (!session_.viewport().shows_all())
      frame([=](Viewport& view) { view.zoom(1 / kZoomPerFrame, x); });
  }

  // To a place and a scale at random, so that little is at hand.
  double jump(std::mt19937_64& random) {
    const auto length = static_cast<double>(session_.document()->extent.end_ns);
    const auto share = [&] { return std::uniform_real_distribution<double>()(random); };
    const double width = 1000 * std::pow(length / 1000, share());
    const double start = (length - width) * share();
    const Clock::time_point began = Clock::now();
    timeline_.scroll_bar().setValue(static_cast<int>(share() * timeline_.scroll_bar().maximum()));
    session_.change_view([=](Viewport& view) {
      view.show({static_cast<std::int64_t>(start), static_cast<std::int64_t>(start + width)});
    });
    QApplication::processEvents();
    while (!timeline_.is_sharp()) QApplication::processEvents(QEventLoop::WaitForMoreEvents);
    return ms_since(began);
  }

  std::vector<double> frames_ms;
  double sharp_frames = 0;

 private:
  template <class Change>
  void frame(Change change) {
    const Clock::time_point began = Clock::now();
    session_.change_view(change);
    QApplication::processEvents();
    frames_ms.push_back(ms_since(began));
    sharp_frames += timeline_.is_sharp() ? 1 : 0;
    std::this_thread::sleep_until(began + kFrame);
  }

  Session& session_;
  Timeline& timeline_;
};

}  // namespace

int main(int argc, char** argv) try {
  const QApplication application(argc, argv);
  if (argc < 3) return 2;
  use_theme(false);
  Session session;
  MainWindow window(session, nullptr);
  session.failed.connect(&window, [](const QString& cause) { qFatal("%s", qPrintable(cause)); });
  window.resize(1920, 1080);
  window.show_tab(std::stoi(argv[2]));
  session.open(argv[1]);
  window.show();
  const auto when = [](auto is_done) {
    while (!is_done()) QApplication::processEvents(QEventLoop::WaitForMoreEvents);
    QApplication::processEvents();
    return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
  };
  prof::Json figures{{"first_frame_at", when([&] {
                        return window.timeline().is_sharp() && session.workers().is_only_refining();
                      })},
                     {"settled_at", when([&] { return window.is_settled(); })}};
  if (argc == 3) {
    Script script(session, window);
    for (const double x : {300.0, 700.0}) script.dive(x);
    std::mt19937_64 random(static_cast<std::uint64_t>(session.document()->extent.end_ns));
    std::vector<double> jumps_ms(200);
    for (double& jump : jumps_ms) jump = script.jump(random);
    figures.update(
        {{"frame_ms", spread_of(script.frames_ms)},
         {"sharp_share", script.sharp_frames / static_cast<double>(script.frames_ms.size())},
         {"jump_ms", spread_of(jumps_ms)}});
  }
  std::cout << prof::dump(figures) << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
