#include "tracer/cuda/activity_decoder.hpp"

#include "tracer/cuda/occupancy.hpp"

namespace prof::cuda {
namespace {

template <class Record>
const Record& as(const CUpti_Activity& record) {
  return reinterpret_cast<const Record&>(record);
}

prof_memory_kind memory_kind(unsigned kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE:
      return PROF_MEMORY_PAGEABLE;
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED:
      return PROF_MEMORY_PINNED;
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE:
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC:
      return PROF_MEMORY_DEVICE;
    case CUPTI_ACTIVITY_MEMORY_KIND_ARRAY:
      return PROF_MEMORY_ARRAY;
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC:
      return PROF_MEMORY_MANAGED;
    default:
      return PROF_MEMORY_UNKNOWN;
  }
}

prof_direction direction(unsigned kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return PROF_HOST_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return PROF_DEVICE_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
      return PROF_DEVICE_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return PROF_HOST_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return PROF_PEER_TO_PEER;
    default:
      return PROF_DIRECTION_UNKNOWN;
  }
}

template <class Record>
void read_work(const Record& record, prof_work_kind kind, prof_activity& activity) {
  activity.work.kind = kind;
  activity.work.device = record.deviceId;
  activity.work.context = record.contextId;
  activity.work.stream = record.streamId;
  activity.work.graph = record.graphId;
  activity.correlation = record.correlationId;
  activity.start_ns = record.start;
  activity.end_ns = record.end;
  activity.graph_node = record.graphNodeId;
}

template <class Record>
bool read_copy(const Record& copy, prof_activity& activity) {
  read_work(copy, PROF_WORK_COPY, activity);
  activity.work.direction = direction(copy.copyKind);
  activity.work.source = memory_kind(copy.srcKind);
  activity.work.target = memory_kind(copy.dstKind);
  activity.bytes = copy.bytes;
  return true;
}

bool read_fill(const CUpti_ActivityMemset4& fill, prof_activity& activity) {
  read_work(fill, PROF_WORK_FILL, activity);
  activity.work.target = memory_kind(fill.memoryKind);
  activity.work.fill_value = fill.value;
  activity.bytes = fill.bytes;
  return true;
}

bool read_memory(const CUpti_ActivityMemory3& memory, prof_activity& activity) {
  // A library's variables come by the hundred as it is loaded, and would all look like leaks.
  if (memory.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC ||
      memory.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC) {
    return false;
  }
  const bool is_free = memory.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  activity.work.kind = is_free ? PROF_WORK_FREE : PROF_WORK_ALLOCATE;
  activity.work.device = memory.deviceId;
  activity.work.target = memory_kind(memory.memoryKind);
  activity.correlation = memory.correlationId;
  activity.start_ns = memory.timestamp;
  activity.bytes = memory.bytes;
  activity.handle = memory.address;
  return is_free || memory.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
}

}  // namespace

void ActivityDecoder::add_device(std::uint32_t device, const prof_device_info& info) {
  if (device >= kMaxDevices || is_known_[device]) return;
  devices_[device] = info;
  is_known_[device] = true;
}

void ActivityDecoder::add_context(std::uint32_t context, std::uint32_t device) const {
  device_of_context_[context % device_of_context_.size()] = device;
}

void ActivityDecoder::decode(std::span<std::uint8_t> buffer) const {
  if (buffer.empty()) return;
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_SUCCESS;
  while ((result = cupti_.next_record(buffer.data(), buffer.size(), &record)) == CUPTI_SUCCESS) {
    prof_activity activity{};
    if (read(*record, activity)) host_.submit(&host_, &activity);
  }
  // An unknown or unfinished record has no length, so what follows it is out of reach.
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) host_.lose(PROF_LOSS_DROPPED, 1);
}

