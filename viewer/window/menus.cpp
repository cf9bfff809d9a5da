// The window's commands.
#include <QDialog>
#include <QMenuBar>

#include "viewer/model/text.hpp"
#include "viewer/paint/theme.hpp"
#include "viewer/panels/panel.hpp"
#include "viewer/panels/trace_dialog.hpp"
#include "viewer/window/main_window.hpp"
#include "viewer/window/shortcuts.hpp"

namespace prof::viewer {
namespace {

template <class Command>
QAction* add(QMenu* menu, const QString& title, const QList<QKeySequence>& keys,
             const Command& command) {
  QAction* action = menu->addAction(title);
  action->setShortcuts(keys);
  QObject::connect(action, &QAction::triggered, menu, command);
  return action;
}

}  // namespace

void MainWindow::add_file_menu() {
  QMenu* menu = menuBar()->addMenu("&File");
  add(menu, "&Open\u2026", {{"Ctrl+O"}}, [this] { choose_file(); });
  QMenu* recent = menu->addMenu("Open &recent");
  connect(menu, &QMenu::aboutToShow, this, [this, recent] {
    recent->clear();
    for (const QString& file :
         settings_ != nullptr ? settings_->value("recent").toStringList() : QStringList()) {
      add(recent, shown(file.toStdString()).replace('&', "&&"), {},
          [this, file] { session_.open(QFile::encodeName(file).toStdString()); });
    }
    recent->setEnabled(!recent->isEmpty());
  });
  add(menu, "Re&load", {{"Ctrl+R"}}, [this] {
    if (session_.document()) session_.open(session_.document()->path);
  });
  menu->addSeparator();
  add(menu, "&Quit", {{"Ctrl+Q"}}, [this] { close(); });
}

void MainWindow::add_view_menu() {
  QMenu* menu = menuBar()->addMenu("&View");
  add(menu, "Show &everything", {{"Home"}},
      [this] { session_.change_view([](Viewport& view) { view.show_all(); }); });
  add(menu, "&Zoom to the selection", {{"F"}}, [this] { zoom_to_selection(); });
  menu->addSeparator();
  add(menu, "Filter &tracks", {{"Ctrl+T"}}, [this] { filter_->setFocus(Qt::ShortcutFocusReason); });
  const auto fold_all = [this](bool folded) {
    return [=, this] {
      timeline_->change_tracks([=](TrackList& tracks) { tracks.fold_all(folded); });
    };
  };
  add(menu, "&Fold all tracks", {{"Ctrl+-"}}, fold_all(true));
  add(menu, "&Unfold all tracks", {{"Ctrl+="}, {"Ctrl++"}}, fold_all(false));
  menu->addSeparator();
  for (int tab = 0; tab < tabs_->count(); ++tab) {
    add(menu, tabs_->tabText(tab), {{"Ctrl+" + QString::number(tab + 1)}}, [this, tab] {
      show_tab(tab);
      if (QWidget* field = tabs_->currentWidget()->focusProxy()) field->setFocus();
    });
  }
  add(menu, "&Ask again", {{"F5"}},
      [this] { static_cast<Panel*>(tabs_->currentWidget())->invalidate(); });
  menu->addSeparator();
  QAction* dark = add(menu, "&Dark theme", {{"Ctrl+D"}}, [this](bool is_dark) {
    use_theme(is_dark);
    if (settings_ != nullptr) settings_->setValue("theme", is_dark ? "dark" : "light");
  });
  dark->setCheckable(true);
  dark->setChecked(theme().is_dark);
}

void MainWindow::add_go_menu() {
  QMenu* menu = menuBar()->addMenu("&Go");
  add(menu, "&Find", {{"Ctrl+F"}, {"/"}}, [this] {
    search_->setFocus();
    search_->selectAll();
  });
  add(menu, "&Next", {{"F3"}}, [this] { find(Find::Next); });
  add(menu, "P&revious", {{"Shift+F3"}}, [this] { find(Find::Previous); });
  add(menu, "&Longest", {{"Ctrl+L"}}, [this] { find(Find::Longest); });
  menu->addSeparator();
  add(menu, "&Parent or launch", {{"P"}}, [this] { go_to_relative(true); });
  add(menu, "First &child or kernel", {{"C"}}, [this] { go_to_relative(false); });
  add(menu, "&Make the span the range", {{"M"}}, [this] {
    if (const std::optional<SpanDetails>& details = session_.selection().span)
      session_.set_range(TimeRange{details->span.start_ns, details->span.end_ns});
  });
  add(menu, "Cl&ear the selection", {{"Esc"}}, [this] { clear(); });
  add(menuBar()->addMenu("&Help"), "&Shortcuts", {{"F1"}, {"?"}}, [this] { show_shortcuts(); });
}

void MainWindow::choose_file() {
  choose_trace(this, "Open a trace", session_.document(),
               [this](const std::filesystem::path& path) { session_.open(path); });
}

// With no text, it looks for the selected span's name.
void MainWindow::find(Find which) {
  const std::optional<SpanDetails>& selected = session_.selection().span;
  session_.find(search_->text().isEmpty() && selected
                    ? Search{selected->span.name, selected->span.kind}
                    : session_.search(),
                which);
}

void MainWindow::find_longest(const QString& text) {
  search_->setText(text);
  find(Find::Longest);
}

void MainWindow::zoom_to_selection() {
  const std::optional<SpanDetails>& details = session_.selection().span;
  const std::optional<TimeRange> range =
      details ? TimeRange{details->span.start_ns, details->span.end_ns} : session_.range();
  if (range) session_.change_view([&](Viewport& view) { view.show(*range); });
}

void MainWindow::go_to_relative(bool upwards) {
  const std::optional<SpanDetails>& details = session_.selection().span;
  if (!details) return;
  if (upwards) {
    if (!details->ancestors.items.empty()) session_.select(details->span.parent, true);
  } else if (!details->children.items.empty()) {
    session_.select(details->children.items.front().id, true);
  } else if (!details->launches.items.empty() && !details->span.on_device) {
    session_.select(details->launches.items.front().work.id, true);
  }
}

// From a field, the first Esc only leaves it.
void MainWindow::clear() {
  if (search_->hasFocus() || filter_->hasFocus() || !session_.document())
    return timeline_->setFocus();
  search_->clear();
  session_.clear_selection();
  session_.set_range({});
}

void MainWindow::show_shortcuts() {
  auto* dialog = new QDialog(this);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setWindowTitle("Shortcuts");
  auto* page = new SheetView;
  page->show_sheet(shortcuts_sheet());
  auto* layout = new QVBoxLayout(dialog);
  layout->setContentsMargins({});
  layout->addWidget(page);
  dialog->resize(600, 720);
  dialog->show();
}

}  // namespace prof::viewer
