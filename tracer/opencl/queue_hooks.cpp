// Turns profiling on for every queue, and hides that from a program that did not ask for it.
#include <algorithm>
#include <span>
#include <utility>

#include "tracer/opencl/layer.hpp"

namespace prof::opencl {
namespace {

using Properties = std::vector<cl_queue_properties>;

void add_queue(cl_command_queue queue, cl_device_id device, cl_command_queue_properties asked,
               const Properties& list) {
  if (queue == nullptr) return;
  keep_books([&] {
    layer->queues.add(queue,
                      {.device = number_of(device),
                       .stream = ++layer->stream_count,
                       .is_in_order = (asked & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0});
    layer->quiet_queues.release(queue);
    if ((asked & CL_QUEUE_PROFILING_ENABLE) == 0) layer->quiet_queues.add(queue, list);
  });
}

cl_command_queue create(cl_context context, cl_device_id device, cl_command_queue_properties asked,
                        cl_int* result) {
  cl_command_queue queue = Call("clCreateCommandQueue").create(result, [&](cl_int* error) {
    return api.clCreateCommandQueue(context, device, asked | CL_QUEUE_PROFILING_ENABLE, error);
  });
  add_queue(queue, device, asked, {});
  return queue;
}

cl_command_queue create_with_properties(cl_context context, cl_device_id device,
                                        const cl_queue_properties* given, cl_int* result) {
  // Pairs of a key and a value, then 0. No real list comes near this size.
  std::array<cl_queue_properties, 64> changed{CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE};
  std::size_t size = 2;
  std::size_t given_size = 0;
  cl_command_queue_properties asked = 0;
  for (; given != nullptr && given[given_size] != 0 && size + 2 < changed.size(); given_size += 2) {
    if (given[given_size] == CL_QUEUE_PROPERTIES) {
      changed[1] |= asked = given[given_size + 1];
    } else {
      std::copy_n(given + given_size, 2,
                  changed.begin() + static_cast<std::ptrdiff_t>(std::exchange(size, size + 2)));
    }
  }
  // The host cannot enqueue on a queue that lives on the device.
  const bool is_left_alone =
      (asked & CL_QUEUE_ON_DEVICE) != 0 || (given != nullptr && given[given_size] != 0);
  cl_command_queue queue =
      Call("clCreateCommandQueueWithProperties").create(result, [&](cl_int* error) {
        return api.clCreateCommandQueueWithProperties(
            context, device,
            is_left_alone || (asked & CL_QUEUE_PROFILING_ENABLE) != 0 ? given : changed.data(),
            error);
      });
  if (!is_left_alone) {
    keep_books([&] {
      add_queue(queue, device, asked,
                given != nullptr ? Properties(given, given + given_size + 1) : Properties());
    });
  }
  return queue;
}

cl_int get_queue_info(cl_command_queue queue, cl_command_queue_info what, std::size_t room,
                      void* value, std::size_t* size) {
  std::optional<Properties> asked;
  if (what == CL_QUEUE_PROPERTIES || what == CL_QUEUE_PROPERTIES_ARRAY) {
    keep_books([&] { asked = layer->quiet_queues.find(queue); });
  }
  if (!asked || what == CL_QUEUE_PROPERTIES) {
    const cl_int error = api.clGetCommandQueueInfo(queue, what, room, value, size);
    if (asked && error == CL_SUCCESS && value != nullptr) {
      *static_cast<cl_command_queue_properties*>(value) &=
          ~cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE};
    }
    return error;
  }
  // A platform from before OpenCL 3.0 has no such query.
  std::size_t ignored = 0;
  if (const cl_int error = api.clGetCommandQueueInfo(queue, what, 0, nullptr, &ignored);
      error != CL_SUCCESS)
    return error;
  const std::span<const std::byte> bytes = std::as_bytes(std::span(*asked));
  if (value != nullptr && room < bytes.size()) return CL_INVALID_VALUE;
  if (value != nullptr) std::ranges::copy(bytes, static_cast<std::byte*>(value));
  if (size != nullptr) *size = bytes.size();
  return CL_SUCCESS;
}

cl_int get_profiling_info(cl_event event, cl_profiling_info what, std::size_t room, void* value,
                          std::size_t* size) {
  bool is_quiet = false;
  keep_books([&] {
    is_quiet =
        layer->quiet_queues
            .find(info_of<cl_command_queue>(api.clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE))
            .has_value();
  });
  return is_quiet ? CL_PROFILING_INFO_NOT_AVAILABLE
                  : api.clGetEventProfilingInfo(event, what, room, value, size);
}

// Submitting comes after the call's span, so that it is not charged to the wait.
template <class Wait>
cl_int trace_wait(std::string_view name, Wait wait) {
  cl_int error = CL_SUCCESS;
  {
    const Call call(name);
    error = call.note(wait(call));
  }
  keep_books([] { layer->commands.submit_waited_for(); });
  return error;
}

cl_int finish(cl_command_queue queue) {
  return trace_wait("clFinish", [=](const Call& call) {
    // Not "stream": Kineto's readers take any event that has one for device work.
    if (const std::optional<Queue> known = layer->queues.find(queue))
      call.arg("queue", std::int64_t{known->stream});
    return api.clFinish(queue);
  });
}

cl_int wait_for_events(cl_uint count, const cl_event* events) {
  return trace_wait("clWaitForEvents",
                    [=](const Call&) { return api.clWaitForEvents(count, events); });
}

}  // namespace

void hook_queues(cl_icd_dispatch& table) {
  table.clCreateCommandQueue = create;
  table.clCreateCommandQueueWithProperties = create_with_properties;
  table.clGetCommandQueueInfo = get_queue_info;
  table.clGetEventProfilingInfo = get_profiling_info;
  table.clFinish = finish;
  table.clWaitForEvents = wait_for_events;
  table.clRetainCommandQueue = [](cl_command_queue queue) {
    layer->queues.retain(queue);
    return api.clRetainCommandQueue(queue);
  };
  table.clReleaseCommandQueue = [](cl_command_queue queue) {
    layer->queues.release(queue);
    return api.clReleaseCommandQueue(queue);
  };
}

}  // namespace prof::opencl
