#include "tracer/cuda/cupti_tracer.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <thread>
#include <utility>

#include "tracer/cuda/buffer_dump.hpp"
#include "tracer/cuda/driver.hpp"

namespace prof::cuda {
namespace {

// A buffer with work in flight is not delivered, so this bounds what a kill costs a busy GPU.
constexpr std::size_t kMaxRecordsPerBuffer = 2048;
// CUPTI keeps a buffer for each thread that calls CUDA.
constexpr std::size_t kMaxBuffersOut = 1024;
// Before CUDA 12.9, refusing a buffer crashes CUPTI.
constexpr std::uint32_t kFirstToAllowRefusal = 28;
// Before CUDA 13.0 Update 1, turning kernels off can deadlock.
constexpr std::uint32_t kFirstToAllowPause = 130001;

// The buffer callbacks have no argument for it.
CuptiTracer* the_tracer = nullptr;

}  // namespace

CuptiTracer::CuptiTracer(const prof_host& host) : host_(host), cupti_(load_cupti()) {
  if (const char* folder = std::getenv("PROF_CUPTI_DUMP")) dump_folder_ = folder;
  subscribe();
  the_tracer = this;
}

void CuptiTracer::subscribe() {
  std::array<char, CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN + 1> holder{};
  CUpti_SubscriberParams parameters{.structSize = CUpti_SubscriberParams_STRUCT_SIZE,
                                    .subscriberName = "prof",
                                    .oldSubscriberName = holder.data(),
                                    .oldSubscriberSize = holder.size() - 1};
  const CUptiResult result = cupti_.subscribe_v2 != nullptr
                                 ? cupti_.subscribe_v2(&subscriber_, on_callback, this, &parameters)
                                 : cupti_.subscribe(&subscriber_, on_callback, this);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw backend::Failure(std::string(holder[0] != '\0' ? holder.data() : "another tool") +
                           " holds CUPTI, and only one tool can trace CUDA: run without it, or "
                           "leave CUDA to it with prof run --no-device");
  }
  cupti_.check(result, "cuptiSubscribe");
}

void CuptiTracer::prepare() {
  cupti_.check(cupti_.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM),
               "cuptiSetThreadIdType");
  // Leaves out the polls of events and streams that were not ready.
  if (cupti_.all_sync_records != nullptr) cupti_.all_sync_records(0);
  std::uint8_t are_zeroed = 1;
  std::size_t size = sizeof are_zeroed;
  cupti_.set_attribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &are_zeroed);
  cupti_.check(cupti_.register_buffers(on_buffer_wanted, on_buffer_filled),
               "cuptiActivityRegisterCallbacks");
  calls_.find_names();
  // These stay on between recordings, which need what they tell.
  for (const CUpti_CallbackId id :
       {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
        CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, CUPTI_CBID_RESOURCE_MODULE_LOADED}) {
    cupti_.check(cupti_.enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE, id),
                 "cuptiEnableCallback");
  }
  // The first releases of CUDA 12 lack this one.
  cupti_.enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
}

void CuptiTracer::start() {
  is_stopping_ = false;
  cupti_.timestamp(&started_ns_);
  sync_clock();
  if (!can_leave_work_untraced()) {
    const std::scoped_lock lock(switch_mutex_);
    if (!traces_work_) enable_work(true);
    traces_work_ = true;
  }
  calls_.enable(subscriber_, true);
}

// At exit nothing is turned off: the driver may be shutting down.
void CuptiTracer::stop() {
  is_stopping_ = true;
  if (has_detached_ || host_.is_recording() != 0) return;
  calls_.enable(subscriber_, false);
  leave_work_untraced();
}

bool CuptiTracer::can_leave_work_untraced() const {
  return cupti_.version >= kFirstToAllowPause && host_.is_recording() == 0;
}

void CuptiTracer::enable_work(bool on) const {
  // KERNEL would make the GPU run one kernel at a time.
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_MEMORY2,
        CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, CUPTI_ACTIVITY_KIND_OVERHEAD}) {
    cupti_.check((on ? cupti_.enable : cupti_.disable)(kind),
                 on ? "cuptiActivityEnable" : "cuptiActivityDisable");
  }
}

// Before each call that is recorded, since a pause can end from outside at any moment.
void CuptiTracer::trace_work() noexcept {
  if (traces_work_) return;
  try {
    const std::scoped_lock lock(switch_mutex_);
    if (!traces_work_) enable_work(true);
  } catch (const std::exception& error) {
    host_.warn(&host_, error.what());
  }
  traces_work_ = true;
}

// Callbacks stay on through a pause: they are how its end is seen.
void CuptiTracer::leave_work_untraced() {
  if (!traces_work_ || !can_leave_work_untraced()) return;
  const std::scoped_lock lock(switch_mutex_);
  // Asked again afterwards, so a call either sees this or is seen to be recorded.
  traces_work_ = false;
  if (can_leave_work_untraced()) {
    enable_work(false);
  } else {
    traces_work_ = true;
  }
}

// A flush that is not forced hands over a buffer only once all of its work is done.
std::uint64_t CuptiTracer::flush(std::uint64_t timeout_ns) {
  const std::uint64_t deadline = backend::monotonic_ns() + timeout_ns;
  const std::atomic<std::size_t>& pending = buffers_.end_round();
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    collect();
    if (pending == 0 || has_detached_ || backend::monotonic_ns() >= deadline) return pending;
  }
}

