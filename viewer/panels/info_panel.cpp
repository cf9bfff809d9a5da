#include "viewer/model/sheets.hpp"
#include "viewer/panels/panels.hpp"
#include "viewer/panels/sheet_view.hpp"

namespace prof::viewer {
namespace {

class InfoPanel : public Panel {
 public:
  explicit InfoPanel(Session& session) : Panel(session, "Counting") {
    set_content(view_);
    view_->followed.connect(this, [&session](const Link& link) { session.follow(link); });
  }

 private:
  void refresh() override {
    ask([document = session().document()](const Trace& trace,
                                          const Progress&) { return info_sheet(*document, trace); },
        [this](Sheet sheet) {
          view_->show_sheet(std::move(sheet), true);
          set_note("What the trace holds, how the run ended, and what was lost.");
        });
  }

  SheetView* view_ = new SheetView;
};

}  // namespace

Panel* make_info_panel(Session& session) { return new InfoPanel(session); }

}  // namespace prof::viewer
