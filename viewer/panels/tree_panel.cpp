#include <QComboBox>

#include "viewer/model/reports.hpp"
#include "viewer/panels/panels.hpp"
#include "viewer/panels/report_view.hpp"
#include "viewer/panels/tree_chooser.hpp"

namespace prof::viewer {
namespace {

class TreePanel : public Panel {
 public:
  explicit TreePanel(Session& session) : Panel(session, "Walking the tree", Job::kLargeQueue) {
    direction_->addItems({"Top-down", "Bottom-up"});
    add_to_bar(chooser_);
    add_to_bar(direction_);
    add_to_bar(view_->make_copy_button());
    set_content(view_);
    const auto start_afresh = [this] {
      is_new_ = true;
      invalidate();
    };
    connect(direction_, &QComboBox::activated, this, start_afresh);
    chooser_->changed.connect(this, start_afresh);
    view_->row_chosen.connect(this, [this](std::size_t row) {
      if (shown_ == TreeOf::Spans)
        this->session().find(search_for(tree_, row, is_bottom_up_), Find::Longest);
    });
  }

 private:
  void forget() override { is_new_ = true; }

  void refresh() override {
    const bool bottom_up = direction_->currentIndex() == 1;
    const TreeChooser::Choice choice = chooser_->choose_for(*session().document());
    ask(
        [=](const Trace& trace, const Progress& progress) {
          return read_tree(trace, choice.what, choice.allocator, bottom_up, progress);
        },
        [=, this](CallTree tree) {
          tree_ = std::move(tree);
          is_bottom_up_ = bottom_up;
          shown_ = choice.what;
          view_->set_report(report_of(tree_, shown_, bottom_up), !is_new_);
          if (tree_.nodes.empty())
            return show_message(shown_ == TreeOf::Spans ? kNoSpans : kNothing);
          if (std::exchange(is_new_, false) && !bottom_up) open_the_heavy_paths();
          set_note(describe_size(tree_) + (bottom_up ? " Under each name are its callers." : ""));
        });
  }

  void open_the_heavy_paths() {
    const double heaviest = tree_.nodes.front().share;
    for (std::size_t row = 0; row < tree_.nodes.size(); ++row) {
      if (tree_.nodes[row].share >= heaviest / 4 && tree_.nodes[row].depth < 24)
        view_->expand(view_->report_model().index_of(row));
    }
  }

  TreeChooser* chooser_ = new TreeChooser(false);
  TreeOf shown_{};
  QComboBox* direction_ = new QComboBox;
  ReportView* view_ = new ReportView(true);
  CallTree tree_;
  bool is_bottom_up_ = false;
  bool is_new_ = true;
};

}  // namespace

Panel* make_tree_panel(Session& session) { return new TreePanel(session); }

}  // namespace prof::viewer
