#include <fmt/format.h>

#include <QComboBox>
#include <QHeaderView>
#include <QHideEvent>
#include <QSplitter>

#include "collector/base/units.hpp"
#include "collector/phrases/breakdowns.hpp"
#include "collector/phrases/phrases.hpp"
#include "viewer/model/reports.hpp"
#include "viewer/model/text.hpp"
#include "viewer/panels/histogram.hpp"
#include "viewer/panels/panels.hpp"
#include "viewer/panels/report_view.hpp"

namespace prof::viewer {
namespace {

constexpr std::size_t kMostRows = 5000;

// Those before Samples are kinds of spans.
enum class Choice : std::uint8_t {
  All,
  Operators,
  Kernels,
  Calls,
  Scopes,
  Samples,
  Classes,
  Costs,
  Precision,
  Kinds,
  Phases,
  Overlap,
  Parts,
  Memory
};

struct Table {
  Report report;
  std::string note;
  bool names_spans = false;  // in its first column
};

template <class Row>
Table first_of(std::vector<Row> rows, std::string_view what, bool names_spans = false) {
  const std::string note =
      count_of(std::ssize(rows), what) +
      (rows.size() > kMostRows ? fmt::format(", of which {} are here.", format_count(kMostRows))
                               : ".");
  rows.resize(std::min(rows.size(), kMostRows));
  return {report_of(rows), note, names_spans};
}

Table breakdown_table(Choice choice, const Trace& trace, const Progress& progress) {
  if (choice == Choice::Kinds) return first_of(summarize_kinds(trace, progress), "kind");
  if (choice == Choice::Memory)
    return first_of(summarize_scope_memory(trace, progress), "row", true);
  if (choice == Choice::Parts) {
    OperatorSummary summary = summarize_operators(trace, {.top = kMostRows, .progress = progress});
    return {report_of(summary.rows),
            count_of(static_cast<std::int64_t>(summary.names), "operator") + '.', true};
  }
  if (choice == Choice::Phases) {
    const std::vector<PhaseRow> rows = summarize_phases(trace, progress);
    return {report_of(rows, trace),
            rows.empty() ? std::string(phrases::kNoPhases) : phrases::how_to_read(rows)};
  }
  const std::vector<OverlapRow> rows = summarize_overlap(trace, progress);
  return {report_of(rows, trace), std::string(rows.empty() ? phrases::kNoCommunication : "")};
}

Table executor_table(Choice choice, const Trace& trace, const Progress& progress) {
  if (choice == Choice::Classes) {
    const std::vector<StepAccount> accounts = account_steps(trace, {.progress = progress});
    if (accounts.empty()) return {{}, std::string(phrases::kNoAccounts)};
    return {
        report_of(accounts),
        fmt::format("{}. {}",
                    accounts.size() == 1 ? phrases::describe_steps(accounts.front())
                                         : count_of(std::ssize(accounts), "process", "processes"),
                    phrases::kHowToReadAccounts)};
  }
  if (choice != Choice::Costs) return first_of(summarize_precisions(trace, progress), "operator");
  std::vector<OperatorCost> costs = run_cost(trace, progress).operators;
  std::ranges::stable_sort(costs, std::greater(), &OperatorCost::total_ns);
  return first_of(std::move(costs), "operator id");
}

class SummaryPanel : public Panel {
 public:
  explicit SummaryPanel(Session& session)
      : Panel(session, "Adding up", Job::kLargeQueue),
        counting_(session.workers(), "Counting durations",
                  [this](const QString& cause) { histogram_->show_bins(cause, {}); }) {
    kinds_->addItems({"All spans", "Operators", "Kernels", "Runtime calls", "Scopes and ranges",
                      "CPU samples", "Executor classes", "Cost by operator id", "Precision",
                      "Kinds", "Step phases", "Communication overlap", "Operators with their parts",
                      "Memory by scope"});
    kinds_->setMaxVisibleItems(kinds_->count());
    add_to_bar(kinds_);
    add_to_bar(table_->make_copy_button());
    auto* halves = new QSplitter;
    halves->addWidget(table_);
    halves->addWidget(histogram_);
    halves->setStretchFactor(0, 1);
    halves->setSizes({1000, 250});
    set_content(halves);

    connect(kinds_, &QComboBox::activated, this, [this] { invalidate(); });
    connect(table_->header(), &QHeaderView::sortIndicatorChanged, this,
            [this](int column) { sort_by(column); });
    table_->row_reached.connect(this, [this](std::size_t row) {
      if (row < summary_.rows.size()) count_durations(summary_.rows[row]);
    });
    table_->row_chosen.connect(this, [this](std::size_t row) {
      if (row >= summary_.rows.size() && !names_spans_) return;
      const Report::Row& chosen = table_->report_model().report().rows[row];
      this->session().find({std::get<std::string>(chosen.values.front()), chosen.kind},
                           Find::Longest);
    });
    histogram_->chosen.connect(this, [this](const DurationBin& bin) {
      this->session().find({counted_.text, counted_.exactly, bin.min_ns, bin.max_ns}, Find::Next);
    });
  }

 private:
  [[nodiscard]] Choice choice() const { return static_cast<Choice>(kinds_->currentIndex()); }

