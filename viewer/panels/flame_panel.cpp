#include <QComboBox>

#include "viewer/model/reports.hpp"
#include "viewer/panels/flame_view.hpp"
#include "viewer/panels/panels.hpp"

namespace prof::viewer {
namespace {

class FlamePanel : public Panel {
 public:
  explicit FlamePanel(Session& session) : Panel(session, "Walking the tree", Job::kLargeQueue) {
    measures_->addItems({"Host time", "Device time", "Bytes allocated"});
    add_to_bar(measures_);
    set_content(view_);
    connect(measures_, &QComboBox::activated, this, [this] { invalidate(); });
    view_->chosen.connect(
        this, [this](const Search& search) { this->session().find(search, Find::Longest); });
  }

 private:
  void refresh() override {
    ask(
        [](const Trace& trace, const Progress& progress) {
          return call_tree(trace,
                           {.max_depth = kMostLevels, .top = kMostNodes, .progress = progress});
        },
        [this](CallTree tree) {
          if (tree.nodes.empty()) return show_message(kNoSpans);
          set_note(describe_size(tree) +
                   " A click zooms, and a double click goes to the longest span.");
          view_->show_tree(std::move(tree), static_cast<Measure>(measures_->currentIndex()));
          if (view_->flame().levels().empty()) show_message("No span here has any.");
        });
  }

  QComboBox* measures_ = new QComboBox;
  FlameView* view_ = new FlameView;
};

}  // namespace

Panel* make_flame_panel(Session& session) { return new FlamePanel(session); }

}  // namespace prof::viewer
