#include <QComboBox>

#include "viewer/model/reports.hpp"
#include "viewer/panels/panels.hpp"
#include "viewer/panels/report_view.hpp"

namespace prof::viewer {
namespace {

class TreePanel : public Panel {
 public:
  explicit TreePanel(Session& session) : Panel(session, "Walking the tree", Job::kLargeQueue) {
    direction_->addItems({"Top-down", "Bottom-up"});
    add_to_bar(direction_);
    add_to_bar(view_->make_copy_button());
    set_content(view_);
    connect(direction_, &QComboBox::activated, this, [this] {
      is_new_ = true;
      invalidate();
    });
    view_->row_chosen.connect(this, [this](std::size_t row) {
      this->session().find(search_for(tree_, row, is_bottom_up_), Find::Longest);
    });
  }

 private:
  void forget() override { is_new_ = true; }

  void refresh() override {
    const bool bottom_up = direction_->currentIndex() == 1;
    ask(
        [=](const Trace& trace, const Progress& progress) {
          return call_tree(trace, {.max_depth = kMostLevels,
                                   .top = kMostNodes,
                                   .bottom_up = bottom_up,
                                   .progress = progress});
        },
        [=, this](CallTree tree) {
          tree_ = std::move(tree);
          is_bottom_up_ = bottom_up;
          view_->set_report(report_of(tree_, bottom_up), !is_new_);
          if (tree_.nodes.empty()) return show_message(kNoSpans);
          if (std::exchange(is_new_, false) && !bottom_up) open_the_heavy_paths();
          set_note(describe_size(tree_) + (bottom_up ? " Under each name are its callers." : ""));
        });
  }

  void open_the_heavy_paths() {
    const std::int64_t heaviest = tree_.nodes.front().total_ns;
    for (std::size_t row = 0; row < tree_.nodes.size(); ++row) {
      if (tree_.nodes[row].total_ns >= heaviest / 4 && tree_.nodes[row].depth < 24)
        view_->expand(view_->report_model().index_of(row));
    }
  }

  QComboBox* direction_ = new QComboBox;
  ReportView* view_ = new ReportView(true);
  CallTree tree_;
  bool is_bottom_up_ = false;
  bool is_new_ = true;
};

}  // namespace

Panel* make_tree_panel(Session& session) { return new TreePanel(session); }

}  // namespace prof::viewer
