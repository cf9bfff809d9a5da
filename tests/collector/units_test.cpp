#include "collector/base/units.hpp"

#include <gtest/gtest.h>
#include <prof/error.hpp>

namespace prof {
namespace {

TEST(Units, TimesParseExactlyAsPeopleTypeThem) {
  for (const auto& [text, ns] : std::vector<std::pair<const char*, std::int64_t>>{
           {"0", 0},
           {"7ns", 7},
           {"300us", 300'000},
           {"300\u00b5s", 300'000},
           {" 20 MS ", 20'000'000},
           {".5s", 500'000'000},
           {"1.5min", 90'000'000'000},
           {"9000000.000000001s", 9'000'000'000'000'001},
           {"0.1h", 360'000'000'000}}) {
    EXPECT_EQ(parse_time(text), ns) << text;
  }
  for (const char* text :
       {"", "5", "s", ".s", "1,5s", "1.2.3s", "-1s", "1e3s", "2 weeks", "99999999999999999999h"}) {
    EXPECT_THROW(parse_time(text), Error) << text;
  }
}

TEST(Units, ARangeMayLeaveOutEitherEnd) {
  EXPECT_EQ(parse_range("1us:2us"), (TimeRange{1000, 2000}));
  EXPECT_EQ(parse_range("1us:"), (TimeRange{.start_ns = 1000}));
  EXPECT_EQ(parse_range(":2us"), (TimeRange{.end_ns = 2000}));
  for (const char* text : {"1s", "2s:1s", "1s:1s", ":0", "1s:2s:3s"})
    EXPECT_THROW(parse_range(text), Error) << text;
}

TEST(Units, QuantitiesHaveThreeDigits) {
  EXPECT_EQ(format_duration(999), "999 ns");
  EXPECT_EQ(format_duration(9'996), "10.0 us");
  EXPECT_EQ(format_duration(999'600), "1.00 ms");
  EXPECT_EQ(format_duration(7'200'000'000'000), "120 min");
  EXPECT_EQ(format_duration(86'400'000'000'000), "24.0 h");
  EXPECT_EQ(format_bytes(1'234'567), "1.23 MB");
  EXPECT_EQ(format_count(-123'456), "-123,456");
  EXPECT_EQ(count_of(1, "span") + ", " + count_of(1000, "process", "processes"),
            "1 span, 1,000 processes");
}

TEST(Units, SizesAreDecimalOrBinaryAsTheirUnitSays) {
  EXPECT_EQ(parse_size("2GB"), 2'000'000'000U);
  EXPECT_EQ(parse_size(" 1.5 mib"), 3U << 19);
  EXPECT_EQ(parse_size("80G"), std::uint64_t{80} << 30);
  EXPECT_EQ(parse_size("4096"), 4096U);
  for (const char* text : {"", "MB", "-1MB", "1,5GB", "9999999TiB"})
    EXPECT_THROW(parse_size(text), Error) << text;
  EXPECT_EQ(format_size(3 << 19) + ", " + format_size(UINT64_MAX), "1.50 MiB, 16.0 EiB");
}

}  // namespace
}  // namespace prof
