// Acts out gpu.hpp as the CUDA runtime would look to CUPTI's subscriber.
#include "tests/cuda/gpu.hpp"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "tests/cuda/stand_in/stand_in.hpp"
#include "tracer/cuda/buffer_dump.hpp"

namespace gpu {
namespace {

using stand_in::acts;
using stand_in::now_ns;

struct Node {
  std::variant<CUpti_ActivityKernel10, CUpti_ActivityMemcpy6, CUpti_ActivityMemset4> record;
  std::uint64_t duration_ns;
  std::uint64_t id = 0;
};

struct StreamState {
  std::uint32_t id;
  std::uint64_t busy_until_ns = 0;
  std::vector<Node>* capture = nullptr;
};

std::deque<StreamState> streams{{.id = 7}};
// Near its end, so that it wraps.
std::atomic<std::uint32_t> correlations = UINT32_MAX - 50;
std::atomic<std::uint64_t> node_count;
std::atomic<std::uint64_t> next_address = 0x7f00'0000'0000;
bool has_faulted = false;

StreamState& of(Stream stream) {
  return stream != nullptr ? *static_cast<StreamState*>(stream) : streams.front();
}

#define RUNTIME(name) CUPTI_RUNTIME_TRACE_CBID_##name
#define DRIVER(name) CUPTI_DRIVER_TRACE_CBID_##name

// A runtime call around the driver call that shares its id. Either may be 0.
template <class Body>
void call(CUpti_CallbackId runtime, CUpti_CallbackId driver, Body body,
          cudaError_t status = cudaSuccess, const void* parameters = nullptr) {
  std::uint32_t id = ++correlations;
  if (id == 0) id = ++correlations;
  CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER,
                          .functionParams = parameters,
                          .functionReturnValue = &status,
                          .correlationId = id};
  if (runtime != 0) stand_in::notify(CUPTI_CB_DOMAIN_RUNTIME_API, runtime, &data);
  if (driver != 0) stand_in::notify(CUPTI_CB_DOMAIN_DRIVER_API, driver, &data);
  if (status == cudaSuccess) body(id);
  data.callbackSite = CUPTI_API_EXIT;
  if (driver != 0) stand_in::notify(CUPTI_CB_DOMAIN_DRIVER_API, driver, &data);
  if (runtime != 0) stand_in::notify(CUPTI_CB_DOMAIN_RUNTIME_API, runtime, &data);
}

void notify_node(CUpti_CallbackId id, std::uint64_t node, std::uint64_t original = 0) {
  CUpti_GraphData graph{.node = std::bit_cast<CUgraphNode>(node),
                        .originalNode = std::bit_cast<CUgraphNode>(original)};
  const CUpti_ResourceData resource{.resourceDescriptor = &graph};
  stand_in::notify(CUPTI_CB_DOMAIN_RESOURCE, id, &resource);
}

void run(Node& node, StreamState& stream, std::uint32_t correlation) {
  if (stream.capture != nullptr) {
    notify_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, node.id = ++node_count);
    return stream.capture->push_back(node);
  }
  std::visit(
      [&]<class Record>(Record& record) {
        record.start = std::max(now_ns() + 2000, stream.busy_until_ns);
        record.end = stream.busy_until_ns = record.start + node.duration_ns;
        record.contextId = 1;
        record.streamId = stream.id;
        record.correlationId = acts("orphans") ? correlation + 1'000'000 : correlation;
        record.graphNodeId = node.id;
        record.graphId = node.id != 0 ? 2 : 0;
        if (acts("zero_times") && correlation % 10 == 0) record.start = record.end = 0;
        if (acts("drops") && correlation % 10 == 0) return stand_in::drop_records(1);
        stand_in::emit(&record, sizeof record, stream.busy_until_ns, offsetof(Record, start));
      },
      node.record);
}

