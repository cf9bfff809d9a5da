#include <fmt/format.h>
#include <gmock/gmock.h>
#include <prof/export.hpp>

#include "collector/base/sqlite.hpp"
#include "tests/support/random_trace.hpp"

namespace prof::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string first_value(const sqlite::Database& database, const std::string& sql) {
  std::string value;
  const auto keep = [](void* out, int, char** values, char**) {
    *static_cast<std::string*>(out) = values[0];
    return 0;
  };
  database.check(sqlite3_exec(database.handle(), sql.c_str(), keep, &value, nullptr));
  return value;
}

// The exported rows are searched by SQLite alone, so they check every use of our indexes.
TEST(Sql, IndexedAnswersEqualThoseFromPlainRows) {
  RandomTrace random(1);
  random.add_events(70'000);
  const Trace whole = random.close(random.now());
  const std::vector<PlainSpan> spans = spans_of(whole);
  const auto any_span = [&]() -> const PlainSpan& {
    return spans[static_cast<std::size_t>(random.pick(std::ssize(spans)))];
  };

  for (const Trace& trace : {whole, whole.window({random.now() / 4, random.now() / 4 * 3})}) {
    export_trace(trace, random.folder / "plain.sqlite", {.replace = true});
    const sqlite::Database plain(sqlite::uri_of(random.folder / "plain.sqlite"),
                                 SQLITE_OPEN_READONLY, "test");
    for (int attempt = 0; attempt < 150; ++attempt) {
      const PlainSpan& span = any_span();
      const std::vector<std::string> conditions{
          fmt::format("id = {}", store::number(span.id)),
          fmt::format("id in ({}, '{}', 5, -1, 1e30)", store::number(span.id),
                      store::number(any_span().id)),
          fmt::format("parent = {}", store::number(span.parent)),
          fmt::format("parent = {}.0", store::number(span.id)),
          fmt::format("track = {}", store::number(span.track)),
          fmt::format("depth = {}", span.depth),
          fmt::format("name = '{}'", span.name),
          "name = 'NAME 1' collate nocase",
          "name = 'absent'",
          "parent = null",
          "start_ns < 'text'",
          fmt::format("start_ns = {}", span.start),
          fmt::format("start_ns >= {}", span.start),
          fmt::format("start_ns > {}.5", span.start),
          fmt::format("start_ns <= {}", span.start),
          fmt::format("start_ns between {} and {}", span.start - 500, span.start + 500)};
      const auto condition = [&] {
        return conditions[static_cast<std::size_t>(random.pick(std::ssize(conditions)))];
      };
      const std::string sql = fmt::format(
          "select count(*) || ' ' || ifnull(sum(id + self_ns + length(args)), 0) from span where "
          "{} {} {}",
          condition(), attempt % 4 == 0 ? "or" : "and", condition());
      EXPECT_EQ(rows_of(trace, sql).at(0), first_value(plain, sql)) << sql;
    }
    for (const char* sql :
         {"select sum(c.self_ns * p.depth) from span c join span p on p.id = c.parent",
          "select count(*) from span s join track t on t.id = s.track join process p on p.id = "
          "t.process",
          "select count(*) from instant where name = 'mark' and track = 1 and time_ns > 100000",
          "select cast(sum(value * 4) as integer) from counter where name = 'level' and process = "
          "1"}) {
      EXPECT_EQ(rows_of(trace, sql).at(0), first_value(plain, sql)) << sql;
      EXPECT_NE(first_value(plain, sql), "0") << sql;
    }
  }
}

TEST(Sql, ALookupReadsOnlyWhatItNeeds) {
  RandomTrace random(2);
  random.add_events(300'000);
  const Trace trace = random.close(random.now());
  const auto reads_much = [&](const std::string& condition) {
    bool reported = false;
    Query query(trace, "select count(*) from span where " + condition,
                [&](auto, auto) { reported = true; });
    query.next();
    return reported;
  };
  EXPECT_TRUE(reads_much("self_ns = 5"));
  for (const char* condition : {"id = 9000", "parent = 9000", "start_ns between 5000 and 9000",
                                "name = 'name 77'", "track = 2"}) {
    EXPECT_FALSE(reads_much(condition)) << condition;
  }
}

TEST(Sql, RefusesWhatIsNotOneReadingStatement) {
  TestTrace test;
  const Trace trace = test.close(1);
  const auto expect_refusal = [&](const std::string& sql, const char* reason) {
    EXPECT_THAT([&] { rows_of(trace, sql); }, ThrowsMessage<Error>(HasSubstr(reason))) << sql;
  };
  for (const char* sql :
       {"delete from span", "drop table span", "create table t(x)", "update process set pid = 1"}) {
    expect_refusal(sql, "can only read");
  }
  expect_refusal(fmt::format("attach '{}' as t", test.path().string()), "can only read");
  expect_refusal(fmt::format("vacuum into '{}'", (test.folder / "new").string()), "can only read");
  expect_refusal("select 1; select 2", "one statement");
  expect_refusal(" -- nothing", "empty");
  expect_refusal("select * from spans", "the tables are process, track, span");
  EXPECT_THAT(rows_of(trace, "\xef\xbb\xbfSELECT PID\r\nFROM Process; -- done\r\n\r\n"),
              testing::ElementsAre("7"));
}

TEST(Sql, AnEndlessQueryThatReadsNoTableCanBeCancelled) {
  TestTrace test;
  Query query(
      test.close(1),
      "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n",
      [](std::int64_t, std::int64_t) { throw std::range_error("enough"); });
  EXPECT_THROW(query.next(), std::range_error);
}

}  // namespace
}  // namespace prof::test
