// What gpu-check injects in place of prof, to compare other ways of using CUPTI with ours.
// CUPTI_PEER is `full` to trace every call as an activity, `list` for the launching ones alone, or
// `kernels` for no calls, which is the least that any tracer costs. With `small_pool` it limits
// CUPTI's device buffers, and hands over to CUPTI_PEER_NEXT.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tracer/cuda/cupti_library.hpp"

namespace {

struct Peer {
  prof::cuda::Cupti cupti;
  std::mutex mutex;
  std::vector<std::uint32_t> kernels;  // their correlation ids
  std::vector<std::string> calls;      // by correlation id
};
Peer* peer = nullptr;

void give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *size = 1 << 20;
  *buffer = new std::uint8_t[*size];
  *max_records = 0;
}

void note(const CUpti_Activity& record) {
  if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    peer->kernels.push_back(reinterpret_cast<const CUpti_ActivityKernel9&>(record).correlationId);
    return;
  }
  const auto& call = reinterpret_cast<const CUpti_ActivityAPI&>(record);
  peer->calls.resize(std::max<std::size_t>(peer->calls.size(), call.correlationId + 1));
  peer->calls[call.correlationId] += call.kind == CUPTI_ACTIVITY_KIND_RUNTIME ? 'r' : 'd';
  peer->calls[call.correlationId] += std::to_string(call.cbid);
}

void take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                 std::size_t /*size*/, std::size_t used) {
  const std::scoped_lock lock(peer->mutex);
  for (CUpti_Activity* record = nullptr;
       peer->cupti.next_record(buffer, used, &record) == CUPTI_SUCCESS;) {
    note(*record);
  }
  delete[] buffer;
}

// As in "r211=200 none=30": the ids of the calls that have each kernel's correlation.
void report() {
  peer->cupti.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  const std::scoped_lock lock(peer->mutex);
  std::map<std::string, long> counts;
  for (const std::uint32_t id : peer->kernels)
    ++counts[id < peer->calls.size() && !peer->calls[id].empty() ? peer->calls[id] : "none"];
  std::printf("kernels by call:");
  for (const auto& [calls, count] : counts) std::printf(" %s=%ld", calls.c_str(), count);
  std::printf("\n");
}

void trace(const std::string& way) {
  const prof::cuda::Cupti& cupti = peer->cupti;
  CUpti_SubscriberHandle subscriber = nullptr;
  cupti.subscribe(
      &subscriber, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr);
  cupti.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  cupti.register_buffers(give_buffer, take_buffer);
  cupti.enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  const decltype(&cuptiActivityEnableRuntimeApi) enable_call =
      prof::backend::Symbol(cupti.library, "cuptiActivityEnableRuntimeApi", false);
  if (way == "full") {
    cupti.enable(CUPTI_ACTIVITY_KIND_RUNTIME);
    cupti.enable(CUPTI_ACTIVITY_KIND_DRIVER);
  } else if (way == "list" && enable_call != nullptr) {
    for (const CUpti_CallbackId id : {CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000,
                                      CUPTI_RUNTIME_TRACE_CBID___cudaLaunchKernel_v13000,
                                      CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000}) {
      enable_call(id, 1);
    }
  }
  std::atexit(report);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  void* loaded = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
  if (loaded == nullptr) loaded = dlopen(std::getenv("PROF_CUPTI"), RTLD_NOW);
  peer = new Peer{.cupti = {loaded}};
  const std::string way = std::getenv("CUPTI_PEER");
  if (way != "small_pool") return trace(way), 1;

  std::size_t limit = 8;
  std::size_t size = sizeof limit;
  peer->cupti.set_attribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &size, &limit);
  const decltype(&InitializeInjection) next = prof::backend::Symbol(
      dlopen(std::getenv("CUPTI_PEER_NEXT"), RTLD_NOW), "InitializeInjection");
  return next();
}
