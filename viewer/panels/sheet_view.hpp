#pragma once

#include <QTextBrowser>

#include "viewer/model/sheet.hpp"
#include "viewer/model/signal.hpp"

namespace prof::viewer {

class SheetView : public QTextBrowser {
 public:
  SheetView();

  void show_sheet(Sheet sheet, bool keeps_place = false);

  Signal<const Link&> followed;

 protected:
  void changeEvent(QEvent* event) override;

 private:
  Sheet sheet_;
};

}  // namespace prof::viewer
