#include "device.hpp"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <prof/devices.hpp>
#include <prof/metrics.hpp>
#include <prof/prof.hpp>

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "kernel_compiler.hpp"

namespace sample {
namespace {

cl_device_id device = nullptr;
cl_context context = nullptr;
std::optional<prof::Accelerator> accelerator;

struct KernelCache {
  std::mutex mutex;
  std::map<std::string, cl_program> programs;
  std::uint64_t hits = 0;
  prof::metrics::Gauge<1> seconds{"kernel_seconds",
                                  "One launch of each kernel, as the device timed it", "kernel"};
};

KernelCache& cache() {
  static KernelCache kernels;
  return kernels;
}

void check(cl_int error) {
  if (error != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(error));
}

template <auto Release, class Create, class... Args>
auto make(Create create, Args... args) {
  cl_int error = CL_SUCCESS;
  auto* object = create(args..., &error);
  check(error);
  const auto release = [](auto* owned) { Release(owned); };
  return std::unique_ptr<std::remove_pointer_t<decltype(object)>, decltype(release)>(object);
}

std::size_t bytes_of(const Tensor& tensor) { return tensor.values.size() * sizeof(float); }

auto make_buffer(const Tensor& tensor) {
  return make<clReleaseMemObject>(clCreateBuffer, context, cl_mem_flags{CL_MEM_READ_WRITE},
                                  bytes_of(tensor), nullptr);
}

cl_program build(const KernelSource& source) {
  const char* text = source.text.c_str();
  auto program = make<clReleaseProgram>(clCreateProgramWithSource, context, 1U, &text, nullptr);
  if (clBuildProgram(program.get(), 1, &device, "", nullptr, nullptr) == CL_SUCCESS)
    return program.release();
  std::array<char, 1 << 16> log{};
  clGetProgramBuildInfo(program.get(), device, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(),
                        nullptr);
  source.group.fail(
      prof::ArtifactKind::Binary,
      {.message = "it did not build", .command = "clBuildProgram", .log = log.data()});
  throw std::runtime_error(source.name + " did not build");
}

cl_program program_for(const std::string& name, const std::string& op, std::int64_t inner,
                       const std::string& label) {
  const std::scoped_lock lock(cache().mutex);
  cl_program& program = cache().programs[name];
  if (program == nullptr) return program = build(generate_kernel(op, inner, label));
  ++cache().hits;
  return program;
}

// The first of each thread's launches of a kernel warms it up, and the second is timed.
template <class Launch>
void launch_and_time(const std::string& name, cl_command_queue queue, const prof::Accelerator& on,
                     Launch launch) {
  thread_local std::map<std::string, long> launches;
  if (++launches[name] != 2) return launch();
  prof::StreamTimer timer(on);
  timer.start(queue);
  launch();
  timer.stop();
  cache().seconds(name).set(static_cast<double>(timer.total_ns()) / 1e9);
}

}  // namespace

// prof numbers the devices of all platforms in turn, as this does.
std::optional<std::string> open_device() {
  std::vector<cl_device_id> devices;
  std::array<cl_platform_id, 16> platforms{};
  clGetPlatformIDs(platforms.size(), platforms.data(), nullptr);
  for (cl_platform_id platform : platforms) {
    std::array<cl_device_id, 64> found{};
    cl_uint count = 0;
    if (platform != nullptr && clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, found.size(),
                                              found.data(), &count) == CL_SUCCESS)
      devices.insert(devices.end(), found.begin(),
                     found.begin() + std::min<cl_uint>(count, found.size()));
  }
  for (std::size_t number = 0; number < devices.size(); ++number) {
    const auto candidate = prof::Accelerator::find("opencl:" + std::to_string(number));
    if (!accelerator || candidate.properties().is_gpu > accelerator->properties().is_gpu)
      accelerator = candidate;
  }
  if (!accelerator) return std::nullopt;
  device = devices[accelerator->ordinal()];
  context =
      make<clReleaseContext>(clCreateContext, nullptr, 1U, &device, nullptr, nullptr).release();
  return accelerator->properties().name;
}

void report_kernel_cache() {
  if (!accelerator) return;
  const std::scoped_lock lock(cache().mutex);
  prof::tuning_cache("kernels", cache().programs.size(), cache().hits, cache().programs.size());
}

std::optional<Tensor> run_on_device(const std::string& op, Inputs inputs) {
  const Tensor& a = *inputs.front();
  const Tensor& b = *inputs.back();
  const std::optional<std::string> name = kernel_name(op, a.columns);
  if (!accelerator || !name) return std::nullopt;
  // A queue for each worker, so that operators overlap on the device as they do on the host.
  thread_local const auto queue =
      make<clReleaseCommandQueue>(clCreateCommandQueue, context, device,
                                  cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE});
  const auto kernel = make<clReleaseKernel>(
      clCreateKernel, program_for(*name, op, a.columns, accelerator->label()), name->c_str());

  Tensor result(a.rows, b.columns);
  const std::array buffers{make_buffer(result), make_buffer(a), make_buffer(b)};
  for (cl_uint index = 0; index < buffers.size(); ++index) {
    cl_mem buffer = buffers[index].get();
    check(clSetKernelArg(kernel.get(), index, sizeof(cl_mem), &buffer));
    if (index == 0 || index > inputs.size()) continue;
    PROF_SCOPE("copy input", prof::Kind::DataTransform, prof::Level::Operator);
    const Tensor& input = *inputs[index - 1];
    check(clEnqueueWriteBuffer(queue.get(), buffer, CL_FALSE, 0, bytes_of(input),
                               input.values.data(), 0, nullptr, nullptr));
  }
  const std::array threads{static_cast<std::size_t>(result.columns),
                           static_cast<std::size_t>(result.rows)};
  const std::array<std::size_t, 2> block{16, 8};
  launch_and_time(*name, queue.get(), *accelerator, [&] {
    check(clEnqueueNDRangeKernel(queue.get(), kernel.get(), 2, nullptr, threads.data(),
                                 block.data(), 0, nullptr, nullptr));
  });
  check(clEnqueueReadBuffer(queue.get(), buffers[0].get(), CL_TRUE, 0, bytes_of(result),
                            result.values.data(), 0, nullptr, nullptr));
  return result;
}

}  // namespace sample