bool ActivityDecoder::read(const CUpti_Activity& record, prof_activity& activity) const {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
    case CUPTI_ACTIVITY_KIND_KERNEL:
      return read_kernel(as<CUpti_ActivityKernel9>(record), activity);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return read_copy(as<CUpti_ActivityMemcpy5>(record), activity);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return read_copy(as<CUpti_ActivityMemcpyPtoP4>(record), activity);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return read_fill(as<CUpti_ActivityMemset4>(record), activity);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return read_memory(as<CUpti_ActivityMemory3>(record), activity);
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return read_wait(as<CUpti_ActivitySynchronization>(record), activity);
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return read_overhead(as<CUpti_ActivityOverhead>(record), activity);
    default:
      return false;
  }
}

bool ActivityDecoder::read_kernel(const CUpti_ActivityKernel9& kernel,
                                  prof_activity& activity) const {
  read_work(kernel, PROF_WORK_KERNEL, activity);
  activity.name = kernel.name;
  activity.queued_ns = kernel.queued;
  activity.submitted_ns = kernel.submitted;
  activity.completed_ns = kernel.completed != kernel.end ? kernel.completed : 0;
  prof_work& work = activity.work;
  const auto count = [](std::int32_t value) { return static_cast<std::uint32_t>(value); };
  work.grid[0] = count(kernel.gridX);
  work.grid[1] = count(kernel.gridY);
  work.grid[2] = count(kernel.gridZ);
  work.block[0] = count(kernel.blockX);
  work.block[1] = count(kernel.blockY);
  work.block[2] = count(kernel.blockZ);
  work.static_shared_bytes = count(kernel.staticSharedMemory);
  work.dynamic_shared_bytes = count(kernel.dynamicSharedMemory);
  work.registers_per_thread = kernel.registersPerThread;
  work.local_bytes_per_thread = kernel.localMemoryPerThread;
  add_context(work.context, work.device);  // It may be older than the subscription.
  if (work.device < kMaxDevices && is_known_[work.device])
    add_occupancy(kernel, devices_[work.device], work);
  return true;
}

bool ActivityDecoder::read_wait(const CUpti_ActivitySynchronization& wait,
                                prof_activity& activity) const {
  constexpr std::array kNames{"Sync", "Event Sync", "Stream Wait Event", "Stream Sync",
                              "Context Sync"};
  const auto valid = [](std::uint32_t id) {
    return id == CUPTI_SYNCHRONIZATION_INVALID_VALUE ? 0 : id;
  };
  activity.name = kNames[wait.type < kNames.size() ? wait.type : 0];
  activity.work.kind = PROF_WORK_WAIT;
  activity.work.device = device_of_context_[wait.contextId % device_of_context_.size()];
  activity.work.context = wait.contextId;
  activity.work.stream = valid(wait.streamId);
  activity.handle = valid(wait.cudaEventId);
  activity.correlation = wait.correlationId;
  activity.start_ns = wait.start;
  return true;
}

bool ActivityDecoder::read_overhead(const CUpti_ActivityOverhead& overhead,
                                    prof_activity& activity) const {
  switch (overhead.overheadKind) {
    case CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH:
      activity.name = "CUPTI: flushing buffers";
      break;
    case CUPTI_ACTIVITY_OVERHEAD_CUPTI_INSTRUMENTATION:
      activity.name = "CUPTI: instrumenting kernels";
      break;
    case CUPTI_ACTIVITY_OVERHEAD_CUPTI_RESOURCE:
      activity.name = "CUPTI: managing its resources";
      break;
    case CUPTI_ACTIVITY_OVERHEAD_ACTIVITY_BUFFER_REQUEST:
      activity.name = "CUPTI: requesting a buffer";
      break;
    default:  // Compiling, loading and full queues cost the program as much with no profiler.
      return false;
  }
  activity.work.kind = PROF_WORK_OVERHEAD;
  activity.start_ns = overhead.start;
  activity.end_ns = overhead.end;
  return overhead.objectKind != CUPTI_ACTIVITY_OBJECT_THREAD ||
         overhead.objectId.pt.threadId != flushing_thread_;
}

}  // namespace prof::cuda
