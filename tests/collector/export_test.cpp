#include <gmock/gmock.h>
#include <nlohmann/json.hpp>
#include <prof/export.hpp>
#include <prof/summary.hpp>

#include "collector/base/gzip.hpp"
#include "collector/export/nesting_lanes.hpp"
#include "tests/support/random_trace.hpp"

namespace prof::test {
namespace {

TEST(Export, ACutIsItsWindowWithTheSameIds) {
  RandomTrace random(1);
  random.add_events(80'000);
  const Trace trace = random.close(random.now());
  for (int attempt = 0; attempt < 10; ++attempt) {
    const Trace window = attempt == 0 ? trace : trace.window(random.pick_range());
    export_trace(window, random.folder / "cut.profdb", {.replace = true});
    const Trace cut = Trace::open(random.folder / "cut.profdb");
    EXPECT_NO_THROW(cut.check());
    EXPECT_TRUE(spans_of(cut) == spans_of(window));
    EXPECT_EQ(cut.extent(), window.extent());
    EXPECT_EQ(summarize(cut).names, summarize(window).names);
    EXPECT_EQ(call_tree(cut).paths, call_tree(window).paths);
    for (const char* sql : {"select * from instant", "select * from counter", "select * from track",
                            "select * from process"}) {
      EXPECT_EQ(rows_of(cut, sql), rows_of(window, sql)) << sql;
    }
  }
}

TEST(Export, ChromeJsonHasEverySpanToTheNanosecondGzippedOrNot) {
  RandomTrace random(2);
  random.add_events(30'000);
  const Trace trace = random.close(random.now());
  export_trace(trace, random.folder / "out.json");
  export_trace(trace, random.folder / "OUT.JSON.GZ");
  const std::string text = content_of(random.folder / "out.json");
  std::string unzipped;
  gunzip(random.folder / "OUT.JSON.GZ", [&](std::string_view bytes) { unzipped += bytes; });
  EXPECT_TRUE(text == unzipped);

  using Key = std::tuple<std::string, std::int64_t, std::int64_t>;
  std::vector<Key> found;
  std::vector<Key> expected;
  int threads = 0;
  const nlohmann::json json = nlohmann::json::parse(text);
  for (const nlohmann::json& event : json["traceEvents"]) {
    const auto ns = [&](const char* key) { return std::llround(event[key].get<double>() * 1000); };
    if (event["ph"] == "X") found.emplace_back(event["name"], ns("ts"), ns("dur"));
    threads += event["name"] == "thread_name" ? 1 : 0;
  }
  for (const PlainSpan& span : random.expected())
    expected.emplace_back(span.name, span.start, span.end - span.start);
  std::ranges::sort(found);
  std::ranges::sort(expected);
  EXPECT_TRUE(found == expected);
  EXPECT_EQ(threads, 3) << "spans that nest need no extra lane";
}

TEST(Export, SpansOnOneLaneAlwaysNest) {
  struct Placed {
    std::int64_t start, end;
    std::uint32_t lane;
  };
  std::mt19937 random(3);
  exporters::NestingLanes lanes;
  std::vector<Placed> placed;
  for (std::int64_t start = 0; placed.size() < 3000;
       start += static_cast<std::int64_t>(random() % 4)) {
    const std::int64_t end = start + static_cast<std::int64_t>(random() % 20);
    const bool has_parent = !placed.empty() && random() % 3 != 0;
    const auto parent = has_parent ? std::optional(placed.back().lane) : std::nullopt;
    placed.push_back({start, end, lanes.place(start, end, parent)});
  }
  for (const Placed& a : placed) {
    for (const Placed& b : placed)
      ASSERT_FALSE(a.lane == b.lane && a.start < b.start && b.start < a.end && a.end < b.end);
  }
  EXPECT_LT(std::ranges::max(placed, {}, &Placed::lane).lane, 20U);
}

TEST(Export, AFailureLeavesTheOldFileAndNoOther) {
  RandomTrace random(4);
  random.add_events(200'000);
  const Trace trace = random.close(random.now());
  for (const char* name : {"old.json", "old.sqlite", "old.profdb"}) {
    const TempFolder folder;
    std::ofstream(folder / name) << "old";
    EXPECT_THAT([&] { export_trace(trace, folder / name); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("exists")));
    const Progress cancel = [](auto, auto) { throw std::logic_error("cancelled"); };
    EXPECT_THROW(export_trace(trace, folder / name, {.replace = true, .progress = cancel}),
                 std::logic_error);
    EXPECT_EQ(content_of(folder / name), "old");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / ""), {}), 1);
  }
}

}  // namespace
}  // namespace prof::test
