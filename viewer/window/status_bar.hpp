#pragma once

#include <QLabel>
#include <QProgressBar>
#include <QPushButton>
#include <QStatusBar>
#include <QTimer>

#include "viewer/model/session.hpp"

namespace prof::viewer {

// What a reader has to know about the trace, and the progress of long work, with Cancel.
class StatusBar : public QStatusBar {
 public:
  explicit StatusBar(Session& session);

 private:
  void show_caveats();
  void show_progress();

  Session& session_;
  QLabel* caveats_;
  QLabel* activity_ = new QLabel;
  QProgressBar* bar_ = new QProgressBar;
  QPushButton* cancel_ = new QPushButton("Cancel");
  QTimer timer_;
};

}  // namespace prof::viewer