void emit_memory(CUpti_ActivityMemoryOperationType operation, const void* block, std::size_t bytes,
                 std::uint32_t correlation,
                 CUpti_ActivityMemoryKind kind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE) {
  const CUpti_ActivityMemory4 record{.kind = CUPTI_ACTIVITY_KIND_MEMORY2,
                                     .memoryOperationType = operation,
                                     .memoryKind = kind,
                                     .correlationId = correlation,
                                     .address = reinterpret_cast<std::uintptr_t>(block),
                                     .bytes = bytes,
                                     .timestamp = now_ns()};
  stand_in::emit(&record, sizeof record, 0, 0);
}

// With it comes the program's module, which has a variable.
void create_context() {
  const CUpti_ResourceData context{};
  stand_in::notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &context);
  emit_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
              std::bit_cast<void*>(next_address.fetch_add(256)), sizeof(int), 0,
              CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC);
}

void emit_wait(CUpti_ActivitySynchronizationType type, std::uint32_t stream,
               std::uint32_t correlation) {
  const CUpti_ActivitySynchronization2 record{
      .kind = CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
      .type = type,
      .start = now_ns(),
      .end = now_ns(),
      .correlationId = correlation,
      .contextId = 1,
      .streamId = stream,
      .cudaEventId =
          type == CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT ? 5 : UINT32_MAX};
  stand_in::emit(&record, sizeof record, 0, 0);
}

void wait_until(std::uint64_t ns) {
  while (now_ns() < ns + 2000) std::this_thread::sleep_for(std::chrono::microseconds(20));
}

void* allocate_with(CUpti_CallbackId runtime, CUpti_CallbackId driver, std::size_t bytes) {
  void* block = nullptr;
  const cudaMalloc_v3020_params parameters{.devPtr = &block, .size = bytes};
  const auto body = [&](std::uint32_t id) {
    block = std::bit_cast<void*>(next_address.fetch_add(bytes));
    emit_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION, block, bytes, id);
  };
  call(runtime, driver, body, bytes >> 40 != 0 ? cudaErrorMemoryAllocation : cudaSuccess,
       &parameters);
  return block;
}

// Gives the client the buffers of a file that PROF_CUPTI_DUMP made, at the pace that they came.
void replay_dump(const char* path) {
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](void* data, std::size_t size) {
    return static_cast<bool>(
        file.read(static_cast<char*>(data), static_cast<std::streamsize>(size)));
  };
  // CUPTI's names outlive their buffer's delivery.
  static auto& names = *new std::deque<std::string>;
  bool is_first = true;
  for (prof::cuda::DumpHeader header{}; read(&header, sizeof header);) {
    if (std::exchange(is_first, false)) {
      stand_in::set_clock(header.started_ns);
      cuInit(0);
      create_context();
    }
    std::string buffer(header.buffer_bytes, '\0');
    read(buffer.data(), buffer.size());
    const std::size_t last = names.size() + header.names;
    for (prof::cuda::DumpedName name{}; names.size() < last && read(&name, sizeof name);) {
      const char* text = names.emplace_back(name.size, '\0').c_str();
      read(names.back().data(), name.size);
      buffer.replace(name.record_offset + offsetof(CUpti_ActivityKernel9, name), sizeof text,
                     reinterpret_cast<const char*>(&text), sizeof text);
    }
    wait_until(header.saved_ns);
    stand_in::deliver(buffer);
  }
}

// The file that STAND_IN_CUBIN names, or else one with a table of symbols and no code.
std::string compiled_module() {
  if (const char* path = std::getenv("STAND_IN_CUBIN")) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  struct File {
    Elf64_Ehdr header;
    std::array<Elf64_Shdr, 2> sections;
    Elf64_Sym kernel;
    std::array<char, 16> names;
  };
  const File file{.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3},
                             .e_shoff = offsetof(File, sections),
                             .e_shnum = 2},
                  .sections = {{{.sh_offset = offsetof(File, names)},
                                {.sh_type = SHT_SYMTAB,
                                 .sh_offset = offsetof(File, kernel),
                                 .sh_size = sizeof(Elf64_Sym)}}},
                  .kernel = {.st_info = STT_FUNC, .st_other = 0x10},
                  .names = {"_Z4tinyx"}};
  return {reinterpret_cast<const char*>(&file), sizeof file};
}

}  // namespace