void CuptiTracer::collect() {
  learn_devices();
  take_in_early_buffers();
  if (has_detached_) return;
  sync_clock();
  cupti_.check(cupti_.flush(is_stopping_ ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0),
               "cuptiActivityFlushAll");
  if (is_stopping_) take_in_early_buffers();
  if (!is_stopping_) leave_work_untraced();
  std::size_t dropped = 0;
  if (cupti_.dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS)
    host_.lose(PROF_LOSS_DROPPED, dropped);
}

// Here, since no callback may call the driver. A device is asked once it has a context.
void CuptiTracer::learn_devices() {
  for (std::uint32_t device = 0; device < 64 && devices_to_learn_ != 0; ++device) {
    const std::uint64_t bit = std::uint64_t{1} << device;
    if ((devices_to_learn_ & bit) == 0) continue;
    try {
      decoder_.add_device(device, query_device(device));
    } catch (const backend::Failure& failure) {
      host_.warn(&host_, (std::string("kernels have no occupancy: ") + failure.what()).c_str());
    }
    devices_to_learn_ &= ~bit;
  }
}

// Our own timestamp callback would be simpler, but zeroes kernel times in several releases.
void CuptiTracer::sync_clock() const {
  std::uint64_t narrowest = UINT64_MAX;
  std::uint64_t best_cupti_ns = 0;
  std::uint64_t best_ns = 0;
  for (int attempt = 0; attempt < 3; ++attempt) {
    std::uint64_t cupti_ns = 0;
    const std::uint64_t before = backend::monotonic_ns();
    cupti_.check(cupti_.timestamp(&cupti_ns), "cuptiGetTimestamp");
    const std::uint64_t width = backend::monotonic_ns() - before;
    if (width >= narrowest) continue;
    narrowest = width;
    best_cupti_ns = cupti_ns;
    best_ns = before + width / 2;
  }
  host_.sync_clock(&host_, PROF_ALL_DEVICES, best_cupti_ns, best_ns);
}

void CuptiTracer::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                              const void* data) noexcept {
  auto& tracer = *static_cast<CuptiTracer*>(self);
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    tracer.calls_.on_call(domain, id, *static_cast<const CUpti_CallbackData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    tracer.on_resource(id, *static_cast<const CUpti_ResourceData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
    tracer.has_detached_ = true;
    tracer.host_.warn(&tracer.host_,
                      "CUPTI had a fatal error and detached itself, so the trace has no device "
                      "work from there on");
    if (const char* message = static_cast<const CUpti_StateData*>(data)->notification.message) {
      tracer.host_.warn(&tracer.host_, message);
    }
  }
}

void CuptiTracer::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    std::uint32_t context = 0;
    std::uint32_t device = 0;
    if (cupti_.context_id(resource.context, &context) != CUPTI_SUCCESS ||
        cupti_.device_id(resource.context, &device) != CUPTI_SUCCESS || device >= 64) {
      return;
    }
    decoder_.add_context(context, device);
    devices_to_learn_ |= std::uint64_t{1} << device;
    return;
  }
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) return modules_.on_loaded(resource);
  // Instantiating a graph clones its nodes, and a replayed kernel's record names the clone.
  const auto* graph = static_cast<const CUpti_GraphData*>(resource.resourceDescriptor);
  std::uint64_t node = 0;
  std::uint64_t original = 0;
  if (graph == nullptr || cupti_.graph_node_id(graph->node, &node) != CUPTI_SUCCESS) return;
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
    host_.node_captured(&host_, node);
  } else if (cupti_.graph_node_id(graph->originalNode, &original) == CUPTI_SUCCESS) {
    host_.node_cloned(&host_, node, original);
  }
}

void CuptiTracer::on_buffer_wanted(std::uint8_t** buffer, std::size_t* size,
                                   std::size_t* max_records) noexcept {
  const int errno_before = errno;
  const bool refuses = the_tracer->buffers_.taken() >= kMaxBuffersOut &&
                       the_tracer->cupti_.version >= kFirstToAllowRefusal;
  *buffer = refuses ? nullptr : the_tracer->buffers_.take();
  *size = *buffer != nullptr ? BufferPool::kBufferBytes : 0;
  *max_records = kMaxRecordsPerBuffer;
  errno = errno_before;
}

// Decoded at once: from then on the records are in shared memory, where a kill cannot lose them.
void CuptiTracer::on_buffer_filled(CUcontext /*context*/, std::uint32_t /*stream*/,
                                   std::uint8_t* buffer, std::size_t /*size*/,
                                   std::size_t used) noexcept {
  the_tracer->decoder_.set_flushing_thread(static_cast<std::uint32_t>(gettid()));
  if (buffer != nullptr && !the_tracer->keep_for_later({buffer, used}))
    the_tracer->take_in({buffer, used});
}

bool CuptiTracer::keep_for_later(std::span<std::uint8_t> records) {
  if (devices_to_learn_ == 0 || is_stopping_) return false;
  try {
    const std::scoped_lock lock(early_mutex_);
    early_buffers_.push_back(records);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

void CuptiTracer::take_in_early_buffers() {
  std::unique_lock lock(early_mutex_);
  const std::vector<std::span<std::uint8_t>> early = std::exchange(early_buffers_, {});
  lock.unlock();
  for (const std::span<std::uint8_t> records : early) take_in(records);
}

void CuptiTracer::take_in(std::span<std::uint8_t> records) noexcept {
  decoder_.decode(records);
  try {
    if (!dump_folder_.empty()) dump_buffer(dump_folder_, cupti_, started_ns_, records);
  } catch (const std::bad_alloc&) {
    host_.warn(&host_, "there was no memory to save a raw buffer");
  }
  buffers_.give_back(records.data());
}

}  // namespace prof::cuda
