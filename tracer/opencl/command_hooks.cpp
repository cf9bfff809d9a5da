// The calls that put work on a queue.
#include <algorithm>
#include <cstring>
#include <tuple>

#include "tracer/opencl/layer.hpp"

namespace prof::opencl {
namespace {

// `enqueue` takes where to put the event. `describe` fills in the activity once that has succeeded,
// and so once the arguments are known to be sound.
template <class Enqueue, class Describe>
cl_int trace(std::string_view name, cl_command_queue queue, cl_event* wanted, bool blocks,
             Enqueue enqueue, Describe describe) {
  Command command{};
  {
    const Call call(name);
    const std::optional<Queue> known =
        call.is_recorded() ? layer->queues.find(queue) : std::nullopt;
    if (!known) return call.note(enqueue(wanted));
    command.activity.correlation = Call::correlate();
    command.activity.work.device = known->device;
    command.activity.work.stream = known->stream;
    command.is_in_order = known->is_in_order;
    command.called_ns = backend::monotonic_ns();
    const cl_int error = enqueue(wanted != nullptr ? wanted : &command.event);
    command.returned_ns = backend::monotonic_ns();
    if (error != CL_SUCCESS) return call.note(error);
  }
  if (wanted != nullptr) api.clRetainEvent(command.event = *wanted);
  keep_books([&] {
    describe(command.activity);
    layer->commands.add(command);
    if (blocks) layer->commands.submit_waited_for();
  });
  return CL_SUCCESS;
}

void describe_kernel(prof_activity& activity, cl_kernel kernel, cl_uint dimensions,
                     const std::size_t* global, const std::size_t* local) {
  const Kernel known = layer->kernels.find(kernel).value_or(Kernel{.name = "kernel", .program = 0});
  activity.name = known.name;
  activity.work.kind = PROF_WORK_KERNEL;
  activity.work.program = known.program;
  for (cl_uint axis = 0; axis < 3; ++axis) {
    const std::size_t block =
        local != nullptr && axis < dimensions ? std::max<std::size_t>(local[axis], 1) : 1;
    const std::size_t threads = global != nullptr && axis < dimensions ? global[axis] : 1;
    activity.work.block[axis] = local != nullptr ? static_cast<std::uint32_t>(block) : 0;
    activity.work.grid[axis] = static_cast<std::uint32_t>(
        std::min<std::size_t>((threads + block - 1) / block, UINT32_MAX));
  }
}

void describe_copy(prof_activity& activity, prof_memory_kind source, prof_memory_kind target,
                   std::size_t bytes) {
  activity.work.kind = PROF_WORK_COPY;
  activity.work.source = source;
  activity.work.target = target;
  if (source == PROF_MEMORY_PAGEABLE) {
    activity.work.direction =
        target == PROF_MEMORY_PAGEABLE ? PROF_HOST_TO_HOST : PROF_HOST_TO_DEVICE;
  } else {
    activity.work.direction =
        target == PROF_MEMORY_PAGEABLE ? PROF_DEVICE_TO_HOST : PROF_DEVICE_TO_DEVICE;
  }
  activity.bytes = bytes;
}

void describe_fill(prof_activity& activity, prof_memory_kind target, const void* pattern,
                   std::size_t pattern_size, std::size_t bytes) {
  activity.work.kind = PROF_WORK_FILL;
  activity.work.target = target;
  std::memcpy(&activity.work.fill_value, pattern,
              std::min(pattern_size, sizeof activity.work.fill_value));
  activity.bytes = bytes;
}

std::size_t volume(const std::size_t* region) { return region[0] * region[1] * region[2]; }

std::size_t bytes_in(cl_mem image, const std::size_t* region) {
  return volume(region) * info_of<std::size_t>(api.clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE);
}

constexpr prof_memory_kind kHost = PROF_MEMORY_PAGEABLE;
constexpr prof_memory_kind kBuffer = PROF_MEMORY_DEVICE;
constexpr prof_memory_kind kImage = PROF_MEMORY_ARRAY;

// A hook for a call whose last argument is the event. `describe` gets the activity and those after
// the queue.
template <auto Entry, class Describe, class... Args>
void hook(cl_int (*&slot)(cl_command_queue, Args...), std::string_view name, int blocking_position,
          Describe /*describe*/) {
  static const std::string_view call_name = name;
  static const int position = blocking_position;
  slot = [](cl_command_queue queue, Args... args) {
    const std::tuple arguments(args...);
    cl_event* event = std::get<sizeof...(Args) - 1>(arguments);
    const auto is_true = [](auto value) { return value != decltype(value){}; };
    const bool blocks = (position == 0 && is_true(std::get<0>(arguments))) ||
                        (position == 1 && is_true(std::get<1>(arguments)));
    const auto enqueue = [&](cl_event* result) {
      return call_with_last(api.*Entry, result, queue, args...);
    };
    return trace(call_name, queue, event, blocks, enqueue,
                 [&](prof_activity& activity) { Describe()(activity, args...); });
  };
}

constexpr int kNeverBlocks = -1;
#define PROF_HOOK(name, blocking_position, ...) \
  hook<&cl_icd_dispatch::name>(table.name, #name, blocking_position, __VA_ARGS__)

using Size = std::size_t;
using Sizes = const std::size_t*;

void hook_kernels_and_buffers(cl_icd_dispatch& table) {
  PROF_HOOK(clEnqueueNDRangeKernel, kNeverBlocks,
            [](auto& out, cl_kernel kernel, cl_uint dimensions, Sizes, Sizes global, Sizes local,
               auto...) { describe_kernel(out, kernel, dimensions, global, local); });
  PROF_HOOK(clEnqueueTask, kNeverBlocks, [](auto& out, cl_kernel kernel, auto...) {
    describe_kernel(out, kernel, 0, nullptr, nullptr);
  });
  PROF_HOOK(clEnqueueReadBuffer, 1, [](auto& out, cl_mem, cl_bool, Size, Size bytes, auto...) {
    describe_copy(out, kBuffer, kHost, bytes);
  });
  PROF_HOOK(clEnqueueWriteBuffer, 1, [](auto& out, cl_mem, cl_bool, Size, Size bytes, auto...) {
    describe_copy(out, kHost, kBuffer, bytes);
  });
  PROF_HOOK(clEnqueueCopyBuffer, kNeverBlocks,
            [](auto& out, cl_mem, cl_mem, Size, Size, Size bytes, auto...) {
              describe_copy(out, kBuffer, kBuffer, bytes);
            });
  PROF_HOOK(clEnqueueReadBufferRect, 1,
            [](auto& out, cl_mem, cl_bool, Sizes, Sizes, Sizes region, auto...) {
              describe_copy(out, kBuffer, kHost, volume(region));
            });
  PROF_HOOK(clEnqueueWriteBufferRect, 1,
            [](auto& out, cl_mem, cl_bool, Sizes, Sizes, Sizes region, auto...) {
              describe_copy(out, kHost, kBuffer, volume(region));
            });
  PROF_HOOK(clEnqueueCopyBufferRect, kNeverBlocks,
            [](auto& out, cl_mem, cl_mem, Sizes, Sizes, Sizes region, auto...) {
              describe_copy(out, kBuffer, kBuffer, volume(region));
            });
  PROF_HOOK(clEnqueueFillBuffer, kNeverBlocks,
            [](auto& out, cl_mem, const void* pattern, Size pattern_size, Size, Size bytes,
               auto...) { describe_fill(out, kBuffer, pattern, pattern_size, bytes); });
  PROF_HOOK(clEnqueueSVMMemcpy, 0,
            [](auto& out, cl_bool, void* target, const void* source, Size bytes, auto...) {
              const auto kind_of = [](const void* address) {
                return is_shared_memory(address) ? PROF_MEMORY_MANAGED : kHost;
              };
              describe_copy(out, kind_of(source), kind_of(target), bytes);
            });
  PROF_HOOK(clEnqueueSVMMemFill, kNeverBlocks,
            [](auto& out, void*, const void* pattern, Size pattern_size, Size bytes, auto...) {
              describe_fill(out, PROF_MEMORY_MANAGED, pattern, pattern_size, bytes);
            });
}

void hook_images(cl_icd_dispatch& table) {
  PROF_HOOK(clEnqueueReadImage, 1,
            [](auto& out, cl_mem image, cl_bool, Sizes, Sizes region, auto...) {
              describe_copy(out, kImage, kHost, bytes_in(image, region));
            });
  PROF_HOOK(clEnqueueWriteImage, 1,
            [](auto& out, cl_mem image, cl_bool, Sizes, Sizes region, auto...) {
              describe_copy(out, kHost, kImage, bytes_in(image, region));
            });
  PROF_HOOK(clEnqueueCopyImage, kNeverBlocks,
            [](auto& out, cl_mem image, cl_mem, Sizes, Sizes, Sizes region, auto...) {
              describe_copy(out, kImage, kImage, bytes_in(image, region));
            });
  PROF_HOOK(clEnqueueCopyImageToBuffer, kNeverBlocks,
            [](auto& out, cl_mem image, cl_mem, Sizes, Sizes region, auto...) {
              describe_copy(out, kImage, kBuffer, bytes_in(image, region));
            });
  PROF_HOOK(clEnqueueCopyBufferToImage, kNeverBlocks,
            [](auto& out, cl_mem, cl_mem image, Size, Sizes, Sizes region, auto...) {
              describe_copy(out, kBuffer, kImage, bytes_in(image, region));
            });
  PROF_HOOK(clEnqueueFillImage, kNeverBlocks,
            [](auto& out, cl_mem image, const void* color, Sizes, Sizes region, auto...) {
              describe_fill(out, kImage, color, sizeof(float), bytes_in(image, region));
            });
}

// A map brings the data to the host unless it is to be overwritten, and an unmap takes back what
// was mapped for writing.
template <class Map>
void* trace_map(std::string_view name, cl_command_queue queue, cl_bool blocks, cl_map_flags flags,
                cl_event* event, cl_int* result, prof_memory_kind kind, auto bytes, Map map) {
  void* address = nullptr;
  const auto enqueue = [&](cl_event* own_event) {
    cl_int error = CL_SUCCESS;
    address = map(own_event, &error);
    return error;
  };
  const cl_int error =
      trace(name, queue, event, blocks != 0, enqueue, [&](prof_activity& activity) {
        describe_copy(activity, kind, kHost,
                      (flags & CL_MAP_WRITE_INVALIDATE_REGION) != 0 ? 0 : bytes());
        activity.work.target = PROF_MEMORY_MAPPED;
        if (flags != CL_MAP_READ) layer->written_maps.add(address, bytes());
      });
  if (result != nullptr) *result = error;
  return address;
}

void hook_maps(cl_icd_dispatch& table) {
  table.clEnqueueMapBuffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                cl_map_flags flags, Size offset, Size bytes, cl_uint count,
                                const cl_event* after, cl_event* event, cl_int* result) {
    return trace_map(
        "clEnqueueMapBuffer", queue, blocks, flags, event, result, kBuffer, [=] { return bytes; },
        [&](cl_event* own, cl_int* error) {
          return api.clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, bytes, count, after,
                                        own, error);
        });
  };
  table.clEnqueueMapImage = [](cl_command_queue queue, cl_mem image, cl_bool blocks,
                               cl_map_flags flags, Sizes origin, Sizes region, Size* row_pitch,
                               Size* slice_pitch, cl_uint count, const cl_event* after,
                               cl_event* event, cl_int* result) {
    return trace_map(
        "clEnqueueMapImage", queue, blocks, flags, event, result, kImage,
        [=] { return bytes_in(image, region); },
        [&](cl_event* own, cl_int* error) {
          return api.clEnqueueMapImage(queue, image, blocks, flags, origin, region, row_pitch,
                                       slice_pitch, count, after, own, error);
        });
  };
  PROF_HOOK(clEnqueueUnmapMemObject, kNeverBlocks, [](auto& out, cl_mem, void* address, auto...) {
    describe_copy(out, kHost, kBuffer, layer->written_maps.release(address).value_or(0));
    out.work.source = PROF_MEMORY_MAPPED;
  });
}

}  // namespace

void hook_commands(cl_icd_dispatch& table) {
  hook_kernels_and_buffers(table);
  hook_images(table);
  hook_maps(table);
}

}  // namespace prof::opencl
