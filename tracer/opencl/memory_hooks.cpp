// Buffers, images and shared virtual memory, as allocations.
#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "tracer/opencl/layer.hpp"

namespace prof::opencl {
namespace {

// Memory belongs to a context, and is listed under its first device.
std::uint32_t device_of(cl_context context) {
  std::array<cl_device_id, 64> devices{};
  api.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices.data(), nullptr);
  return number_of(devices[0]);
}

prof_activity allocated(cl_context context, prof_memory_kind kind, const void* handle,
                        std::size_t bytes) {
  prof_activity activity{.correlation = Call::correlate(),
                         .start_ns = backend::monotonic_ns(),
                         .bytes = bytes,
                         .handle = reinterpret_cast<std::uintptr_t>(handle)};
  activity.work.kind = PROF_WORK_ALLOCATE;
  activity.work.device = device_of(context);
  activity.work.target = kind;
  activity.work.on_host_clock = 1;
  layer->host.submit(&layer->host, &activity);
  return activity;
}

void freed(prof_activity activity) {
  activity.work.kind = PROF_WORK_FREE;
  activity.correlation = 0;
  activity.start_ns = backend::monotonic_ns();
  layer->host.submit(&layer->host, &activity);
}

// The memory goes when the last command that uses it is done, which the driver tells us.
template <class Create>
cl_mem create(std::string_view name, cl_context context, prof_memory_kind kind,
              std::optional<std::size_t> asked, cl_int* result, Create make) {
  const Call call(name);
  if (asked) call.arg("bytes", static_cast<std::int64_t>(*asked));
  cl_mem memory = call.create(result, make);
  if (memory == nullptr || !call.is_recorded()) return memory;
  keep_books([&] {
    auto* allocation = new prof_activity(allocated(
        context, kind, memory, info_of<std::size_t>(api.clGetMemObjectInfo, memory, CL_MEM_SIZE)));
    const auto on_destroyed = [](cl_mem, void* kept) {
      freed(*std::unique_ptr<prof_activity>(static_cast<prof_activity*>(kept)));
    };
    if (api.clSetMemObjectDestructorCallback(memory, on_destroyed, allocation) != CL_SUCCESS)
      delete allocation;
  });
  return memory;
}

// Each of these calls takes the place for its error last.
template <class Function, class... Arguments>
cl_mem create_image(std::string_view name, Function real, cl_context context, Arguments... rest) {
  cl_int* result = std::get<sizeof...(rest) - 1>(std::tuple(rest...));
  return create(name, context, PROF_MEMORY_ARRAY, std::nullopt, result,
                [&](cl_int* error) { return call_with_last(real, error, context, rest...); });
}

// By address. Never destroyed, like the layer.
struct SharedMemory {
  std::mutex mutex;
  std::map<std::uintptr_t, prof_activity> blocks;
};

SharedMemory& shared_memory() {
  static auto* const all = new SharedMemory;
  return *all;
}

void* allocate_shared(cl_context context, cl_svm_mem_flags flags, std::size_t bytes,
                      unsigned alignment) {
  const Call call("clSVMAlloc");
  call.arg("bytes", static_cast<std::int64_t>(bytes));
  void* address = api.clSVMAlloc(context, flags, bytes, alignment);
  if (address == nullptr) {
    call.note(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    return nullptr;
  }
  keep_books([&] {
    const prof_activity allocation = allocated(context, PROF_MEMORY_MANAGED, address, bytes);
    const std::scoped_lock lock(shared_memory().mutex);
    shared_memory().blocks[allocation.handle] = allocation;
  });
  return address;
}

void forget_shared(void* address) {
  keep_books([=] {
    const std::scoped_lock lock(shared_memory().mutex);
    if (const auto block =
            shared_memory().blocks.extract(reinterpret_cast<std::uintptr_t>(address)))
      freed(block.mapped());
  });
}

}  // namespace

bool is_shared_memory(const void* address) {
  const std::scoped_lock lock(shared_memory().mutex);
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  auto block = shared_memory().blocks.upper_bound(number);
  if (block == shared_memory().blocks.begin()) return false;
  --block;
  return number - block->first < block->second.bytes;
}

void hook_memory(cl_icd_dispatch& table) {
  table.clCreateBuffer = [](cl_context context, cl_mem_flags flags, std::size_t bytes, void* data,
                            cl_int* result) {
    return create("clCreateBuffer", context, PROF_MEMORY_DEVICE, bytes, result, [=](cl_int* error) {
      return api.clCreateBuffer(context, flags, bytes, data, error);
    });
  };
  table.clCreateBufferWithProperties = [](cl_context context, const cl_mem_properties* properties,
                                          cl_mem_flags flags, std::size_t bytes, void* data,
                                          cl_int* result) {
    return create("clCreateBufferWithProperties", context, PROF_MEMORY_DEVICE, bytes, result,
                  [=](cl_int* error) {
                    return api.clCreateBufferWithProperties(context, properties, flags, bytes, data,
                                                            error);
                  });
  };
  table.clCreateImage = [](cl_context context, auto... shape_and_data) {
    return create_image("clCreateImage", api.clCreateImage, context, shape_and_data...);
  };
  table.clCreateImage2D = [](cl_context context, auto... shape_and_data) {
    return create_image("clCreateImage2D", api.clCreateImage2D, context, shape_and_data...);
  };
  table.clCreateImage3D = [](cl_context context, auto... shape_and_data) {
    return create_image("clCreateImage3D", api.clCreateImage3D, context, shape_and_data...);
  };
  table.clSVMAlloc = allocate_shared;
  table.clSVMFree = [](cl_context context, void* address) {
    const Call call("clSVMFree");
    forget_shared(address);
    api.clSVMFree(context, address);
  };
  table.clEnqueueSVMFree = [](cl_command_queue queue, cl_uint count, void** addresses,
                              auto own_free, auto... rest) {
    const Call call("clEnqueueSVMFree");
    const cl_int error = api.clEnqueueSVMFree(queue, count, addresses, own_free, rest...);
    // A program's own function calls clSVMFree, if it frees them at all.
    if (error == CL_SUCCESS && own_free == nullptr)
      std::for_each_n(addresses, count, forget_shared);
    return call.note(error);
  };
}

}  // namespace prof::opencl
