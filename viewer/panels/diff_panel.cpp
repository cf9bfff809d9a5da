// The open trace against an older one: a differential flame graph, and the names that changed.
#include <fmt/format.h>
#include <prof/diff.hpp>

#include <QComboBox>
#include <QFile>
#include <QSplitter>

#include "collector/base/units.hpp"
#include "collector/phrases/changes.hpp"
#include "viewer/model/text.hpp"
#include "viewer/paint/theme.hpp"
#include "viewer/panels/flame_view.hpp"
#include "viewer/panels/panels.hpp"
#include "viewer/panels/report_view.hpp"
#include "viewer/panels/trace_dialog.hpp"

namespace prof::viewer {
namespace {

using namespace phrases;

// Each path is as wide as in the run that has more of it, so that what is gone shows too.
CallTree tree_of(const Comparison& comparison) {
  CallTree tree;
  for (const Change& change : comparison.tree) {
    tree.nodes.push_back({.parent = change.parent,
                          .name = change.name,
                          .kind = change.kind,
                          .device_ns = std::max(change.before.value, change.after.value)});
  }
  return tree;
}

Report report_of(const Comparison& comparison) {
  using Format = Report::Format;
  const bool is_time = comparison.quantity != Quantity::PeakMemory;
  const Format amount = is_time ? Format::Duration : Format::Size;
  Report report{{{"Name", Format::Text, "name"},
                 {"Old", amount, is_time ? "old_ns" : "old_bytes"},
                 {"New", amount, is_time ? "new_ns" : "new_bytes"},
                 {"Change", Format::Growth, "growth"}}};
  for (const Change& change : comparison.names) {
    report.rows.push_back({.values = {change.name, change.before.value, change.after.value,
                                      change.growth().value_or(HUGE_VAL)},
                           .kind = change.kind});
  }
  return report;
}

class DiffFlame : public FlameView {
 public:
  void show_comparison(Comparison comparison) {
    comparison_ = std::move(comparison);
    show_tree(tree_of(comparison_), Measure::DeviceTime, TreeOf::Spans);
  }
  [[nodiscard]] const Comparison& comparison() const { return comparison_; }

 private:
  // The change is also in the label, so nothing depends on colour alone.
  [[nodiscard]] Look look_of(std::size_t node) const override {
    const Change& change = comparison_.tree[node];
    const std::string name = label_of(change.name, change.kind);
    if (change.trend == Trend::Same) return {blend(theme().neutral.rgb(), 0xffffffff, 0.4), name};
    const double size = std::min(2 * std::abs(change.growth().value_or(1)), 1.0);
    const QRgb hue = Theme::kFills[change.trend == Trend::Worse ? 1 : 0];
    return {blend(hue, 0xffffffff, 0.5 * (1 - size)), growth_text(change) + ' ' + name};
  }

  [[nodiscard]] std::string describe_all() const override {
    return title_of(comparison_) + ": " + change_text(comparison_.quantity, comparison_.whole);
  }

  [[nodiscard]] std::string describe(const Flame::Box& box) const override {
    const Change& change = comparison_.tree[box.node];
    return fmt::format("{}: {}, with noise of {}", trend_text(comparison_.quantity, change.trend),
                       change_text(comparison_.quantity, change),
                       amount_text(comparison_.quantity, change.noise));
  }

  Comparison comparison_;
};

class DiffPanel : public Panel {
 public:
  DiffPanel(Session& session, std::optional<std::filesystem::path> baseline)
      : Panel(session, "Comparing", Job::kLargeQueue),
        baseline_(std::move(baseline)),
        finding_(session.workers(), "Searching", [&session](const QString& cause) {
          if (!cause.isEmpty()) session.failed(cause);
        }) {
    auto* choose = new QPushButton("Compare with\u2026");
    add_to_bar(choose);
    add_to_bar(quantities_);
    add_to_bar(table_->make_copy_button());
    quantities_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    auto* halves = new QSplitter;
    halves->addWidget(flame_);
    halves->addWidget(table_);
    halves->setStretchFactor(0, 1);
    halves->setSizes({820, 440});
    set_content(halves);

    connect(choose, &QPushButton::clicked, this, [this] {
      choose_trace(this, "Open the older trace", this->session().document(),
                   [this](const std::filesystem::path& path) {
                     baseline_ = path;
                     invalidate();
                   });
    });
    connect(quantities_, &QComboBox::activated, this, [this] { show_comparison(); });
    flame_->pressed.connect(this, [this](std::size_t node, const Search& search) {
      show_evidence(flame_->comparison().tree[node], search);
    });
    flame_->chosen.connect(this, [this](const Search&) { show_blocks(); });
    table_->row_chosen.connect(this, [this](std::size_t row) {
      const Change& change = flame_->comparison().names[row];
      show_evidence(change, {change.name, change.kind});
      show_blocks();
    });
  }

 private:
  void refresh() override {
    finding_.drop();
    diff_ = {};
    if (!baseline_) return show_message("Choose an older trace to compare this one with.");
    ask(
        [path = *baseline_](const Trace& trace, const Progress& progress) {
          return diff_traces(Trace::open(path, progress), trace, {.progress = progress});
        },
        [this, name = baseline_->filename().string()](Diff diff) {
          diff_ = std::move(diff);
          const QString chosen = quantities_->currentText();
          quantities_->clear();
          for (const Comparison& one : diff_.comparisons)
            quantities_->addItem(shown(title_of(one), 60));
          quantities_->setCurrentIndex(std::max(quantities_->findText(chosen), 0));
          set_note(shown(fmt::format("Against {}. {} A click goes to the evidence.", name,
                                     describe_basis(diff_))));
          if (!diff_.warnings.empty()) session().noticed(shown(diff_.warnings.front()));
          show_comparison();
        });
  }

  void show_comparison() {
    const auto index = static_cast<std::size_t>(quantities_->currentIndex());
    if (index >= diff_.comparisons.size()) return;
    flame_->show_comparison(diff_.comparisons[index]);
    table_->set_report(report_of(flame_->comparison()), false);
  }

  void show_blocks() {
    if (const AllocatorId allocator = flame_->comparison().allocator; allocator != AllocatorId{})
      session().memory_wanted(allocator);
  }

  // The longest such span in a step that is typical of the figure, or for memory the peak.
  void show_evidence(const Change& change, const Search& search) {
    const Comparison& comparison = flame_->comparison();
    if (comparison.quantity == Quantity::PeakMemory)
      return session().go_to({comparison.peak_ns, comparison.allocator, comparison.peak_sequence});
    if (change.after.value == 0) return session().noticed("That is only in the old run");
    finding_.start(
        session().document(),
        [search, step = change.evidence](const Trace& trace, const Progress& progress) {
          // Device work can begin after the end of the step that launched it.
          const std::optional<SpanRecord> found =
              find_longest(trace.window(step), search, progress);
          return found ? found : find_next(trace, search, {step.start_ns}, progress);
        },
        [this, step = change.evidence](const std::optional<SpanRecord>& found) {
          session().change_view([&](Viewport& view) { view.show(step); });
          if (found) session().select(found->id, true);
        });
  }

  std::optional<std::filesystem::path> baseline_;
  Job finding_;
  Diff diff_;
  QComboBox* quantities_ = new QComboBox;
  DiffFlame* flame_ = new DiffFlame;
  ReportView* table_ = new ReportView(true);
};

}  // namespace

Panel* make_diff_panel(Session& session, std::optional<std::filesystem::path> baseline) {
  return new DiffPanel(session, std::move(baseline));
}

}  // namespace prof::viewer