void start() {
  if (const char* dump = std::getenv("STAND_IN_REPLAY")) replay_dump(dump);
  cuInit(0);
  std::atexit(stand_in::note_exit);
  create_context();
  if (acts("overhead")) {
    CUpti_ActivityOverhead3 record{.kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
                                   .overheadKind = CUPTI_ACTIVITY_OVERHEAD_CUPTI_INSTRUMENTATION,
                                   .objectKind = CUPTI_ACTIVITY_OBJECT_THREAD,
                                   .start = now_ns() + 2000};
    record.objectId.pt.threadId = static_cast<std::uint32_t>(gettid());
    wait_until(record.end = record.start + 50'000);
    stand_in::emit(&record, sizeof record, 0, 0);
  }
  if (acts("fatal")) {
    CUpti_StateData error{};
    error.notification.message = "out of device memory";
    stand_in::notify(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &error);
    stand_in::detach();
  }
}

void reset() {
  call(RUNTIME(cudaDeviceReset_v3020), 0, [](std::uint32_t) { streams.resize(1); });
  create_context();
}

Stream create_stream() {
  call(RUNTIME(cudaStreamCreateWithFlags_v5000), DRIVER(cuStreamCreate),
       [](std::uint32_t) { streams.push_back({.id = streams.back().id + 6}); });
  return &streams.back();
}

bool launch(Kernel kernel, Stream stream, int blocks, int threads, int shared_bytes) {
  constexpr std::array kNames{"_Z4tinyx", "_Z4spinx", "_Z4hangx", "_Z5faultx"};
  constexpr std::array<std::uint64_t, 4> kDurations{50, 1'000'000, 60'000'000'000, 1000};
  const auto index = static_cast<std::size_t>(kernel);
  Node node{.record = CUpti_ActivityKernel10{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                             .registersPerThread = 32,
                                             .gridX = blocks,
                                             .gridY = 1,
                                             .gridZ = 1,
                                             .blockX = threads,
                                             .blockY = 1,
                                             .blockZ = 1,
                                             .dynamicSharedMemory = shared_bytes,
                                             .name = kNames[index]},
            .duration_ns = kDurations[index]};
  if (kernel == Kernel::Fault) has_faulted = true;
  static const bool is_driver_only = acts("driver_only");
  call(
      is_driver_only ? 0 : RUNTIME(cudaLaunchKernel_ptsz_v7000), DRIVER(cuLaunchKernel_ptsz),
      [&](std::uint32_t id) { run(node, of(stream), id); },
      threads > 1024 ? cudaErrorInvalidConfiguration : cudaSuccess);
  return threads <= 1024;
}

// By the limits in NVIDIA's programming guide, for 32 registers.
double occupancy(int threads, int shared_bytes) {
  const int by_shared_memory = 233472 / ((shared_bytes + 1024 + 127) / 128 * 128);
  return std::min({32, 2048 / threads, by_shared_memory}) * threads / 2048.0;
}

void* allocate(std::size_t bytes) {
  return allocate_with(RUNTIME(cudaMalloc_v3020), DRIVER(cuMemAlloc_v2), bytes);
}
void* allocate_async(std::size_t bytes, Stream /*stream*/) {
  return allocate_with(RUNTIME(cudaMallocAsync_v11020), DRIVER(cuMemAllocAsync), bytes);
}

void release(void* block) {
  call(RUNTIME(cudaFree_v3020), DRIVER(cuMemFree_v2), [=](std::uint32_t id) {
    emit_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE, block, 0, id);
  });
}

void release_async(void* block, Stream /*stream*/) { release(block); }

// Here the driver call has an id of its own, and the record has that one.
void copy(Direction direction, void* /*target*/, const void* /*source*/, std::size_t bytes,
          Stream stream) {
  constexpr std::array<std::uint8_t, 3> kKinds{CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                               CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
                                               CUPTI_ACTIVITY_MEMCPY_KIND_DTOD};
  const auto memory = [=](Direction on_host) -> std::uint8_t {
    return direction == on_host ? CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE
                                : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  };
  Node node{.record = CUpti_ActivityMemcpy6{.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                            .copyKind = kKinds[static_cast<std::size_t>(direction)],
                                            .srcKind = memory(Direction::ToDevice),
                                            .dstKind = memory(Direction::ToHost),
                                            .bytes = bytes},
            .duration_ns = bytes / 16};
  call(RUNTIME(cudaMemcpyAsync_v3020), 0, [&](std::uint32_t) {
    call(0, DRIVER(cuMemcpyAsync), [&](std::uint32_t id) { run(node, of(stream), id); });
  });
}

void fill(void* /*block*/, int value, std::size_t bytes, Stream stream) {
  Node node{.record = CUpti_ActivityMemset4{.kind = CUPTI_ACTIVITY_KIND_MEMSET,
                                            .value = static_cast<std::uint32_t>(value),
                                            .bytes = bytes,
                                            .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE},
            .duration_ns = bytes / 512};
  call(RUNTIME(cudaMemsetAsync_v3020), DRIVER(cuMemsetD8Async),
       [&](std::uint32_t id) { run(node, of(stream), id); });
}

void make_wait(Stream waiting, Stream other) {
  call(RUNTIME(cudaStreamWaitEvent_v3020), DRIVER(cuStreamWaitEvent), [=](std::uint32_t id) {
    of(waiting).busy_until_ns = std::max(of(waiting).busy_until_ns, of(other).busy_until_ns);
    emit_wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT, of(waiting).id, id);
  });
}

