#include "tracer/cuda/api_calls.hpp"

#include <algorithm>

namespace prof::cuda {
namespace {

constexpr CUpti_CallbackId kIdsToTry = 2048;

// After "cuda" or "cu".
constexpr std::array<std::string_view, 31> kTracedStarts{
    "Launch",           "GraphLaunch",     "GraphInstantiate",  "GraphUpload", "GraphExecUpdate",
    "Memcpy",           "Memset",          "MemPrefetch",       "Malloc",      "Free",
    "HostAlloc",        "HostRegister",    "HostUnregister",    "MemAlloc",    "MemFree",
    "MemHostAlloc",     "MemHostRegister", "MemHostUnregister", "MemCreate",   "MemRelease",
    "MemMap",           "MemUnmap",        "StreamCreate",      "StreamWait",  "StreamBeginCapture",
    "StreamEndCapture", "EventRecord",     "ModuleLoad",        "LibraryLoad", "ProfilerSt",
    "DeviceReset"};

// The size is the second parameter of each, after a pointer.
constexpr std::array<std::string_view, 14> kAllocations{"cudaMalloc",
                                                        "cudaMallocHost",
                                                        "cudaMallocManaged",
                                                        "cudaMallocAsync",
                                                        "cudaMallocFromPoolAsync",
                                                        "cudaHostAlloc",
                                                        "cuMemAlloc_v2",
                                                        "cuMemAllocHost_v2",
                                                        "cuMemAllocManaged",
                                                        "cuMemAllocAsync",
                                                        "cuMemAllocFromPoolAsync",
                                                        "cuMemHostAlloc",
                                                        "cuMemCreate",
                                                        "cuMemMap"};

// The code is the second parameter of each.
constexpr std::array<std::string_view, 2> kLoads{"cuModuleLoadData", "cuModuleLoadDataEx"};
static_assert(offsetof(cuModuleLoadData_params, image) == 8 &&
              offsetof(cuModuleLoadDataEx_params, image) == 8);

template <class... Parameters>
constexpr bool kSizeIsSecond = ((offsetof(Parameters, size) == 8) && ...);
template <class... Parameters>
constexpr bool kByteSizeIsSecond = ((offsetof(Parameters, bytesize) == 8) && ...);
static_assert(kSizeIsSecond<cudaMalloc_v3020_params, cudaMallocHost_v3020_params,
                            cudaMallocManaged_v6000_params, cudaMallocAsync_v11020_params,
                            cudaMallocFromPoolAsync_v11020_params, cudaHostAlloc_v3020_params,
                            cuMemCreate_params, cuMemMap_params>);
static_assert(kByteSizeIsSecond<cuMemAlloc_v2_params, cuMemAllocHost_v2_params,
                                cuMemAllocManaged_params, cuMemAllocAsync_params,
                                cuMemAllocFromPoolAsync_params, cuMemHostAlloc_params>);

// "__cudaLaunchKernel_ptsz_v13000" is cudaLaunchKernel to the program.
std::string_view plain_name(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  return name.substr(0, name.find('_'));
}

bool is_traced(std::string_view name) {
  name.remove_prefix(std::min<std::size_t>(name.starts_with("cuda") ? 4 : 2, name.size()));
  return name.ends_with("Synchronize") ||
         std::ranges::any_of(kTracedStarts,
                             [=](std::string_view start) { return name.starts_with(start); });
}

// CUDA's own functions for this may not be called from a callback.
std::string_view error_name(int status, bool is_runtime) {
  struct Known {
    cudaError_t status;
    std::string_view name;
    bool is_runtime_only = false;
  };
  // The driver has the same numbers, where it has the error.
  static constexpr std::array<Known, 14> kKnown{{
      {cudaErrorInvalidValue, "invalid value"},
      {cudaErrorMemoryAllocation, "out of memory"},
      {cudaErrorCudartUnloading, "shutting down"},
      {cudaErrorInvalidConfiguration, "invalid configuration", true},
      {cudaErrorNoKernelImageForDevice, "no kernel image for the device"},
      {cudaErrorInvalidPtx, "invalid PTX"},
      {cudaErrorInvalidResourceHandle, "invalid handle"},
      {cudaErrorIllegalAddress, "illegal address"},
      {cudaErrorLaunchOutOfResources, "launch out of resources"},
      {cudaErrorAssert, "device-side assert"},
      {cudaErrorMisalignedAddress, "misaligned address"},
      {cudaErrorLaunchFailure, "launch failed"},
      {cudaErrorStreamCaptureUnsupported, "not permitted while capturing"},
      {cudaErrorStreamCaptureInvalidated, "capture invalidated"},
  }};
  const auto known = std::ranges::find(
      kKnown, status, [](const Known& one) { return static_cast<int>(one.status); });
  return known != kKnown.end() && (is_runtime || !known->is_runtime_only) ? known->name : "";
}

// A runtime call is shown without the driver calls inside it.
struct OpenCall {
  unsigned depth;
  unsigned times_enabled;
  prof_token token;
  std::uint32_t correlation;
};
__thread OpenCall open_call __attribute__((tls_model("initial-exec")));

}  // namespace

void ApiCalls::find_names() {
  for (const CUpti_CallbackDomain domain :
       {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
    std::vector<Traced>& traced = traced_[domain == CUPTI_CB_DOMAIN_RUNTIME_API ? 1 : 0];
    traced.resize(kIdsToTry);
    for (CUpti_CallbackId id = 1; id < kIdsToTry; ++id) {
      const char* full_name = nullptr;
      if (cupti_.callback_name(domain, id, &full_name) != CUPTI_SUCCESS || full_name == nullptr)
        continue;
      const std::string_view name = plain_name(full_name);
      if (!is_traced(name)) continue;
      traced[id].name = name;
      if (std::ranges::count(kAllocations, name) + std::ranges::count(kAllocations, full_name) >
          0) {
        traced[id].role = Role::Allocate;
      }
      if (name.ends_with("ProfilerStart")) traced[id].role = Role::StartProfiler;
      if (name.ends_with("ProfilerStop")) traced[id].role = Role::StopProfiler;
      if (std::ranges::count(kLoads, name) > 0) traced[id].role = Role::Load;
    }
  }
}

void ApiCalls::enable(CUpti_SubscriberHandle subscriber, bool on) {
  if (on) ++times_enabled_;
  for (const CUpti_CallbackDomain domain :
       {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
    const std::vector<Traced>& traced = traced_[domain == CUPTI_CB_DOMAIN_RUNTIME_API ? 1 : 0];
    for (CUpti_CallbackId id = 1; id < traced.size(); ++id) {
      if (traced[id].name.empty()) continue;
      // A call that has been removed keeps its name, and may be refused.
      const CUptiResult result = cupti_.enable_callback(on ? 1 : 0, subscriber, domain, id);
      if (result != CUPTI_ERROR_INVALID_PARAMETER) cupti_.check(result, "cuptiEnableCallback");
    }
  }
}

void ApiCalls::on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                       const CUpti_CallbackData& call) const {
  const bool is_runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  const std::vector<Traced>& traced = traced_[is_runtime ? 1 : 0];
  if (id >= traced.size()) return;
  const unsigned times_enabled = times_enabled_.load(std::memory_order_relaxed);
  if (open_call.times_enabled != times_enabled) open_call = {.times_enabled = times_enabled};
  if (call.callbackSite == CUPTI_API_ENTER) {
    enter(traced[id], call);
  } else if (open_call.depth > 0) {
    if (--open_call.depth == 0) exit(traced[id], is_runtime, call);
  }
}

void ApiCalls::enter(const Traced& traced, const CUpti_CallbackData& call) const {
  if (open_call.depth++ == 0) {
    if (traced.role == Role::StartProfiler) host_.set_recording(1);
    open_call.token = host_.call_begin(traced.name.data(), traced.name.size());
    if (open_call.token != 0) before_recorded_call_();
    if (traced.role == Role::Load && call.functionParams != nullptr)
      Modules::begin_load(static_cast<const char* const*>(call.functionParams)[1]);
  } else if (call.correlationId == open_call.correlation) {
    return;
  }
  open_call.correlation = call.correlationId;
  if (open_call.token != 0) host_.correlate(&host_, call.correlationId);
}

void ApiCalls::exit(const Traced& traced, bool is_runtime, const CUpti_CallbackData& call) const {
  const prof_token token = open_call.token;
  if (traced.role == Role::Allocate && call.functionParams != nullptr) {
    backend::set_arg(host_, token, "bytes",
                     static_cast<const std::int64_t*>(call.functionParams)[1]);
  }
  const int status =
      call.functionReturnValue != nullptr ? *static_cast<const int*>(call.functionReturnValue) : 0;
  if (status != 0) {
    backend::set_arg(host_, token, "error", status);
    if (const std::string_view name = error_name(status, is_runtime); !name.empty()) {
      backend::set_arg(host_, token, "error_text", name);
    }
  }
  host_.call_end(token);
  if (traced.role == Role::Load) modules_.end_load(call.context, traced.name, status);
  if (traced.role == Role::StopProfiler) host_.set_recording(0);
}

}  // namespace prof::cuda
