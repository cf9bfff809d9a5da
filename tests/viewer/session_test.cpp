#include <gmock/gmock.h>

#include <QCoreApplication>

#include <fstream>

#include "tests/viewer/known_trace.hpp"

namespace prof::test {
namespace {

using namespace viewer;
using testing::ElementsAre;
using testing::HasSubstr;

class SessionTest : public testing::Test {
 protected:
  SessionTest() {
    for (Signal<const QString&>* said : {&session.failed, &session.noticed})
      said->connect(&application,
                    [this](const QString& text) { messages.push_back(text.toStdString()); });
  }
  void open(const std::filesystem::path& path) {
    session.open(path);
    ASSERT_TRUE(wait_for_answers(session));
  }
  SpanId find(const char* text, Find which) {
    session.find({text}, which);
    EXPECT_TRUE(wait_for_answers(session));
    return session.selection().span.value_or(SpanDetails{}).span.id;
  }

  int count = 0;
  QCoreApplication application{count, nullptr};
  const KnownTrace known;
  Session session;
  std::vector<std::string> messages;
};

TEST_F(SessionTest, SearchGoesRoundWithinTheRange) {
  open(known.path());
  EXPECT_EQ(find("MUL", Find::Longest), known.span("matmul", 7).id);
  session.set_range(TimeRange{700 * kMs, 900 * kMs});
  EXPECT_EQ(find("mul", Find::Next), known.span("matmul", 8).id);
  EXPECT_EQ(find("mul", Find::Next), known.span("matmul", 7).id);
  EXPECT_EQ(find("mul", Find::Previous), known.span("matmul", 8).id);
  find("<b>", Find::Next);
  EXPECT_THAT(messages, ElementsAre("Nothing matches in the selected range"));
}

TEST_F(SessionTest, AKernelHasItsSourceAndLeadsToItsOtherArtifacts) {
  open(known.path());
  const SpanId kernel = find("gemm", Find::Next);
  const auto html = [&] { return session.selection().sheet.to_html("grey").toStdString(); };
  EXPECT_THAT(html(), testing::AllOf(HasSubstr("Compiled in fused"),
                                     HasSubstr("<pre>a &lt;b&gt; c</pre>")));
  const QString before_failure = QString::fromStdString(html()).section("failed:", 0, 0);
  session.follow(
      session.selection().sheet.link_at(before_failure.section("href='", -1).section('\'', 0, 0)));
  ASSERT_TRUE(wait_for_answers(session));
  EXPECT_THAT(html(), testing::AllOf(HasSubstr("registers"), HasSubstr("<pre>the log</pre>")));
  EXPECT_EQ(session.selection().span.value_or(SpanDetails{}).span.id, kernel);
}

TEST_F(SessionTest, ABadFileLeavesTheOpenOne) {
  open(known.path());
  std::ofstream(known.folder / "notes.txt") << "hello";
  open(known.folder / "notes.txt");
  EXPECT_THAT(messages, ElementsAre(HasSubstr("notes.txt")));
  EXPECT_EQ(session.document()->path, known.path());
}

TEST_F(SessionTest, AFailureHasItsVerdictUntilTheCursorLeaves) {
  open(known.path());
  session.follow(session.document()->marks.at(1).link());
  ASSERT_TRUE(wait_for_answers(session));
  const MemoryFailure report = session.failure().value_or(Failure{}).report;
  EXPECT_THAT(report.blamed.at(0).addresses, ElementsAre(0x1000 + 500));
  session.follow(BlockLink{AllocatorId{1}, report.sequence, 0x1000 + 505});
  ASSERT_TRUE(wait_for_answers(session));
  EXPECT_EQ(session.selection().block.value_or(BlockLife{}).site.scope(), "forward");
  EXPECT_TRUE(session.failure());
  session.set_cursor({1});
  EXPECT_FALSE(session.failure());
}

TEST_F(SessionTest, FollowsARecordingToItsEnd) {
  RandomTrace random(1);
  random.add_events(1000);
  random.builder().commit(random.now());
  open(random.path());
  for (const bool is_last : {false, true}) {
    random.add_events(50'000);
    is_last ? void(random.close(random.now())) : random.builder().commit(random.now());
    ASSERT_TRUE(wait_until([&] { return session.document()->extent.end_ns == random.now(); }));
    EXPECT_EQ(session.document()->is_complete, is_last);
    EXPECT_TRUE(session.viewport().shows_all());
  }
  EXPECT_THAT(messages, testing::IsEmpty());
}

TEST_F(SessionTest, OnlyTheLatestQuestionIsAnsweredAndAnyCanBeCancelled) {
  open(known.path());
  Job job(session.workers(), "Testing",
          [this](const QString& cause) { messages.push_back("failed: " + cause.toStdString()); });
  const auto answer = [this](int number) { messages.push_back(std::to_string(number)); };
  const auto endless = [](const Trace&, const Progress& progress) -> int {
    for (;;) progress(1, 2);
  };
  job.start(session.document(), endless, answer);
  job.start(session.document(), [](const Trace&, const Progress&) { return 2; }, answer);
  ASSERT_TRUE(wait_for_answers(session));
  job.start(session.document(), endless, answer);
  ASSERT_TRUE(wait_until([&] { return session.workers().oldest()->total == 2; }));
  session.workers().cancel_all();
  job.start(
      session.document(), [](const Trace&, const Progress&) -> int { throw Error("why"); }, answer);
  ASSERT_TRUE(wait_for_answers(session));
  EXPECT_THAT(messages, ElementsAre("2", "failed: ", "failed: why"));
}

}  // namespace
}  // namespace prof::test