bool wait(Stream stream) {
  const auto body = [=](std::uint32_t id) {
    emit_wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE, of(stream).id, id);
    wait_until(of(stream).busy_until_ns);
  };
  call(RUNTIME(cudaStreamSynchronize_v3020), DRIVER(cuStreamSynchronize), body,
       has_faulted ? cudaErrorIllegalAddress : cudaSuccess);
  return !has_faulted;
}

bool wait_for_all() {
  call(RUNTIME(cudaDeviceSynchronize_v3020), DRIVER(cuCtxSynchronize), [](std::uint32_t id) {
    emit_wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE, UINT32_MAX, id);
    for (const StreamState& stream : streams) wait_until(stream.busy_until_ns);
  });
  return !has_faulted;
}

void begin_capture(Stream stream) {
  static auto* const graphs = new std::deque<std::vector<Node>>;
  call(RUNTIME(cudaStreamBeginCapture_v10000), 0,
       [=](std::uint32_t) { of(stream).capture = &graphs->emplace_back(); });
}

Graph end_capture(Stream stream) {
  std::vector<Node>* graph = std::exchange(of(stream).capture, nullptr);
  call(RUNTIME(cudaGraphInstantiateWithFlags_v11040), 0, [=](std::uint32_t) {
    for (Node& node : *graph) {
      const std::uint64_t original = std::exchange(node.id, ++node_count);
      notify_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, node.id);
      notify_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, node.id, original);
    }
  });
  return graph;
}

void replay(Graph graph, Stream stream) {
  call(acts("driver_only") ? 0 : RUNTIME(cudaGraphLaunch_v10000), DRIVER(cuGraphLaunch),
       [=](std::uint32_t id) {
         for (Node& node : *static_cast<std::vector<Node>*>(graph)) run(node, of(stream), id);
       });
}

bool load_ptx(const char* ptx) {
  const bool is_valid = std::string_view(ptx).contains(".entry");
  const cuModuleLoadData_params parameters{.image = ptx};
  const auto load = [](std::uint32_t) {
    const std::string cubin = compiled_module();
    CUpti_ModuleResourceData module{
        .moduleId = 5, .cubinSize = cubin.size(), .pCubin = cubin.data()};
    const CUpti_ResourceData resource{.resourceDescriptor = &module};
    stand_in::notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &resource);
  };
  call(0, DRIVER(cuModuleLoadData), load, is_valid ? cudaSuccess : cudaErrorInvalidPtx,
       &parameters);
  return is_valid;
}

void start_profiler() {
  call(RUNTIME(cudaProfilerStart_v4000), DRIVER(cuProfilerStart), [](std::uint32_t) {});
}
void stop_profiler() {
  call(RUNTIME(cudaProfilerStop_v4000), DRIVER(cuProfilerStop), [](std::uint32_t) {});
}

}  // namespace gpu
