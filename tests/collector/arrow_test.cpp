// What an Arrow library makes of the stream is tested from Python. This is for the sanitizers.
#include <gmock/gmock.h>
#include <prof/arrow.hpp>
#include <prof/profiler.hpp>

#include <utility>

namespace prof::test {
namespace {

TEST(Arrow, AColumnOutlivesItsBatchItsStreamAndItsQuery) {
  ArrowArrayStream stream{};
  ArrowQuery(Profiler().stop(), "values (1, 'a'), (2.5, null), (3, 'bc')").open(stream);
  ArrowSchema schema{};
  ArrowArray batch{};
  ArrowArray end{};
  ASSERT_EQ(stream.get_schema(&stream, &schema), 0);
  ASSERT_EQ(stream.get_next(&stream, &batch), 0);
  ASSERT_EQ(stream.get_next(&stream, &end), 0);
  EXPECT_EQ(end.release, nullptr);
  stream.release(&stream);

  EXPECT_STREQ(schema.children[0]->format, "g");
  EXPECT_STREQ(schema.children[1]->format, "U");
  schema.release(&schema);
  EXPECT_EQ(static_cast<const double*>(batch.children[0]->buffers[1])[2], 3.0);
  ArrowArray text = std::exchange(*batch.children[1], {});
  batch.release(&batch);

  EXPECT_EQ(text.null_count, 1);
  EXPECT_EQ(*static_cast<const std::uint8_t*>(text.buffers[0]), 0b101);
  EXPECT_EQ(static_cast<const std::int64_t*>(text.buffers[1])[3], 3);
  EXPECT_EQ(std::string_view(static_cast<const char*>(text.buffers[2]), 3), "abc");
  text.release(&text);
  EXPECT_EQ(text.release, nullptr);
}

TEST(Arrow, AFailureLasts) {
  ArrowArrayStream stream{};
  const char* sql =
      "with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000000) "
      "select i from n";
  bool cancels = false;
  ArrowQuery(Profiler().stop(), sql, [&](std::int64_t, std::int64_t) {
    if (cancels) throw Error("cancelled");
  }).open(stream);
  cancels = true;
  ArrowArray batch{};
  EXPECT_NE(stream.get_next(&stream, &batch), 0);
  cancels = false;
  EXPECT_NE(stream.get_next(&stream, &batch), 0);
  EXPECT_STREQ(stream.get_last_error(&stream), "cancelled");
  stream.release(&stream);
}

}  // namespace
}  // namespace prof::test
