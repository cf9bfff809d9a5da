#include <gtest/gtest.h>

#include <random>

#include "collector/store/histogram.hpp"
#include "collector/store/name_writer.hpp"

namespace prof::store {
namespace {

TEST(Blob, ColumnsOfEveryWidthAndLengthComeBack) {
  std::mt19937_64 random(1);
  BlobWriter writer;
  BlobReader reader;
  for (unsigned shift = 0; shift < 64; ++shift) {
    std::vector<std::uint64_t> values(shift % 2 == 0 ? random() % 70 : random() % 5000);
    const std::uint64_t base = random();
    for (std::uint64_t& value : values) value = base + (random() >> shift);
    writer.put_column(values.size(), [&](std::size_t index) { return values[index]; });
    writer.put_number(base);
    reader.open(writer.finish());
    std::vector<std::uint64_t> found;
    reader.get_column(values.size(),
                      [&](std::size_t, std::uint64_t value) { found.push_back(value); });
    EXPECT_EQ(found, values);
    EXPECT_EQ(reader.get_number(), base);
    EXPECT_THROW(reader.get_number(), Corrupt);
  }
}

TEST(Histogram, PercentilesAreWithinOnePercentAtEveryScale) {
  std::mt19937_64 random(2);
  for (const std::size_t count : {1U, 2U, 100U, 130U, 20'000U}) {
    std::vector<std::int64_t> durations(count);
    Histogram histogram;
    for (std::int64_t& duration : durations) {
      duration = static_cast<std::int64_t>(random() >> (3 + random() % 61));
      histogram.add(Histogram::bucket_of(duration), 1);
    }
    std::ranges::sort(durations);
    for (unsigned percent = 1; percent <= 100; ++percent) {
      const std::int64_t exact = durations[(count * percent + 99) / 100 - 1];
      EXPECT_LE(std::abs(histogram.percentile(percent) - exact), exact / 100);
    }
  }
}

TEST(Names, KeepTheirIdsAfterTheTableMovesToDisk) {
  const sqlite::Database database(":memory:", SQLITE_OPEN_READWRITE, "test");
  database.script(kSchema);
  BlobWriter blobs;
  NameWriter names(database, blobs, 100);
  for (int round = 0; round < 2; ++round) {
    for (std::uint32_t index = 0; index < 3000; ++index) {
      const std::string text = std::to_string(index / 2);
      ASSERT_EQ(names.intern({text, index % 2 == 0 ? Kind::Scope : Kind::Operator}), NameId{index});
    }
  }
  EXPECT_EQ(names.count(), 3000U);
}

}  // namespace
}  // namespace prof::store
