// The device interface and the Profiler, on the OpenCL device of this machine.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gmock/gmock.h>
#include <prof/devices.hpp>
#include <prof/executor.hpp>
#include <prof/kernel_groups.hpp>
#include <prof/prof.hpp>
#include <prof/profiler.hpp>

#include <numeric>

#include "tests/support/spans.hpp"
#include "tests/support/temp_folder.hpp"

namespace prof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class OpenCl : public testing::Test {
 protected:
  void SetUp() override {
    cl_platform_id platform = nullptr;
    clGetPlatformIDs(1, &platform, nullptr);
    if (platform == nullptr) GTEST_SKIP() << "this machine has no OpenCL platform";
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueue(context, device, 0, nullptr);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(float), nullptr, nullptr);
    kernel = clCreateKernel(
        build("kernel void spin(global float* x, int n) { while (n-- > 0) *x = sin(*x) + 1; }"),
        "spin", nullptr);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<const void*>(&buffer));
    launch(1);
    clFinish(queue);
  }

  cl_program build(const char* source) {
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    clBuildProgram(program, 0, nullptr, "-DX", nullptr, nullptr);
    return program;
  }

  void launch(int turns, cl_event after = nullptr) const {
    const std::size_t one = 1;
    clSetKernelArg(kernel, 1, sizeof turns, &turns);
    ASSERT_EQ(
        clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, &one, after != nullptr ? 1 : 0,
                               after != nullptr ? &after : nullptr, nullptr),
        CL_SUCCESS);
  }

  const TempFolder folder;
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
  cl_mem buffer = nullptr;
  cl_kernel kernel = nullptr;
};

prof_device_status status_of(const std::function<void()>& action) try {
  action();
  return PROF_DEVICE_OK;
} catch (const DeviceError& error) {
  return error.status();
}

TEST_F(OpenCl, DevicesAreListedFoundAndDescribed) {
  const Accelerator found = Accelerator::find("OpenCL");
  EXPECT_EQ(found.label(), "opencl:0");
  EXPECT_EQ(std::ranges::count(Accelerator::list(), "opencl:0", &Accelerator::label), 1);
  EXPECT_THAT(device_tracers(), testing::Contains("opencl"));
  EXPECT_GT(found.properties().memory_bytes, 0);
  EXPECT_EQ(found.usage().busy_percent, -1);
  EXPECT_FALSE(found.is_capturing(queue));
  EXPECT_EQ(found.start_vendor_profiler(), PROF_DEVICE_OK);

  EXPECT_EQ(status_of([] { Accelerator::find("opencl:x"); }), PROF_DEVICE_MALFORMED_NAME);
  EXPECT_EQ(status_of([] { Accelerator::find("opencl:99"); }), PROF_DEVICE_UNKNOWN_NAME);
  EXPECT_EQ(status_of([&] { std::ignore = found.is_idle(queue); }), PROF_DEVICE_UNSUPPORTED);
  EXPECT_THAT(prof_peek_device_error().text, HasSubstr("opencl has no way to"));
  EXPECT_TRUE(peek_device_error() && take_device_error() && !take_device_error());
  prof_device none{};
  EXPECT_STREQ(prof_device_status_text(prof_find_device("tpu:0", &none)), "the device is unknown");
  EXPECT_EQ(status_of(raise_device_error), PROF_DEVICE_UNKNOWN_NAME);
  EXPECT_EQ(status_of(raise_device_error), PROF_DEVICE_OK);
}

