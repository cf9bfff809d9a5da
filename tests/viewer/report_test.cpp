// Tables, trees, CSV and sheets.
#include <gmock/gmock.h>

#include <QAbstractItemModelTester>

#include "tests/viewer/known_trace.hpp"
#include "viewer/model/reports.hpp"
#include "viewer/model/sheets.hpp"

namespace prof::test {
namespace {

using namespace viewer;
using testing::HasSubstr;
using testing::Not;

constexpr auto kFatal = QAbstractItemModelTester::FailureReportingMode::Fatal;

std::string text_of(const Sheet& sheet) {
  QString text = sheet.title + '\n';
  for (const Sheet::Part& part : sheet.parts) {
    for (const Sheet::Line& line : part.lines)
      text += part.heading + '|' + line.label + '|' + line.text + '\n';
  }
  return text.toStdString();
}

TEST(ReportModel, SortsATreeByValueAndKeepsItsIndexes) {
  const KnownTrace known;
  ReportModel model;
  const QAbstractItemModelTester tester(&model, kFatal);
  model.set_report(report_of(call_tree(Trace::open(known.path()).window({600 * kMs, 700 * kMs})),
                             TreeOf::Spans, false));
  const QPersistentModelIndex forward =
      model.match(model.index(0, 0, {}), Qt::DisplayRole, "forward").value(0);
  model.sort(3, Qt::AscendingOrder);
  EXPECT_EQ(forward.row(), 0);
  EXPECT_EQ(model.index(0, 3, forward).data().toString(), "20.0 ms");
  EXPECT_EQ(model.to_csv({forward, model.index(0, 0, forward)}).toStdString(),
            "depth,name,calls,unfinished,total_ns,share,self_ns,device_ns,allocated_bytes\n"
            "0,forward,1,,50000000,0.5,30000000,20000000,100\n"
            "1,matmul,1,,20000000,0.2,10000000,20000000,100\n");
}

TEST(ReportModel, KeepsTextAsTextInCellsTooltipsAndCsv) {
  const KnownTrace known;
  Query query(Trace::open(known.path()),
              "select name as '@n', -1 as n, null as x from span where name like '=%'");
  ReportModel model;
  const QAbstractItemModelTester tester(&model, kFatal);
  model.set_report(run_query(query, 10).report);
  const QModelIndex name = model.index(0, 0, {});
  EXPECT_THAT(name.data().toString().toStdString(),
              testing::AllOf(HasSubstr("=<b>x</b>"), Not(HasSubstr("\033"))));
  EXPECT_THAT(name.data(Qt::ToolTipRole).toString().toStdString(), HasSubstr("&lt;b&gt;x"));
  EXPECT_EQ(model.to_csv().toStdString(), "'@n,n,x\n\"'=<b>x</b> & \"\"y\"\",\n\033[1m\",-1,\n");
}

TEST(ReportModel, TheClassesOfAnExecutorAddUpToItsSteps) {
  const KnownTrace known;
  ReportModel model;
  model.set_report(report_of(account_steps(Trace::open(known.path()))));
  EXPECT_EQ(model.to_csv().toStdString(),
            "name,count,total_ns,normalized_ns,share\n"
            "outside,10,775000000,775000000,0.775\n"
            "operator,10,215000000,215000000,0.215\n"
            "overhead,1,10000000,10000000,0.01\n");
}

TEST(ReportModel, AQueryStopsAtItsLimitAndSaysSo) {
  const KnownTrace known;
  for (const std::size_t most : {9U, 10U}) {
    Query query(Trace::open(known.path()), "select * from kernel");
    const QueryResult result = run_query(query, most);
    EXPECT_EQ(result.report.rows.size(), most);
    EXPECT_EQ(result.has_more, most == 9);
  }
}

TEST(Sheets, DescribeASpanWithLinksAndNoMarkup) {
  const KnownTrace known;
  const DocumentPtr document = read_document(known.path());
  const auto sheet_of = [&](const char* name) {
    return span_sheet(
        *document,
        span_details(document->traces[0], known.span(name, 0).id).value_or(SpanDetails{}));
  };
  for (const char* line :
       {"Inputs|1|[64,32]", "|Parent|forward", "Children|10.0 ms|launch",
        "On the device|20.0 ms|gemm<float>(int)", "Allocations|100 B|0x1000 in pool"}) {
    EXPECT_THAT(text_of(sheet_of("matmul")), HasSubstr(line));
  }
  const Sheet kernel = sheet_of("gemm");
  for (const char* line :
       {"Launch configuration|grid|[4,2,1]", "|After launch|45 ms", "Stack|50.0 ms|forward"})
    EXPECT_THAT(text_of(kernel), HasSubstr(line));
  const QString address = kernel.to_html("grey").section("href='", 1).section('\'', 0, 0);
  EXPECT_EQ(std::get<SpanId>(kernel.link_at(address)), known.span("launch", 0).id);
  EXPECT_THAT(text_of(sheet_of("forever")), HasSubstr("it had not ended"));
  EXPECT_THAT(sheet_of("=<b>").to_html("grey").toStdString(),
              testing::AllOf(HasSubstr("&lt;b&gt;x"), Not(HasSubstr("<b>x"))));
  EXPECT_THAT(text_of(info_sheet(*document, document->traces[0])),
              HasSubstr("|400 ms|12 events lost"));
}

}  // namespace
}  // namespace prof::test
