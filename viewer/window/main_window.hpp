#pragma once

#include <QLabel>
#include <QLineEdit>
#include <QMainWindow>
#include <QPushButton>
#include <QSettings>
#include <QSplitter>
#include <QTabWidget>

#include "viewer/model/session.hpp"
#include "viewer/panels/sheet_view.hpp"
#include "viewer/timeline/timeline.hpp"

namespace prof::viewer {

class MainWindow : public QMainWindow {
 public:
  // With no `settings` it remembers nothing. The diff panel compares with `baseline`.
  MainWindow(Session& session, QSettings* settings,
             const std::optional<std::filesystem::path>& baseline = {});

  // An index into kTabNames.
  void show_tab(int index);
  void find_longest(const QString& text);
  [[nodiscard]] Timeline& timeline() const { return *timeline_; }
  // Nothing is being worked out, and the timeline has all that it draws.
  [[nodiscard]] bool is_settled() const;

  void show_error(const QString& cause);

 protected:
  void closeEvent(QCloseEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

 private:
  void arrange(const std::optional<std::filesystem::path>& baseline);
  QWidget* make_tool_bar();
  void add_file_menu();
  void add_view_menu();
  void add_go_menu();
  void share_height();
  void restore_layout();

  void take_document();
  void show_range();
  void count_matches();
  void choose_file();
  void find(Find which);
  void zoom_to_selection();
  void go_to_relative(bool upwards);
  void clear();
  void show_shortcuts();

  Session& session_;
  QSettings* settings_;
  Timeline* timeline_;
  QLabel* matches_;
  Job counting_;
  QTabWidget* tabs_ = new QTabWidget;
  SheetView* details_ = new SheetView;
  QSplitter* rows_ = new QSplitter(Qt::Vertical);
  QSplitter* columns_ = new QSplitter(Qt::Horizontal);
  QLineEdit* filter_ = new QLineEdit;
  QLineEdit* search_ = new QLineEdit;
  QPushButton* range_ = new QPushButton;
  bool is_split_by_hand_ = false;
};

}  // namespace prof::viewer
