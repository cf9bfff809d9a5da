#include <gmock/gmock.h>
#include <prof/metrics.hpp>
#include <prof/profiler.hpp>

#include <cmath>
#include <random>
#include <thread>

#include "tests/support/spans.hpp"
#include "tests/support/temp_folder.hpp"

namespace prof::metrics {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Metrics, PrintAsPrometheusText) {
  const Counter requests("/server/requests", "Served,\nin \\all", "method", "code");
  const Gauge load("load", "");
  const BoolGauge ready("ready", "");
  const TextGauge version("version", "Of the \"model\"", "part");
  const Histogram waits("wait_seconds", "", {0.5, 2, 2});
  requests("GET", std::string("200")).add(2);
  requests("a\"\\\n\xff", "").add();
  requests("GET", "200").add(-1);
  load().set(-HUGE_VAL);
  ready().set(true);
  version("core").set("1.2");
  for (const double seconds : {0.5, 0.75, 3.0, double{NAN}}) waits().add(seconds);
  EXPECT_EQ(prometheus_text(),
            "# HELP _server_requests Served,\\nin \\\\all\n# TYPE _server_requests counter\n"
            "_server_requests{method=\"GET\",code=\"200\"} 2\n"
            "_server_requests{method=\"a\\\"\\\\\\n\xef\xbf\xbd\",code=\"\"} 1\n"
            "# HELP load \n# TYPE load gauge\nload -Inf\n"
            "# HELP ready \n# TYPE ready gauge\nready 1\n"
            "# HELP version Of the \"model\"\n# TYPE version "
            "gauge\nversion{part=\"core\",value=\"1.2\"} 1\n"
            "# HELP wait_seconds \n# TYPE wait_seconds histogram\n"
            "wait_seconds_bucket{le=\"0.5\"} 1\nwait_seconds_bucket{le=\"1\"} 2\n"
            "wait_seconds_bucket{le=\"+Inf\"} 3\nwait_seconds_sum 4.25\nwait_seconds_count 3\n");
  EXPECT_EQ(version("core").value(), "1.2");
  const Snapshot numbers = snapshot();
  EXPECT_EQ(numbers.size(), 6U);
  EXPECT_EQ(std::get<std::int64_t>(numbers.at("ready")), 1);
  EXPECT_EQ(std::get<double>(numbers.at("wait_seconds_sum")), 4.25);
}

TEST(Metrics, ANameIsUniqueUntilItsMetricIsDeleted) {
  const auto expect_refusal = [](auto make, const char* reason) {
    EXPECT_THAT(make, ThrowsMessage<std::invalid_argument>(HasSubstr(reason)));
  };
  {
    const Histogram first("a.b", "", {1, 2, 3});
    expect_refusal([] { Counter("a_b", ""); }, "there is one named 'a_b'");
    expect_refusal([] { Counter("a_b_count", ""); }, "there is one named 'a_b'");
  }
  EXPECT_EQ(Counter("a_b", "")().value(), 0);
  expect_refusal([] { Counter("", ""); }, "needs a name");
  expect_refusal([] { Counter("c", "", "x", "x"); }, "twice");
  expect_refusal([] { Histogram("h", "", {1, 2, 3}, "le"); }, "reserved");
  for (const Buckets buckets :
       {Buckets{0, 2, 3}, {1, 1, 3}, {1, 2, 0}, {1, 1e9, 100}, {1, 1.001, 2000}})
    expect_refusal([&] { Histogram("h", "", buckets); }, "buckets");
  EXPECT_EQ(prometheus_text(), "");
}

TEST(Metrics, RoundBoundsAreRound) {
  EXPECT_THAT(Histogram("tens", "", {1e-6, 10, 6})().value().bounds,
              testing::ElementsAre(1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1));
  EXPECT_EQ(Histogram("twos", "", {1, 2, 61})().value().bounds.back(), 0x1p60);
}

TEST(Metrics, AHistogramAgreesWithPlainCode) {
  for (const std::size_t count : {1U, 2U, 7U, 64U}) {
    const Histogram sizes("sizes", "", {0.25, 1.5, count});
    std::mt19937 random(static_cast<unsigned>(count));
    const std::vector<double> bounds = sizes().value().bounds;
    std::vector<std::uint64_t> buckets(count + 1);
    std::vector<double> samples = bounds;
    while (samples.size() < 1000)
      samples.push_back(std::uniform_real_distribution(-1.0, 2 * bounds.back())(random));
    double squares = 0;
    for (const double sample : samples) {
      sizes().add(sample);
      squares += sample * sample;
      ++buckets[static_cast<std::size_t>(
          std::ranges::count_if(bounds, [=](double bound) { return bound < sample; }))];
    }
    const Distribution read = sizes().value();
    EXPECT_EQ(read.buckets, buckets);
    EXPECT_EQ(std::tie(read.count, read.min, read.max),
              std::tuple(1000U, std::ranges::min(samples), std::ranges::max(samples)));
    EXPECT_DOUBLE_EQ(read.sum_of_squares, squares);
  }
}

TEST(Metrics, NoUpdateIsLostAsThreadsComeAndGoAndCellsAreMade) {
  const Counter counter("hits", "", "key");
  const Histogram histogram("samples", "", {1, 2, 4});
  const IntGauge gauge("open", "");
  for (int wave = 0; wave < 5; ++wave) {
    std::vector<std::jthread> threads(20);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int update = 0; update < 3000; ++update) {
          counter(std::to_string(update % 300)).add();
          histogram().add(2);
          gauge().add(update % 3 - 1);
        }
      });
    }
    EXPECT_THAT(prometheus_text(), HasSubstr("samples_count"));
  }
  for (int key = 0; key < 300; ++key) ASSERT_EQ(counter(std::to_string(key)).value(), 1000);
  EXPECT_EQ(std::tuple(histogram().value().count, histogram().value().sum, gauge().value()),
            std::tuple(300'000U, 600'000, 0));
}

TEST(Metrics, LabelsPastTheLimitShareACell) {
  const IntGauge users("users", "", "id");
  for (int id = 0; id < PROF_METRIC_MAX_CELLS + 5; ++id) users(std::to_string(id)).add(1);
  EXPECT_EQ(users("(other)").value(), 5);
  EXPECT_EQ(users("99999").value(), 1);
}

TEST(Metrics, AreTracksInEachRecordingWithTheirLastValues) {
  const test::TempFolder folder;
  const Counter launches("launches", "", "op");
  const TextGauge phase("phase", "");
  launches("add").add(5);
  Profiler profiler({.output = folder / "run.profdb"});
  constexpr const char* kLast =
      "select name, value, max(time_ns) > 0 from counter where name not like 'process.%' group by "
      "1";
  profiler.start();
  launches("mul").add(2);
  phase().set("decode");
  Gauge("brief", "")().set(0.5);
  const Trace first = profiler.stop();
  EXPECT_THAT(test::rows_of(first, kLast),
              ElementsAre("brief|0.5|1", R"(launches{op="add"}|5|1)", R"(launches{op="mul"}|2|1)"));
  EXPECT_THAT(test::rows_of(first, "select name from instant"),
              testing::Contains(R"(phase{value="decode"})"));
  profiler.start();
  EXPECT_EQ(test::rows_of(profiler.stop(), kLast).size(), 2U);
}

}  // namespace
}  // namespace prof::metrics
