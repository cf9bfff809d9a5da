#include "viewer/panels/sheet_view.hpp"

#include <QEvent>
#include <QScrollBar>

#include "viewer/paint/theme.hpp"

namespace prof::viewer {

SheetView::SheetView() {
  setFrameShape(NoFrame);
  setOpenLinks(false);
  setWordWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
  document()->setDocumentMargin(10);
  connect(this, &QTextBrowser::anchorClicked, this,
          [this](const QUrl& address) { followed(sheet_.link_at(address.toString())); });
}

void SheetView::show_sheet(Sheet sheet, bool keeps_place) {
  const int scrolled = verticalScrollBar()->value();
  sheet_ = std::move(sheet);
  setHtml(sheet_.to_html(theme().faint.name()));
  if (keeps_place) verticalScrollBar()->setValue(scrolled);
}

void SheetView::changeEvent(QEvent* event) {
  QTextBrowser::changeEvent(event);
  if (event->type() == QEvent::PaletteChange) show_sheet(sheet_, true);
}

}  // namespace prof::viewer
