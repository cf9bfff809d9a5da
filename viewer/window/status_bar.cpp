#include "viewer/window/status_bar.hpp"

#include "viewer/model/text.hpp"
#include "viewer/panels/panel.hpp"

namespace prof::viewer {
namespace {

constexpr std::chrono::milliseconds kQuickWork(250);
constexpr int kNoticeMs = 5000;

}  // namespace

StatusBar::StatusBar(Session& session) : session_(session), caveats_(plain_label()) {
  setSizeGripEnabled(false);
  addWidget(caveats_, 1);
  caveats_->setIndent(6);
  bar_->setFixedSize(160, 10);
  bar_->setTextVisible(false);
  cancel_->setFixedHeight(fontMetrics().height() + 4);
  setFixedHeight(fontMetrics().height() + 10);
  addPermanentWidget(activity_);
  addPermanentWidget(bar_);
  addPermanentWidget(cancel_);
  show_progress();
  connect(cancel_, &QPushButton::clicked, this, [this] { session_.workers().cancel_all(); });
  timer_.setInterval(100);
  timer_.callOnTimeout([this] { show_progress(); });
  session.workers().submitted.connect(this, [this] {
    if (!timer_.isActive()) timer_.start();
  });
  session.noticed.connect(this, [this](const QString& text) { showMessage(text, kNoticeMs); });
  session.opened.connect(this, [this] { show_caveats(); });
  session.updated.connect(this, [this] { show_caveats(); });
}

void StatusBar::show_caveats() {
  QStringList notes;
  for (const std::string& caveat : session_.document()->caveats) notes << shown(caveat);
  caveats_->setToolTip(notes.empty() ? "" : as_html(notes.join('\n')));
  if (notes.size() > 1) {
    caveats_->setText(QString::number(notes.size()) + " notes, all under Info: " + notes.front());
  } else {
    caveats_->setText(notes.empty() ? "" : "Note: " + notes.front());
  }
}

void StatusBar::show_progress() {
  const Workers::TaskPtr task = session_.workers().oldest();
  if (!task) timer_.stop();
  const bool is_long = task && Workers::Clock::now() - task->since > kQuickWork;
  for (QWidget* part : std::array<QWidget*, 3>{activity_, bar_, cancel_}) part->setVisible(is_long);
  if (!is_long) return;
  activity_->setText(task->title + "\u2026");
  const auto total = static_cast<double>(task->total);
  bar_->setMaximum(total > 0 ? 1000 : 0);
  if (total > 0)
    bar_->setValue(static_cast<int>(1000 * std::min(static_cast<double>(task->done) / total, 1.0)));
}

}  // namespace prof::viewer
