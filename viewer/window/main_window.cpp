// How the window is put together, and what it remembers.
#include "viewer/window/main_window.hpp"

#include <QApplication>
#include <QDragEnterEvent>
#include <QFile>
#include <QMessageBox>
#include <QMimeData>

#include "collector/base/units.hpp"
#include "viewer/model/text.hpp"
#include "viewer/panels/panels.hpp"
#include "viewer/timeline/overview.hpp"
#include "viewer/window/shortcuts.hpp"
#include "viewer/window/status_bar.hpp"

namespace prof::viewer {
namespace {

constexpr int kMemoryTab = 3;
constexpr int kMostRecentFiles = 10;

QString dropped_file(const QMimeData& data) {
  return data.urls().size() == 1 ? data.urls().front().toLocalFile() : QString();
}

}  // namespace

MainWindow::MainWindow(Session& session, QSettings* settings,
                       const std::optional<std::filesystem::path>& baseline)
    : session_(session),
      settings_(settings),
      timeline_(new Timeline(session)),
      matches_(plain_label()),
      counting_(session.workers(), "Counting matches", [](const QString&) {}) {
  setWindowTitle("prof");
  setAcceptDrops(true);
  arrange(baseline);
  add_file_menu();
  add_view_menu();
  add_go_menu();
  restore_layout();
  timeline_->setFocus();

  session.opened.connect(this, [this] { take_document(); });
  session.range_changed.connect(this, [this] { show_range(); });
  session.memory_wanted.connect(this, [this](AllocatorId) { show_tab(kMemoryTab); });
  session.selection_changed.connect(this, [this] {
    const Sheet& sheet = session_.selection().sheet;
    details_->show_sheet(sheet.parts.empty() ? first_steps_sheet() : sheet);
  });
  session.revealed.connect(this, [this](const SpanRecord& span) {
    if (timeline_->box_of(span) || filter_->text().isEmpty()) return;
    filter_->clear();
    session_.revealed(span);
  });
  details_->followed.connect(this, [this](const Link& link) { session_.follow(link); });
  details_->show_sheet(first_steps_sheet());
  show_range();
}

void MainWindow::arrange(const std::optional<std::filesystem::path>& baseline) {
  auto* upper = new QWidget;
  auto* column = new QVBoxLayout(upper);
  column->setContentsMargins({});
  column->setSpacing(0);
  column->addWidget(make_tool_bar());
  column->addWidget(new Overview(session_));
  column->addWidget(timeline_, 1);

  tabs_->setDocumentMode(true);
  tabs_->addTab(make_summary_panel(session_), "Summary");
  tabs_->addTab(make_tree_panel(session_), "Tree");
  tabs_->addTab(make_flame_panel(session_), "Flame");
  tabs_->addTab(make_memory_panel(session_), "Memory");
  tabs_->addTab(make_sql_panel(session_), "SQL");
  tabs_->addTab(make_info_panel(session_), "Info");
  tabs_->addTab(make_doctor_panel(session_), "Doctor");
  tabs_->addTab(make_diff_panel(session_, baseline), "Diff");
  range_->setFlat(true);
  range_->setFocusPolicy(Qt::NoFocus);
  tabs_->setCornerWidget(range_);
  connect(range_, &QPushButton::clicked, this, [this] { session_.set_range({}); });
  connect(tabs_, &QTabWidget::currentChanged, this, [this] { share_height(); });
  connect(rows_, &QSplitter::splitterMoved, this, [this] { is_split_by_hand_ = true; });

  rows_->addWidget(upper);
  rows_->addWidget(tabs_);
  share_height();
  columns_->addWidget(rows_);
  columns_->addWidget(details_);
  columns_->setStretchFactor(0, 1);
  columns_->setSizes({1270, 330});
  setCentralWidget(columns_);
  setStatusBar(new StatusBar(session_));
}

QWidget* MainWindow::make_tool_bar() {
  auto* bar = new QWidget;
  auto* row = new QHBoxLayout(bar);
  row->setContentsMargins(6, 4, 6, 4);
  filter_->setPlaceholderText("Filter tracks");
  search_->setPlaceholderText("Find spans by name");
  search_->setMinimumWidth(140);
  search_->setMaximumWidth(420);
  for (QLineEdit* field : {filter_, search_}) {
    field->setClearButtonEnabled(true);
    row->addWidget(field, 1);
  }
  const auto fit_filter = [this] { filter_->setFixedWidth(session_.gutter() - 12); };
  fit_filter();
  session_.view_changed.connect(this, fit_filter);
  for (const auto& [title, which] :
       {std::pair("Previous", Find::Previous), {"Next", Find::Next}, {"Longest", Find::Longest}}) {
    auto* button = new QPushButton(title);
    button->setFocusPolicy(Qt::NoFocus);
    connect(button, &QPushButton::clicked, this, [this, chosen = which] { find(chosen); });
    row->addWidget(button);
  }
  matches_->setForegroundRole(QPalette::PlaceholderText);
  row->addWidget(matches_, 1);
  connect(filter_, &QLineEdit::textChanged, this, [this](const QString& text) {
    timeline_->change_tracks([&](TrackList& tracks) { tracks.set_filter(text); });
  });
  connect(filter_, &QLineEdit::returnPressed, this, [this] { timeline_->setFocus(); });
  connect(search_, &QLineEdit::textChanged, this, [this](const QString& text) {
    session_.set_search(text.toStdString());
    count_matches();
  });
  connect(search_, &QLineEdit::returnPressed, this, [this] {
    find(QApplication::keyboardModifiers().testFlag(Qt::ShiftModifier) ? Find::Previous
                                                                       : Find::Next);
  });
  return bar;
}

// Until the user says otherwise, the memory panel gets more room for its two pictures, and any
// panel gets some of what the tracks leave empty.
void MainWindow::share_height() {
  constexpr int kWhole = 10'000;
  if (is_split_by_hand_) return;
  const int usual = tabs_->currentIndex() == kMemoryTab ? 4600 : 6500;
  const int needed =
      session_.document() && session_.document()->is_complete
          ? std::min(timeline_->tracks().height(false) + 12 * fontMetrics().height(), height()) *
                kWhole / height()
          : usual;
  const int upper = std::clamp(needed, usual * 2 / 3, usual);
  rows_->setSizes({upper, kWhole - upper});
}

void MainWindow::restore_layout() {
  resize(1600, 1000);
  if (settings_ == nullptr || !settings_->contains("geometry")) return;
  restoreGeometry(settings_->value("geometry").toByteArray());
  is_split_by_hand_ = settings_->value("split_by_hand").toBool();
  tabs_->setCurrentIndex(settings_->value("tab").toInt());
  if (is_split_by_hand_) rows_->restoreState(settings_->value("rows").toByteArray());
  columns_->restoreState(settings_->value("columns").toByteArray());
  session_.set_gutter(settings_->value("gutter", session_.gutter()).toInt());
}

void MainWindow::closeEvent(QCloseEvent* /*event*/) {
  if (settings_ == nullptr) return;
  settings_->setValue("geometry", saveGeometry());
  settings_->setValue("split_by_hand", is_split_by_hand_);
  settings_->setValue("tab", tabs_->currentIndex());
  settings_->setValue("rows", rows_->saveState());
  settings_->setValue("columns", columns_->saveState());
  settings_->setValue("gutter", session_.gutter());
}

void MainWindow::take_document() {
  const std::filesystem::path& path = session_.document()->path;
  // Qt takes one [*] in a title for a placeholder.
  setWindowTitle(shown(path.filename().string()).replace("[*]", "[*][*]") + " - prof");
  filter_->clear();
  count_matches();
  if (session_.document()->is_about_memory) show_tab(kMemoryTab);
  share_height();
  show_range();
  if (settings_ == nullptr) return;
  const QString file =
      QFile::decodeName(std::filesystem::absolute(path).lexically_normal().c_str());
  QStringList recent = settings_->value("recent").toStringList();
  recent.removeAll(file);
  recent.prepend(file);
  settings_->setValue("recent", recent.mid(0, kMostRecentFiles));
}

void MainWindow::show_range() {
  const std::optional<TimeRange>& range = session_.range();
  range_->setText(range ? shown(describe_range(*range)) + "  \u00d7" : "Whole trace");
  range_->setToolTip(range ? "Clear the range" : "Drag over the timeline to see a range here");
  range_->setEnabled(range.has_value());
}

void MainWindow::count_matches() {
  counting_.drop();
  matches_->clear();
  if (search_->text().isEmpty() || !session_.document()) return;
  counting_.start(
      session_.document(),
      [search = session_.search()](const Trace& trace, const Progress& progress) {
        return summarize_matches(trace, search, progress);
      },
      [this](std::int64_t count) {
        matches_->setText(shown(count_of(count, "match", "matches") + " in the trace"));
      });
}

void MainWindow::show_tab(int index) { tabs_->setCurrentIndex(index); }

bool MainWindow::is_settled() const {
  return !session_.workers().oldest() && timeline_->is_sharp();
}

void MainWindow::show_error(const QString& cause) {
  timeline_->update();
  // One damaged file can fail several questions at once.
  if (findChild<QMessageBox*>() != nullptr) return;
  auto* box = new QMessageBox(QMessageBox::Warning, "prof", {}, QMessageBox::Close, this);
  box->setAttribute(Qt::WA_DeleteOnClose);
  box->setTextFormat(Qt::PlainText);
  box->setText(cause);
  box->open();
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  if (!dropped_file(*event->mimeData()).isEmpty()) event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
  session_.open(QFile::encodeName(dropped_file(*event->mimeData())).toStdString());
}

}  // namespace prof::viewer
