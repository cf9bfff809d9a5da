#include <fmt/format.h>

#include <QComboBox>
#include <QHeaderView>
#include <QHideEvent>
#include <QSplitter>

#include "collector/base/units.hpp"
#include "collector/phrases/phrases.hpp"
#include "viewer/model/reports.hpp"
#include "viewer/model/text.hpp"
#include "viewer/panels/histogram.hpp"
#include "viewer/panels/panels.hpp"
#include "viewer/panels/report_view.hpp"

namespace prof::viewer {
namespace {

constexpr std::size_t kMostRows = 5000;
// Those before them are kinds of spans.
constexpr int kSamplesChoice = 4;
constexpr int kClassesChoice = 5;
constexpr int kCostsChoice = 6;

struct Table {
  Report report;
  std::string note;
};

Table executor_table(int choice, const Trace& trace, const Progress& progress) {
  if (choice == kClassesChoice) {
    const std::vector<StepAccount> accounts = account_steps(trace, {.progress = progress});
    if (accounts.empty()) return {{}, std::string(phrases::kNoAccounts)};
    return {
        report_of(accounts),
        fmt::format("{}. {}",
                    accounts.size() == 1 ? phrases::describe_steps(accounts.front())
                                         : count_of(std::ssize(accounts), "process", "processes"),
                    phrases::kHowToReadAccounts)};
  }
  const auto first_of = [](auto rows, std::string_view what) {
    const std::string note =
        count_of(std::ssize(rows), what) +
        (rows.size() > kMostRows ? fmt::format(", of which {} are here.", format_count(kMostRows))
                                 : ".");
    rows.resize(std::min(rows.size(), kMostRows));
    return Table{report_of(rows), note};
  };
  if (choice != kCostsChoice) return first_of(summarize_precisions(trace, progress), "operator");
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
    kinds_->addItems({"All spans", "Operators", "Kernels", "Runtime calls", "CPU samples",
                      "Executor classes", "Cost by operator id", "Precision"});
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
      if (row >= summary_.rows.size()) return;
      this->session().find({summary_.rows[row].name, summary_.rows[row].kind}, Find::Longest);
    });
    histogram_->chosen.connect(this, [this](const DurationBin& bin) {
      this->session().find({counted_.text, counted_.exactly, bin.min_ns, bin.max_ns}, Find::Next);
    });
  }

 private:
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
    kinds_->setCurrentIndex(document.has_samples && !document.has_spans ? kSamplesChoice : 0);
  }

  void ask_for_samples() {
    ask(
        [](const Trace& trace, const Progress& progress) {
          return summarize_samples(trace,
                                   {.sort = SortKey::Self, .top = kMostRows, .progress = progress});
        },
        [this](const SampleSummary& summary) {
          summary_ = {};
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

  void ask_about_executor() {
    ask(
        [choice = kinds_->currentIndex()](const Trace& trace, const Progress& progress) {
          return executor_table(choice, trace, progress);
        },
        [this](Table table) {
          summary_ = {};
          const bool is_empty = table.report.rows.empty();
          table_->set_report(std::move(table.report), true);
          is_empty ? show_message(shown(table.note)) : set_note(shown(table.note));
        });
  }

  void refresh() override {
    constexpr std::array<std::optional<Kind>, 4> kKinds{std::nullopt, Kind::Operator, Kind::Kernel,
                                                        Kind::Runtime};
    counting_.drop();
    histogram_->setVisible(kinds_->currentIndex() < kSamplesChoice);
    if (kinds_->currentIndex() == kSamplesChoice) return ask_for_samples();
    if (kinds_->currentIndex() > kSamplesChoice) return ask_about_executor();
    ask(
        [sort = sort_, kind = kKinds.at(static_cast<std::size_t>(kinds_->currentIndex()))](
            const Trace& trace, const Progress& progress) {
          return summarize(trace,
                           {.sort = sort, .top = kMostRows, .kind = kind, .progress = progress});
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
  Search counted_;
};

}  // namespace

Panel* make_summary_panel(Session& session) { return new SummaryPanel(session); }

}  // namespace prof::viewer