TEST_F(OpenCl, EachPairOfATimerHoldsItsKernel) {
  StreamTimer timer(Accelerator::find("opencl:0"));
  timer.reserve(5);
  Profiler profiler({.output = folder / "run.profdb"});
  profiler.start();
  for (const int turns : {300'000, 1000, 100'000}) {
    timer.start(queue);
    launch(turns);
    timer.stop();
  }
  const std::vector<std::int64_t> each = timer.each_ns();
  const std::vector<PlainSpan> kernels = spans_of(profiler.stop(), {.name = "spin"});
  ASSERT_EQ(std::tuple(each.size(), kernels.size(), timer.capacity()), std::tuple(3U, 3U, 5U));
  for (std::size_t pair = 0; pair < 3; ++pair)
    EXPECT_GE(each[pair], kernels[pair].end - kernels[pair].start);
  timer.shrink_to_fit();
  EXPECT_EQ(timer.total_ns(StreamTimer::Then::Reset), std::reduce(each.begin(), each.end()));
  EXPECT_EQ(std::tuple(timer.size(), timer.capacity(), timer.total_ns()), std::tuple(0U, 3U, 0));

  EXPECT_EQ(status_of([&] { timer.stop(); }), PROF_DEVICE_MISUSE);
  EXPECT_EQ(status_of([&] { timer.start(); }), PROF_DEVICE_FAILED);
  timer.start(queue);
  EXPECT_EQ(status_of([&] { timer.start(queue); }), PROF_DEVICE_MISUSE);
  EXPECT_EQ(status_of([&] { timer.total_ns(); }), PROF_DEVICE_MISUSE);
  timer.stop();
  EXPECT_GE(timer.total_ns(), 0);
}

TEST_F(OpenCl, AProfilerThatStartsLateGetsEachRecordingsKernelsAndTheirSource) {
  Profiler profiler({.output = folder / "run.profdb"});
  for (int recording = 1; recording <= 3; ++recording) {
    launch(1000);
    Accelerator::find("opencl:0").wait();
    profiler.start();
    for (int call = 0; call < recording; ++call) {
      const OperatorScope op("op", 7);
      launch(200'000);
    }
    const Trace trace = profiler.stop();
    EXPECT_THAT(rows_of(trace,
                        "select count(*), min(k.start_ns >= c.start_ns) from span k join span c on "
                        "c.id = k.parent where k.kind = 'kernel'"),
                ElementsAre(std::to_string(recording) + "|1"));
    EXPECT_EQ(trace.info().dropped_events, 0);
    EXPECT_EQ(trace.devices().at(0).name, Accelerator::find("opencl:0").properties().name);
    const OperatorCost cost = run_cost(trace).operators.at(0);
    EXPECT_THAT(rows_of(trace, "select sum(duration_ns) from kernel"),
                ElementsAre(std::to_string(cost.device_ns)));
    EXPECT_EQ(cost.placement, "opencl:0");
    const std::vector<KernelGroupInfo> groups =
        kernel_groups_of(trace, spans_of(trace, {.name = "spin"}).at(0).id);
    ASSERT_EQ(groups.size(), 1U);
    EXPECT_THAT(read_artifact(trace, groups[0].artifacts.at(0).id), HasSubstr("kernel void spin"));
  }
}

TEST_F(OpenCl, StopWaitsOnlySoLongAndCountsWhatItLeaves) {
  Profiler profiler(
      {.output = folder / "run.profdb", .device_timeout = std::chrono::milliseconds(20)});
  cl_event gate = clCreateUserEvent(context, nullptr);
  profiler.start();
  launch(1, gate);
  launch(1);
  EXPECT_THAT(rows_of(profiler.stop(), "select cause, count from loss"),
              ElementsAre("device_unfinished|2"));
  profiler.start();
  clSetUserEventStatus(gate, CL_COMPLETE);
  clReleaseEvent(gate);
  launch(1);
  clFinish(queue);
  EXPECT_THAT(rows_of(profiler.stop(), "select count(*), (select count(*) from loss) from kernel"),
              ElementsAre("1|0"));
}

TEST_F(OpenCl, HostAndDevicesHaveTheirOwnSwitches) {
  for (const bool host : {true, false}) {
    Profiler profiler(
        {.output = folder / "run.profdb", .replace = true, .host = host, .devices = !host});
    profiler.start();
    {
      PROF_SCOPE("scope");
      launch(1);
      clFinish(queue);
    }
    EXPECT_EQ(rows_of(profiler.stop(), "select group_concat(distinct kind) from span").at(0),
              host ? "scope" : "runtime,kernel");
  }
}

TEST_F(OpenCl, ABuildThatFailsKeepsItsLog) {
  build("kernel void broken() { undeclared = 1; }");
  Profiler profiler({.output = folder / "run.profdb"});
  profiler.start();
  EXPECT_THAT(
      rows_of(
          profiler.stop(),
          "select command, content like '%undeclared%' from artifact where failure is not null"),
      ElementsAre("clBuildProgram -DX|1"));
}

}  // namespace
}  // namespace prof::test
