#include "viewer/panels/flame_view.hpp"
#include "viewer/panels/panels.hpp"
#include "viewer/panels/tree_chooser.hpp"

namespace prof::viewer {
namespace {

class FlamePanel : public Panel {
 public:
  explicit FlamePanel(Session& session) : Panel(session, "Walking the tree", Job::kLargeQueue) {
    add_to_bar(chooser_);
    set_content(view_);
    chooser_->changed.connect(this, [this] { invalidate(); });
    view_->chosen.connect(this, [this](const Search& search) {
      if (shown_ == TreeOf::Spans) this->session().find(search, Find::Longest);
    });
  }

 private:
  void refresh() override {
    const TreeChooser::Choice choice = chooser_->choose_for(*session().document());
    ask(
        [=](const Trace& trace, const Progress& progress) {
          return read_tree(trace, choice.what, choice.allocator, false, progress);
        },
        [=, this](CallTree tree) {
          shown_ = choice.what;
          set_note(describe_size(tree) +
                   (shown_ == TreeOf::Spans
                        ? " A click zooms, and a double click goes to the longest span."
                        : " A click zooms."));
          view_->show_tree(std::move(tree), choice.measure, shown_);
          if (view_->flame().levels().empty())
            show_message(session().document()->has_spans || shown_ != TreeOf::Spans ? kNothing
                                                                                    : kNoSpans);
        });
  }

  TreeChooser* chooser_ = new TreeChooser(true);
  FlameView* view_ = new FlameView;
  TreeOf shown_{};
};

}  // namespace

Panel* make_flame_panel(Session& session) { return new FlamePanel(session); }

}  // namespace prof::viewer
