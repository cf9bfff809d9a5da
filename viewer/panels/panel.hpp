#pragma once

#include <QHBoxLayout>
#include <QLabel>
#include <QStackedLayout>
#include <QTimer>
#include <QWidget>

#include "viewer/model/session.hpp"

namespace prof::viewer {

// A label that never takes its text for markup, and never widens the window.
QLabel* plain_label();

// A tab that shows the selected range, or else the whole trace. It asks only while it is in sight.
class Panel : public QWidget {
 public:
  Panel(Session& session, const QString& activity, const char* queue = nullptr);

  // Asks again.
  void invalidate();

 protected:
  [[nodiscard]] Session& session() const { return session_; }
  // For controls, left of the note.
  void add_to_bar(QWidget* control);
  void add_above_bar(QWidget* widget);
  void set_content(QWidget* content);
  void set_note(const QString& text) { note_->setText(text); }
  // In place of the content, until the next answer.
  void show_message(const QString& text);

  // Another trace has been opened.
  virtual void forget() {}
  // Calls ask() or show_message().
  virtual void refresh() = 0;

  // question(the range of the trace, progress) runs on a worker, and use(its result) afterwards.
  template <class Question, class Use>
  void ask(const Question& question, const Use& use) {
    ask_whole(
        [=, range = session_.window()](const Trace& trace, const Progress& progress) {
          return question(trace.window(range), progress);
        },
        use);
  }

  // The same, with all of the trace.
  template <class Question, class Use>
  void ask_whole(const Question& question, const Use& use) {
    if (!is_growing_) patience_.start();
    job_.start(session_.document(), question, [=, this](auto&& result) {
      patience_.stop();
      pages_->setCurrentIndex(1);
      use(std::forward<decltype(result)>(result));
      if (is_stale_) follow_growth();
    });
  }

  void showEvent(QShowEvent* event) override;
  void hideEvent(QHideEvent* event) override;

 private:
  void follow_growth();

  Session& session_;
  Job job_;
  QTimer patience_;  // the old answer stays this long, which spares a flicker
  QHBoxLayout* bar_ = new QHBoxLayout;
  QStackedLayout* pages_ = new QStackedLayout;
  QLabel* note_ = plain_label();
  QLabel* message_ = plain_label();
  bool is_stale_ = true;
  bool is_growing_ = false;
  bool has_failed_ = false;  // then it waits for the user, even if the trace grows
};

}  // namespace prof::viewer
