// What an executor marks, as the reports read it back.
#include <gmock/gmock.h>
#include <prof/executor.hpp>
#include <prof/memory.hpp>
#include <prof/nodes.hpp>
#include <prof/prof.hpp>
#include <prof/profiler.hpp>

#include "tests/support/spans.hpp"
#include "tests/support/temp_folder.hpp"

namespace prof::test {
namespace {

using testing::ElementsAre;

[[gnu::noinline]] void operator_with_stack() {
  const OperatorScope op("softmax", 2);
  op.input("x", "torch.float32", {1});
  op.stack();
}

Trace record_three_steps(const TempFolder& folder) {
  Allocator pool("pool", "cuda:0");
  Profiler profiler({.output = folder / "run.profdb"});
  profiler.start();
  for (std::uint64_t number = 0; number < 3; ++number) {
    for (int batch = 0; batch < 2; ++batch) {
      const JobScope job("forward", batch);
      const OperatorScope op("matmul", 1);
      op.input("index", "int64", {4});
      op.input("weight", batch == 0 ? "c10::Half" : "bfloat16", {4, 4});
    }
    operator_with_stack();
    pool.allocated(&pool, 100 * (number + 1));
    pool.freed(&pool);
    tuning_cache("conv", number, 3 * number, number);
    step();
  }
  return profiler.stop();
}

TEST(Executor, TheCostOfOneRunIsByOperatorId) {
  const TempFolder folder;
  const Trace trace = record_three_steps(folder);
  const TimeRange second = step_range(trace, 1);
  const RunCost cost = run_cost(trace.window(second));
  EXPECT_EQ(cost.total_ns, second.end_ns - second.start_ns);
  EXPECT_EQ(cost.device_bytes(), 200U);
  ASSERT_EQ(cost.operators.size(), 2U);
  EXPECT_EQ(std::tie(cost.find(1)->name, cost.find(1)->calls, cost.find(1)->placement),
            std::tuple("matmul", 2, "host"));
  EXPECT_THAT(
      rows_of(trace.window(second), "select sum(duration_ns) from span where name = 'matmul'"),
      ElementsAre(std::to_string(cost.find(1)->host_ns)));
  EXPECT_EQ(cost.find(3), nullptr);
  EXPECT_THROW(step_range(trace, 3), Error);
}

TEST(Executor, JobsCachesPrecisionsAndStacksComeBack) {
  const TempFolder folder;
  const Trace trace = record_three_steps(folder);
  std::string jobs;
  for_each_job(trace, [&](const PipelineJob& job) {
    jobs += job.type.front() + std::to_string(job.micro_batch.value_or(9));
  });
  EXPECT_EQ(jobs, "f0f1f0f1f0f1");
  EXPECT_THAT(rows_of(trace, "select type, sum(micro_batch) from job"), ElementsAre("forward|3"));

  const TuningCache cache = tuning_caches(trace).at(0);
  EXPECT_EQ(std::tuple(cache.name, cache.step, cache.size, cache.hit_rate()),
            std::tuple("conv", 2, 2, 0.75));

  const std::vector<PrecisionRow> rows = summarize_precisions(trace);
  EXPECT_EQ(std::tie(rows.at(0).name, rows[0].fp16, rows[0].bf16, rows[0].other),
            std::tuple("matmul", 3, 3, 0));
  EXPECT_EQ(rows.at(1).fp32, 3);

  std::vector<std::string> stack;
  for (const Node& root : NodeTree(trace).roots()) {
    if (root.operator_id() == 2) stack = root.stack();
  }
  EXPECT_THAT(stack.at(0), testing::HasSubstr("operator_with_stack"));
}

}  // namespace
}  // namespace prof::test
