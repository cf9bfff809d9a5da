// prof-view, which `prof view` becomes.
#include <fmt/format.h>
#include <prof/file_exists.hpp>

#include <QApplication>
#include <QBuffer>
#include <QRegularExpression>

#include <clocale>
#include <cstdlib>

#include "collector/base/output_file.hpp"
#include "collector/base/text.hpp"
#include "collector/base/units.hpp"
#include "viewer/arguments.hpp"
#include "viewer/paint/theme.hpp"
#include "viewer/window/main_window.hpp"

namespace prof::viewer {
namespace {

constexpr int kBadInput = 2;

void print_message(std::string_view text) { fmt::print(stderr, "prof: {}\n", printable(text)); }

Arguments read_arguments(const std::vector<std::string>& words) {
  Arguments arguments;
  for (const std::string& word : words) {
    const auto key = std::ranges::find_if(
        kArgumentKeys, [&](const auto& one) { return word.starts_with(one.first); });
    if (key != kArgumentKeys.end()) {
      arguments.*key->second = word.substr(word.find('=') + 1);
    } else if (word == kForceWord) {
      arguments.force = true;
    } else {
      throw Error("prof-view is started by prof view; see prof view --help");
    }
  }
  return arguments;
}

QSize parse_window_size(const std::string& text) {
  const auto match =
      QRegularExpression(R"(^(\d{3,4})[xX](\d{3,4})$)").match(QString::fromStdString(text));
  const QSize size(match.captured(1).toInt(), match.captured(2).toInt());
  if (size.width() < 800 || size.height() < 500)
    throw Error(fmt::format("--size cannot be '{}'; it takes from 800x500 to 9999x9999", text));
  return size;
}

// Qt would abort where it cannot reach the display. Its warnings are of use only to say why.
void handle_qt_message(QtMsgType type, const QMessageLogContext& /*context*/, const QString& text) {
  static std::string first_warning;
  const bool is_starting = QGuiApplication::platformName().isEmpty();
  if (type == QtWarningMsg && is_starting && first_warning.empty())
    first_warning = text.toStdString();
  if (type == QtFatalMsg && is_starting) {
    print_message(fmt::format("cannot open a window: {}. --screenshot OUT.png needs no display",
                              first_warning.empty() ? text.toStdString() : first_warning));
    std::_Exit(kBadInput);
  }
  if (type == QtCriticalMsg || type == QtFatalMsg) print_message(text.toStdString());
}

void choose_platform(bool is_screenshot) {
  if (is_screenshot) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
  } else if (std::ranges::all_of(std::array{"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"},
                                 qEnvironmentVariableIsEmpty)) {
    throw Error("there is no display; --screenshot OUT.png saves a picture without one");
  }
}

// What the command line asks for, which is checked before a window opens.
class Start {
 public:
  explicit Start(Arguments arguments) : arguments_(std::move(arguments)) {
    if (arguments_.range) range_ = parse_range(*arguments_.range);
    if (arguments_.at) at_ = parse_time(*arguments_.at);
    if (arguments_.size) size_ = parse_window_size(*arguments_.size);
    if (arguments_.baseline && !arguments_.tab) arguments_.tab = "diff";
    if (!arguments_.screenshot) return;
    if (!QString::fromStdString(*arguments_.screenshot).endsWith(".png", Qt::CaseInsensitive))
      throw Error(
          fmt::format("--screenshot cannot be '{}'; it ends in .png", *arguments_.screenshot));
    // The panel would only show the cause, and the picture would pass for a result.
    if (arguments_.baseline) Trace::open(*arguments_.baseline);
    picture_.emplace(*arguments_.screenshot, arguments_.force);
  }

  int run() {
    choose_platform(picture_.has_value());
    qInstallMessageHandler(handle_qt_message);
    int count = 1;
    std::array<char, 5> name{"prof"};
    std::array<char*, 2> words{name.data()};
    const QApplication application(count, words.data());
    std::setlocale(LC_NUMERIC, "C");
    QSettings remembered("prof", "viewer");
    QSettings* settings = picture_ ? nullptr : &remembered;
    use_theme(is_dark(settings));

    Session session;
    MainWindow window(session, settings, arguments_.baseline);
    if (size_) window.resize(*size_);
    show_tab(window);
    session.failed.connect(&window, [&](const QString& cause) {
      failure_ = cause.toStdString();
      if (!picture_) window.show_error(cause);
    });
    session.opened.connect(&window, [&, is_first = arguments_.file.has_value()]() mutable {
      if (std::exchange(is_first, false) && session.document()->path == *arguments_.file)
        look(session, window);
    });
    if (arguments_.file) session.open(*arguments_.file);
    window.show();
    if (!picture_) return QApplication::exec();
    save_picture(session, window, *picture_);
    return 0;
  }

 private:
  [[nodiscard]] bool is_dark(const QSettings* settings) const {
    if (arguments_.theme || settings == nullptr) return arguments_.theme == "dark";
    const bool on_dark_desktop = QApplication::palette().window().color().lightness() < 128;
    return settings->value("theme", on_dark_desktop ? "dark" : "light").toString() == "dark";
  }

  void show_tab(MainWindow& window) const {
    if (arguments_.tab)
      window.show_tab(
          static_cast<int>(std::ranges::find(kTabNames, *arguments_.tab) - kTabNames.begin()));
  }

  void look(Session& session, MainWindow& window) const {
    const Document& document = *session.document();
    if (range_) {
      session.set_range(range_);
      session.change_view([this](Viewport& view) { view.show(*range_); });
      if (!session.range()) {
        session.change_view([](Viewport& view) { view.show_all(); });
        return session.failed(QString::fromStdString(fmt::format(
            "the range is outside the trace, which runs from {} to {}",
            format_duration(document.extent.start_ns), format_duration(document.extent.end_ns))));
      }
    }
    if (at_) session.follow(TimeLink{*at_});
    show_tab(window);
    if (arguments_.find) window.find_longest(QString::fromStdString(*arguments_.find));
  }

  void save_picture(Session& session, MainWindow& window, OutputFile& file) const {
    session.stop_following();
    session.noticed.connect(&window,
                            [](const QString& text) { print_message(text.toStdString()); });
    // Drawing asks for more, so it is done when a frame has left nothing to wait for.
    QPixmap picture;
    for (int calm = 0; calm < 3 && !failure_; calm = window.is_settled() ? calm + 1 : 0) {
      QApplication::processEvents(session.workers().oldest() ? QEventLoop::WaitForMoreEvents
                                                             : QEventLoop::AllEvents);
      if (!session.workers().oldest()) picture = window.grab();
    }
    if (failure_) throw Error(*failure_);
    QBuffer bytes;
    picture.save(&bytes, "PNG");
    file.write({bytes.data().data(), static_cast<std::size_t>(bytes.size())});
    file.publish();
    for (const std::string& caveat : session.document()->caveats) print_message(caveat);
    print_message("wrote " + file.path().string());
  }

  Arguments arguments_;
  std::optional<TimeRange> range_;
  std::optional<std::int64_t> at_;
  std::optional<QSize> size_;
  std::optional<OutputFile> picture_;
  std::optional<std::string> failure_;
};

}  // namespace
}  // namespace prof::viewer

int main(int argc, char** argv) try {
  return prof::viewer::Start(prof::viewer::read_arguments({argv + 1, argv + argc})).run();
} catch (const std::exception& error) {
  prof::viewer::print_message(prof::FileExists::explain(error, "--force"));
  return prof::viewer::kBadInput;
}
