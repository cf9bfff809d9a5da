#include <QFontDatabase>
#include <QPlainTextEdit>
#include <QShortcut>

#include "collector/base/units.hpp"
#include "viewer/model/reports.hpp"
#include "viewer/model/text.hpp"
#include "viewer/panels/panels.hpp"
#include "viewer/panels/report_view.hpp"

namespace prof::viewer {
namespace {

constexpr std::size_t kMostQueryRows = 100'000;
constexpr const char* kExample =
    "-- Tables: span, kernel, transfer, instant, counter, allocation, segment, sample, frame, "
    "track, process\n"
    "select id, name, kind, start_ns, duration_ns, args from span limit 100";

class SqlPanel : public Panel {
 public:
  explicit SqlPanel(Session& session) : Panel(session, "Running the query") {
    QFont fixed = QFontDatabase::systemFont(QFontDatabase::FixedFont);
    fixed.setPointSizeF(font().pointSizeF());
    editor_->setFont(fixed);
    editor_->setFrameShape(QFrame::NoFrame);
    editor_->setTabChangesFocus(true);
    editor_->setFixedHeight(4 * editor_->fontMetrics().lineSpacing() + 10);
    add_above_bar(editor_);
    auto* button = new QPushButton("Run (Ctrl+Enter)");
    add_to_bar(button);
    add_to_bar(table_->make_copy_button());
    set_content(table_);
    setFocusProxy(editor_);

    const auto run = [this] {
      sql_ = editor_->toPlainText().toStdString();
      is_new_ = true;
      invalidate();
    };
    connect(button, &QPushButton::clicked, this, run);
    for (const Qt::Key key : {Qt::Key_Return, Qt::Key_Enter})
      new QShortcut(Qt::CTRL | key, this, this, run, Qt::WidgetWithChildrenShortcut);
    table_->row_chosen.connect(this, [this](std::size_t row) { go_to(row); });
  }

 private:
  void refresh() override {
    ask(
        [sql = sql_](const Trace& trace, const Progress& progress) {
          Query query(trace, sql, progress);
          return run_query(query, kMostQueryRows);
        },
        [this](QueryResult result) {
          const std::string rows = count_of(std::ssize(result.report.rows), "row");
          table_->set_report(std::move(result.report), !std::exchange(is_new_, false));
          set_note(shown(result.has_more ? "The first " + rows + ". prof query gives all."
                                         : rows + '.') +
                   (span_column() ? " A click goes to the span." : ""));
        });
  }

  // Other tables have an `id` too, but none of them a `start_ns` or a `duration_ns`.
  [[nodiscard]] std::optional<std::size_t> span_column() const {
    const std::vector<Report::Column>& columns = table_->report_model().report().columns;
    const auto find = [&](const char* title) -> std::optional<std::size_t> {
      const auto found = std::ranges::find(columns, QString(title), &Report::Column::title);
      return found != columns.end() ? std::optional<std::size_t>(found - columns.begin())
                                    : std::nullopt;
    };
    if (find("span")) return find("span");
    return find("start_ns") || find("duration_ns") ? find("id") : std::nullopt;
  }

  void go_to(std::size_t row) {
    const std::optional<std::size_t> column = span_column();
    if (!column) return;
    if (const auto* id =
            std::get_if<std::int64_t>(&table_->report_model().report().rows[row].values[*column]))
      session().select(static_cast<SpanId>(*id), true);
  }

  QPlainTextEdit* editor_ = new QPlainTextEdit(kExample);
  ReportView* table_ = new ReportView(false);
  std::string sql_ = kExample;
  bool is_new_ = true;
};

}  // namespace

Panel* make_sql_panel(Session& session) { return new SqlPanel(session); }

}  // namespace prof::viewer
