#include "collector/import/sorter.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "tests/support/temp_folder.hpp"

namespace prof::test {
namespace {

using import::Sorter;

TEST(Sorter, IsAStableSortWhateverItsBudget) {
  const TempFolder folder;
  for (const std::size_t budget : {2'000U, 100'000U, 10'000'000U}) {
    std::mt19937_64 random(budget);
    Sorter sorter(folder / "", budget);
    std::vector<std::pair<Sorter::Key, std::string>> plain;
    for (int index = 0; index < 20'000; ++index) {
      const Sorter::Key key{static_cast<std::int64_t>(random() % 200) - 100,
                            static_cast<std::int64_t>(random() % 3)};
      const std::string rest(random() % 1000 == 0 ? 300'000 : random() % 30, 'x');
      sorter.add(key, std::to_string(index), rest);
      plain.emplace_back(key, std::to_string(index) + rest);
    }
    std::ranges::stable_sort(plain, {}, [](const auto& record) { return record.first; });
    decltype(plain) sorted;
    sorter.drain(
        [&](const Sorter::Key& key, std::string_view record) { sorted.emplace_back(key, record); });
    EXPECT_TRUE(sorted == plain) << budget;
    EXPECT_TRUE(std::filesystem::is_empty(folder / ""));
  }
}

}  // namespace
}  // namespace prof::test
