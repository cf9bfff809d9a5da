// Uses OpenCL alone, with nothing of prof's: opencl-user SCENARIO [COUNT]
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

constexpr std::size_t kCount = 1024;
constexpr std::size_t kBytes = kCount * sizeof(int);

void check(cl_int error) {
  if (error == CL_SUCCESS) return;
  std::fprintf(stderr, "OpenCL error %d\n", error);
  std::exit(1);
}

struct Session {
  explicit Session(cl_command_queue_properties properties = 0) {
    cl_platform_id platform = nullptr;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueue(context, device, properties, nullptr);
    std::array source{"kernel void increment(global int* values) ",
                      "{ ++values[get_global_id(0)]; }"};
    cl_program program = clCreateProgramWithSource(context, 2, source.data(), nullptr, nullptr);
    check(clBuildProgram(program, 1, &device, "-DUNUSED", nullptr, nullptr));
    kernel = clCreateKernel(program, "increment", nullptr);
    check(clReleaseProgram(program));
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, kBytes, nullptr, nullptr);
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
  }

  void launch(cl_command_queue on, cl_event* event = nullptr, cl_event after = nullptr,
              std::size_t threads = kCount) const {
    const std::size_t block = 64;
    check(clEnqueueNDRangeKernel(on, kernel, 1, nullptr, &threads, &block, after != nullptr ? 1 : 0,
                                 after != nullptr ? &after : nullptr, event));
  }

  cl_device_id device = nullptr;
  cl_context context;
  cl_command_queue queue;
  cl_kernel kernel;
  cl_mem buffer;
};

void transfers(const Session& session) {
  std::vector<int> host(kCount);
  const int seven = 7;
  cl_mem other = clCreateBuffer(session.context, CL_MEM_READ_WRITE, 2 * kBytes, nullptr, nullptr);
  check(clEnqueueWriteBuffer(session.queue, session.buffer, CL_FALSE, 0, kBytes, host.data(), 0,
                             nullptr, nullptr));
  check(clEnqueueFillBuffer(session.queue, other, &seven, sizeof seven, 0, 2 * kBytes, 0, nullptr,
                            nullptr));
  check(clEnqueueCopyBuffer(session.queue, other, session.buffer, 0, 0, kBytes / 2, 0, nullptr,
                            nullptr));
  check(clReleaseMemObject(other));
  for (int launch = 0; launch < 10; ++launch) session.launch(session.queue);
  check(clEnqueueReadBuffer(session.queue, session.buffer, CL_TRUE, 0, kBytes / 4, host.data(), 0,
                            nullptr, nullptr));
  void* mapped = clEnqueueMapBuffer(session.queue, session.buffer, CL_TRUE, CL_MAP_WRITE, 0, 64, 0,
                                    nullptr, nullptr, nullptr);
  check(clEnqueueUnmapMemObject(session.queue, session.buffer, mapped, 0, nullptr, nullptr));

  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
  const cl_image_desc shape{
      .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 4};
  cl_mem image =
      clCreateImage(session.context, CL_MEM_READ_WRITE, &format, &shape, nullptr, nullptr);
  const std::array<std::size_t, 3> origin{};
  const std::array<std::size_t, 3> region{8, 4, 1};
  check(clEnqueueWriteImage(session.queue, image, CL_FALSE, origin.data(), region.data(), 0, 0,
                            host.data(), 0, nullptr, nullptr));
  check(clFinish(session.queue));

  cl_int made = CL_INVALID_VALUE;
  clCreateImage2D(session.context, CL_MEM_READ_WRITE, &format, 4, 4, 0, nullptr, &made);
  check(made);
  void* shared = clSVMAlloc(session.context, CL_MEM_READ_WRITE, 512, 0);
  check(clEnqueueSVMFree(session.queue, 1, &shared, nullptr, nullptr, 0, nullptr, nullptr));
  check(clFinish(session.queue));

  cl_int refused = CL_SUCCESS;
  clCreateBuffer(session.context, CL_MEM_READ_WRITE, std::size_t{1} << 50, nullptr, &refused);
  const cl_int invalid = clEnqueueNDRangeKernel(session.queue, session.kernel, 9, nullptr,
                                                region.data(), nullptr, 0, nullptr, nullptr);
  std::printf("%d %d %d\n", host[0], refused, invalid);
}

// Prints all that could give away that profiling has been turned on.
void introspect(const Session& session) {
  const std::array<cl_queue_properties, 3> list{CL_QUEUE_PROPERTIES,
                                                CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
  for (cl_command_queue queue :
       {session.queue,
        clCreateCommandQueueWithProperties(session.context, session.device, nullptr, nullptr),
        clCreateCommandQueueWithProperties(session.context, session.device, list.data(),
                                           nullptr)}) {
    cl_command_queue_properties properties = 0;
    std::array<cl_queue_properties, 8> array{};
    std::size_t size = 0;
    check(
        clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, nullptr));
    check(
        clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof array, array.data(), &size));
    cl_event event = nullptr;
    session.launch(queue, &event);
    check(clWaitForEvents(1, &event));
    check(clReleaseCommandQueue(queue));
    cl_ulong time = 0;
    std::printf(
        "%lu %zu %lu %d\n", properties, size, array[1],
        clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr));
    check(clReleaseEvent(event));
  }
}

cl_ulong duration_of(cl_event event) {
  std::array<cl_ulong, 2> times{};
  check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof(cl_ulong), times.data(),
                                nullptr));
  check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof(cl_ulong), &times[1],
                                nullptr));
  check(clReleaseEvent(event));
  return times[1] - times[0];
}

// Prints the nanoseconds for each launch and, if it profiles them itself, their total duration.
void loop(const Session& session, long count, bool profiles) {
  session.launch(session.queue, nullptr, nullptr, 64);
  check(clFinish(session.queue));
  std::array<cl_event, 100> events{};
  cl_ulong total = 0;
  const auto start = std::chrono::steady_clock::now();
  for (long done = 0; done < count; done += std::ssize(events)) {
    for (cl_event& event : events)
      session.launch(session.queue, profiles ? &event : nullptr, nullptr, 64);
    check(clFinish(session.queue));
    for (cl_event event : events) total += profiles ? duration_of(event) : 0;
  }
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  std::printf("%.0f %lu\n", time.count() / static_cast<double>(count), total);
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string scenario = argc > 1 ? argv[1] : "";
  const long count = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 0;
  const Session session(scenario == "profiled_loop" ? CL_QUEUE_PROFILING_ENABLE : 0);
  if (scenario == "transfers") transfers(session);
  if (scenario == "introspect") introspect(session);
  if (scenario.ends_with("loop")) loop(session, count, scenario == "profiled_loop");
  if (scenario == "killed_loop") std::raise(SIGKILL);
  if (scenario == "never_runs")
    session.launch(session.queue, nullptr, clCreateUserEvent(session.context, nullptr));
}
