#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <random>

#include "collector/base/text.hpp"

namespace prof {
namespace {

TEST(Text, AnyBytesBecomeJsonThatReadsBackAsTheirUtf8) {
  std::mt19937 random(1);
  const std::vector<std::string> pieces{
      "a",        "\"",       "\\",       std::string(1, '\0'), "\n",           "\x7f",
      "\xc2\x85", "\xc3\xa9", "\xe2\x82", "\xf0\x9f\x98\x80",   "\xed\xa0\x80", "\xc0\x80",
      "\xff"};
  for (int attempt = 0; attempt < 3000; ++attempt) {
    std::string bytes;
    for (std::size_t count = random() % 8; count > 0; --count)
      bytes += pieces[random() % pieces.size()];
    ASSERT_EQ(nlohmann::json::parse(json_string(bytes)), to_utf8(bytes));
  }
  EXPECT_EQ(to_utf8("caf\xc3\xa9 \xff!"), "caf\xc3\xa9 \xef\xbf\xbd!");
}

TEST(Text, NumbersAreAlwaysJson) {
  std::string out;
  for (const double value : {3.0, 0.1, -1e300, std::nan(""), -HUGE_VAL}) {
    append_json_number(out, value);
    out += ' ';
  }
  EXPECT_EQ(out, R"(3 0.1 -1e+300 "nan" "-inf" )");
}

TEST(Text, NothingThatSteersATerminalIsPrinted) {
  EXPECT_EQ(printable("a\x1b[2J\r\n\xc2\x9b\xe2\x80\xa8 \xc3\xa9"),
            "a\\u001b[2J\\u000d\\n\\u009b\\u2028 \xc3\xa9");
}

TEST(Text, ShorteningCountsColumnsAndKeepsBothEnds) {
  EXPECT_EQ(shortened("encoder.layer.11.attention", 15), "encoder....tion");
  const std::string wide = "\u6f22\u5b57\u6f22\u5b57\u6f22\u5b57\u6f22\u5b57";
  EXPECT_EQ(display_width(wide), 16U);
  for (std::size_t width = 3; width < 18; ++width)
    EXPECT_LE(display_width(shortened(wide, width)), width);
}

}  // namespace
}  // namespace prof
