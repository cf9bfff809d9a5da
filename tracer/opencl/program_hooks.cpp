// Programs, and the names of their kernels.
#include "tracer/opencl/layer.hpp"
#include "tracer/opencl/program_artifacts.hpp"

namespace prof::opencl {
namespace {

// Its number is the `program` argument of this call, of its builds and of its kernels.
cl_program add_program(const Call& call, cl_program program) {
  if (program == nullptr) return nullptr;
  const std::uint32_t number = ++layer->program_count;
  call.arg("program", std::int64_t{number});
  keep_books([=] { layer->programs.add(program, number); });
  return program;
}

cl_program create_with_source(cl_context context, cl_uint count, const char** texts,
                              const std::size_t* sizes, cl_int* result) {
  const Call call("clCreateProgramWithSource");
  return add_program(call, call.create(result, [=](cl_int* error) {
    return api.clCreateProgramWithSource(context, count, texts, sizes, error);
  }));
}

template <class Function, class... Rest>
cl_int build(std::string_view name, Function real, cl_program program, cl_uint count,
             const cl_device_id* devices, const char* options, Rest... rest) {
  const std::optional<std::uint32_t> number = layer->programs.find(program);
  cl_int error = CL_SUCCESS;
  {
    const Call call(name);
    if (number) call.arg("program", std::int64_t{*number});
    if (options != nullptr) call.arg("options", std::string_view(options));
    error = call.note(real(program, count, devices, options, rest...));
  }
  // Other errors are about the arguments, which then cannot be trusted.
  if (number && (error == CL_SUCCESS || error == CL_BUILD_PROGRAM_FAILURE ||
                 error == CL_COMPILE_PROGRAM_FAILURE)) {
    keep_books([&] {
      attach_program({.program = program,
                      .number = *number,
                      .device = devices != nullptr && count > 0 ? devices[0] : nullptr,
                      .command = std::string(name) + ' ' + (options != nullptr ? options : ""),
                      .has_failed = error != CL_SUCCESS});
    });
  }
  return error;
}

cl_program link(cl_context context, cl_uint count, const cl_device_id* devices, const char* options,
                cl_uint part_count, const cl_program* parts, void (*notify)(cl_program, void*),
                void* data, cl_int* result) {
  const Call call("clLinkProgram");
  if (options != nullptr) call.arg("options", std::string_view(options));
  return add_program(call, call.create(result, [=](cl_int* error) {
    return api.clLinkProgram(context, count, devices, options, part_count, parts, notify, data,
                             error);
  }));
}

cl_kernel add_kernel(cl_kernel kernel) {
  if (kernel == nullptr) return nullptr;
  keep_books([=] {
    const auto name = info_of<std::string>(api.clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
    const auto program =
        layer->programs.find(info_of<cl_program>(api.clGetKernelInfo, kernel, CL_KERNEL_PROGRAM));
    const std::scoped_lock lock(layer->names_mutex);
    layer->kernels.add(kernel, {.name = layer->kernel_names.insert(name).first->c_str(),
                                .program = program.value_or(0)});
  });
  return kernel;
}

cl_int create_all_kernels(cl_program program, cl_uint room, cl_kernel* kernels, cl_uint* count) {
  cl_uint made = 0;
  const cl_int error =
      api.clCreateKernelsInProgram(program, room, kernels, count != nullptr ? count : &made);
  if (error != CL_SUCCESS || kernels == nullptr) return error;
  for (cl_uint index = 0; index < (count != nullptr ? *count : made); ++index)
    add_kernel(kernels[index]);
  return error;
}

}  // namespace

void hook_programs(cl_icd_dispatch& table) {
  table.clCreateProgramWithSource = create_with_source;
  table.clCreateProgramWithBinary =
      [](cl_context context, cl_uint count, const cl_device_id* devices, const std::size_t* sizes,
         const unsigned char** binaries, cl_int* statuses, cl_int* result) {
        const Call call("clCreateProgramWithBinary");
        return add_program(call, call.create(result, [=](cl_int* error) {
          return api.clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses,
                                               error);
        }));
      };
  table.clBuildProgram = [](auto... arguments) {
    return build("clBuildProgram", api.clBuildProgram, arguments...);
  };
  table.clCompileProgram = [](auto... arguments) {
    return build("clCompileProgram", api.clCompileProgram, arguments...);
  };
  table.clLinkProgram = link;
  table.clRetainProgram = [](cl_program program) {
    layer->programs.retain(program);
    return api.clRetainProgram(program);
  };
  table.clReleaseProgram = [](cl_program program) {
    layer->programs.release(program);
    return api.clReleaseProgram(program);
  };

  table.clCreateKernel = [](cl_program program, const char* name, cl_int* result) {
    return add_kernel(api.clCreateKernel(program, name, result));
  };
  table.clCloneKernel = [](cl_kernel kernel, cl_int* result) {
    return add_kernel(api.clCloneKernel(kernel, result));
  };
  table.clCreateKernelsInProgram = create_all_kernels;
  table.clRetainKernel = [](cl_kernel kernel) {
    layer->kernels.retain(kernel);
    return api.clRetainKernel(kernel);
  };
  table.clReleaseKernel = [](cl_kernel kernel) {
    layer->kernels.release(kernel);
    return api.clReleaseKernel(kernel);
  };
}

}  // namespace prof::opencl
