#include "device.hpp"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <array>
#include <memory>
#include <stdexcept>

namespace sample {
namespace {

// Each has one thread for each value of its result.
constexpr const char* kSource = R"(
#define KERNEL(name) kernel void name(global float* out, global const float* a, global const float* b, int inner)
#define ROW get_global_id(1)
#define COLUMN get_global_id(0)
#define AT (ROW * get_global_size(0) + COLUMN)

KERNEL(matmul_kernel) {
  float sum = 0;
  for (int i = 0; i < inner; ++i) sum += a[ROW * inner + i] * b[i * get_global_size(0) + COLUMN];
  out[AT] = sum;
}
KERNEL(relu_kernel) { out[AT] = max(a[AT], 0.0f); }
KERNEL(relu_gradient_kernel) { out[AT] = b[AT] > 0 ? a[AT] : 0; }
)";

cl_device_id device = nullptr;
cl_context context = nullptr;
cl_program program = nullptr;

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

}  // namespace

std::optional<std::string> open_device() {
  std::array<cl_platform_id, 16> platforms{};
  clGetPlatformIDs(platforms.size(), platforms.data(), nullptr);
  for (const cl_device_type type :
       std::array<cl_device_type, 2>{CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL}) {
    for (cl_platform_id platform : platforms) {
      if (platform != nullptr && device == nullptr)
        clGetDeviceIDs(platform, type, 1, &device, nullptr);
    }
  }
  if (device == nullptr) return std::nullopt;
  const char* source = kSource;
  context =
      make<clReleaseContext>(clCreateContext, nullptr, 1U, &device, nullptr, nullptr).release();
  program =
      make<clReleaseProgram>(clCreateProgramWithSource, context, 1U, &source, nullptr).release();
  check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
  std::array<char, 256> name{};
  clGetDeviceInfo(device, CL_DEVICE_NAME, name.size() - 1, name.data(), nullptr);
  return name.data();
}

std::optional<Tensor> run_on_device(const std::string& op, Inputs inputs) {
  if (program == nullptr || (op != "matmul" && op != "relu" && op != "relu_gradient"))
    return std::nullopt;
  // A queue for each worker, so that operators overlap on the device as they do on the host.
  thread_local const auto queue = make<clReleaseCommandQueue>(clCreateCommandQueue, context, device,
                                                              cl_command_queue_properties{});
  const auto kernel = make<clReleaseKernel>(clCreateKernel, program, (op + "_kernel").c_str());

  const Tensor& a = *inputs.front();
  const Tensor& b = *inputs.back();
  Tensor result(a.rows, b.columns);
  const std::array buffers{make_buffer(result), make_buffer(a), make_buffer(b)};
  for (cl_uint index = 0; index < buffers.size(); ++index) {
    cl_mem buffer = buffers[index].get();
    check(clSetKernelArg(kernel.get(), index, sizeof(cl_mem), &buffer));
    if (index == 0 || index > inputs.size()) continue;
    const Tensor& input = *inputs[index - 1];
    check(clEnqueueWriteBuffer(queue.get(), buffer, CL_FALSE, 0, bytes_of(input),
                               input.values.data(), 0, nullptr, nullptr));
  }
  const auto inner = static_cast<cl_int>(a.columns);
  check(clSetKernelArg(kernel.get(), 3, sizeof inner, &inner));
  const std::array threads{static_cast<std::size_t>(result.columns),
                           static_cast<std::size_t>(result.rows)};
  const std::array<std::size_t, 2> block{16, 8};
  check(clEnqueueNDRangeKernel(queue.get(), kernel.get(), 2, nullptr, threads.data(), block.data(),
                               0, nullptr, nullptr));
  check(clEnqueueReadBuffer(queue.get(), buffers[0].get(), CL_TRUE, 0, bytes_of(result),
                            result.values.data(), 0, nullptr, nullptr));
  return result;
}

}  // namespace sample
