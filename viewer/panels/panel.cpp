#include "viewer/panels/panel.hpp"

#include <QHideEvent>

namespace prof::viewer {

QLabel* plain_label() {
  auto* label = new QLabel;
  label->setTextFormat(Qt::PlainText);
  label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  return label;
}

Panel::Panel(Session& session, const QString& activity, const char* queue)
    : session_(session),
      job_(
          session.workers(), activity,
          [this](const QString& cause) {
            has_failed_ = true;
            show_message(cause.isEmpty() ? "Cancelled. F5 tries again." : cause);
          },
          queue) {
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins({});
  column->setSpacing(0);
  column->addLayout(bar_);
  column->addLayout(pages_, 1);
  bar_->setContentsMargins(8, 4, 8, 4);
  bar_->setSpacing(8);
  bar_->addWidget(note_, 1);
  note_->setForegroundRole(QPalette::PlaceholderText);
  message_->setAlignment(Qt::AlignCenter);
  message_->setWordWrap(true);
  message_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  pages_->addWidget(message_);
  patience_.setSingleShot(true);
  patience_.setInterval(200);
  patience_.callOnTimeout([this, activity] { show_message(activity + "\u2026"); });
  session.opened.connect(this, [this] {
    show_message({});
    forget();
    invalidate();
  });
  session.range_changed.connect(this, [this] { invalidate(); });
  session.updated.connect(this, [this] {
    is_stale_ |= !session_.range();
    if (is_stale_ && !job_.is_running() && !has_failed_) follow_growth();
  });
}

void Panel::add_to_bar(QWidget* control) { bar_->insertWidget(bar_->count() - 1, control); }

void Panel::add_above_bar(QWidget* widget) {
  static_cast<QVBoxLayout*>(layout())->insertWidget(0, widget);
}

void Panel::set_content(QWidget* content) { pages_->addWidget(content); }

void Panel::show_message(const QString& text) {
  patience_.stop();
  message_->setText(text);
  note_->clear();
  pages_->setCurrentIndex(0);
}

void Panel::invalidate() {
  job_.drop();
  has_failed_ = false;
  is_stale_ = !isVisible() || !session_.document();
  if (is_stale_) return show_message({});
  refresh();
}

void Panel::follow_growth() {
  is_growing_ = true;
  invalidate();
  is_growing_ = false;
}

void Panel::showEvent(QShowEvent* /*event*/) {
  if (is_stale_) invalidate();
}

void Panel::hideEvent(QHideEvent* event) {
  if (event->spontaneous() || !job_.is_running()) return;
  job_.drop();
  is_stale_ = true;
  show_message({});
}

}  // namespace prof::viewer
