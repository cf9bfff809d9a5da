#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <random>

#include "collector/tree/arg_list.hpp"

namespace prof::tree {
namespace {

TEST(Args, SettingAndAppendingAgreeWithAJsonObject) {
  std::mt19937 random(1);
  for (int attempt = 0; attempt < 500; ++attempt) {
    ArgList args;
    nlohmann::ordered_json expected = nlohmann::ordered_json::object();
    for (std::size_t step = random() % 12; step > 0; --step) {
      const std::string key = std::array{"", "a", "b", "ab"}[random() % 4];
      const bool append = random() % 2 == 0;
      const std::size_t value = random() % 2000;
      ASSERT_TRUE(
          args.set({.key = '"' + key + "\":", .value = std::to_string(value), .append = append}));
      if (!append || !expected[key].is_array()) expected.erase(key);
      if (append) {
        expected[key].push_back(value);
      } else {
        expected[key] = value;
      }
    }
    ASSERT_EQ(std::string("{").append(args.text()).append("}"), expected.dump());
  }
}

TEST(Args, PastALimitNothingChanges) {
  ArgList args;
  for (std::size_t key = 0; key < ArgList::kMaxKeys; ++key) {
    ASSERT_TRUE(args.set({.key = '"' + std::to_string(key) + "\":", .value = "1"}));
  }
  const std::string before(args.text());
  EXPECT_FALSE(args.set({.key = R"("one more":)", .value = "1"}));
  EXPECT_FALSE(args.set({.key = R"("0":)", .value = std::string(ArgList::kMaxBytes, '1')}));
  EXPECT_EQ(args.text(), before);
  EXPECT_TRUE(args.set({.key = R"("0":)", .value = "2"}));
}

}  // namespace
}  // namespace prof::tree