  // Of too many names only the first are fetched, so there is just one order for each column.
  void sort_by(int column) {
    if (column < 0) return;
    sort_ = sort_key_of(table_->report_model().report().columns[static_cast<std::size_t>(column)]);
    if (summary_.names <= summary_.rows.size()) return;
    const QSignalBlocker quiet(table_->header());
    table_->header()->setSortIndicator(
        column, sort_ == SortKey::Name ? Qt::AscendingOrder : Qt::DescendingOrder);
    invalidate();
  }

  void hideEvent(QHideEvent* event) override {
    Panel::hideEvent(event);
    if (counting_.is_running() && !event->spontaneous()) invalidate();
    if (!event->spontaneous()) counting_.drop();
  }

  void forget() override {
    const Document& document = *session().document();
    kinds_->setCurrentIndex(static_cast<int>(
        document.has_samples && !document.has_spans ? Choice::Samples : Choice::All));
  }

  void ask_for_samples() {
    ask(
        [](const Trace& trace, const Progress& progress) {
          return summarize_samples(trace,
                                   {.sort = SortKey::Self, .top = kMostRows, .progress = progress});
        },
        [this](const SampleSummary& summary) {
          summary_ = {};
          names_spans_ = false;
          table_->set_report(report_of(summary), true);
          if (summary.rows.empty())
            return show_message(summary.problem.empty()
                                    ? kNothing
                                    : shown(phrases::explain_no_samples(summary.problem)));
          set_note(shown(
              fmt::format("{}{}, in {}.", summary.functions > kMostRows ? "The busiest of " : "",
                          count_of(static_cast<std::int64_t>(summary.functions), "function"),
                          count_of(summary.samples, "sample"))));
        });
  }

  void ask_for_table() {
    ask(
        [choice = choice()](const Trace& trace, const Progress& progress) {
          return (choice < Choice::Kinds ? executor_table : breakdown_table)(choice, trace,
                                                                             progress);
        },
        [this](Table table) {
          summary_ = {};
          names_spans_ = table.names_spans;
          const bool is_empty = table.report.rows.empty();
          table_->set_report(std::move(table.report), true);
          is_empty ? show_message(shown(table.note)) : set_note(shown(table.note));
        });
  }

  void refresh() override {
    constexpr std::array<std::optional<Kind>, 5> kKinds{std::nullopt, Kind::Operator, Kind::Kernel,
                                                        Kind::Runtime, Kind::Scope};
    counting_.drop();
    histogram_->setVisible(choice() < Choice::Samples);
    if (choice() == Choice::Samples) return ask_for_samples();
    if (choice() > Choice::Samples) return ask_for_table();
    ask(
        [sort = sort_, kind = kKinds.at(static_cast<std::size_t>(kinds_->currentIndex()))](
            const Trace& trace, const Progress& progress) {
          return (kind == Kind::Scope ? summarize_scopes : summarize)(
              trace, {.sort = sort, .top = kMostRows, .kind = kind, .progress = progress});
        },
        [this](Summary summary) { show_summary(std::move(summary)); });
  }

  void show_summary(Summary summary) {
    summary_ = std::move(summary);
    table_->set_report(report_of(summary_), true);
    if (summary_.rows.empty())
      return show_message(kinds_->currentIndex() == 0 ? kNoSpans : kNothing);
    if (!table_->currentIndex().isValid()) choose_a_row();
    const std::string names = count_of(static_cast<std::int64_t>(summary_.names), "name");
    set_note(shown((summary_.names > kMostRows
                        ? fmt::format("The top {} of {}", format_count(kMostRows), names)
                        : names) +
                   ". A click goes to the longest span."));
  }

  // One near the top that has a histogram to show.
  void choose_a_row() {
    constexpr int kTop = 8;
    QModelIndex chosen = table_->model()->index(0, 0);
    for (int place = std::min(kTop, table_->model()->rowCount()) - 1; place >= 0; --place) {
      const QModelIndex index = table_->model()->index(place, 0);
      if (summary_.rows[ReportModel::row_of(index)].calls > 1) chosen = index;
    }
    table_->setCurrentIndex(chosen);
  }

  void count_durations(const SummaryRow& row) {
    const Search wanted{row.name, row.kind};
    const QString title = shown(label_of(row.name, row.kind), 200);
    if (wanted.text != counted_.text || session().range()) histogram_->show_bins(title, {});
    counted_ = wanted;
    counting_.start(
        session().document(),
        [name = row.name, kind = row.kind, range = session().window()](const Trace& trace,
                                                                       const Progress& progress) {
          return summarize_durations(trace.window(range), name, kind, Histogram::kMostBins,
                                     progress);
        },
        [this, title, shortest = row.min_ns, longest = row.max_ns](std::vector<DurationBin> bins) {
          if (!bins.empty())
            std::tie(bins.front().min_ns, bins.back().max_ns) = std::pair(shortest, longest);

          histogram_->show_bins(title, std::move(bins));
        });
  }

  QComboBox* kinds_ = new QComboBox;
  ReportView* table_ = new ReportView(true);
  Histogram* histogram_ = new Histogram;
  Job counting_;
  SortKey sort_ = SortKey::Total;
  Summary summary_;
  bool names_spans_ = false;
  Search counted_;
};

}  // namespace

Panel* make_summary_panel(Session& session) { return new SummaryPanel(session); }

}  // namespace prof::viewer
