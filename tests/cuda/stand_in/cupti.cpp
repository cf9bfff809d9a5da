#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "tests/cuda/stand_in/stand_in.hpp"

namespace stand_in {
namespace {

template <class Function>
Function* real(const char* name) {
  const char* chosen = std::getenv("STAND_IN_REAL_CUPTI");
  static void* const library =
      dlopen(chosen != nullptr ? chosen : STAND_IN_REAL_CUPTI, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) violation(dlerror());
  return reinterpret_cast<Function*>(dlsym(library, name));
}
#define REAL(name) real<decltype(name)>(#name)

std::uint32_t version() {
  static const std::uint32_t number = [] {
    std::uint32_t found = 0;
    REAL(cuptiGetVersion)(&found);
    return found;
  }();
  return number;
}

// The records here are CUDA 13's, and each older one is a prefix.
std::size_t size_in_this_version(CUpti_ActivityKind kind, std::size_t size) {
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && version() < 130000)
    return sizeof(CUpti_ActivityKernel9);
  if (kind == CUPTI_ACTIVITY_KIND_MEMCPY && version() < 26) return sizeof(CUpti_ActivityMemcpy5);
  if (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION && version() < 26)
    return sizeof(CUpti_ActivitySynchronization);
  if (kind == CUPTI_ACTIVITY_KIND_MEMORY2 && version() < 24) return sizeof(CUpti_ActivityMemory3);
  if (kind == CUPTI_ACTIVITY_KIND_OVERHEAD && version() < 22) return sizeof(CUpti_ActivityOverhead);
  return size;
}

// Filled from its end, so that the records are out of order.
struct Buffer {
  struct Pending {
    std::size_t start_offset;
    std::uint64_t done_ns;
  };

  std::uint8_t* data = nullptr;
  std::size_t size = 0;
  std::size_t max_records = 0;
  std::size_t used = 0;
  std::vector<Pending> records;
  std::uint64_t done_ns = 0;
  std::thread::id writer;  // none once it is full
};

struct State {
  pid_t pid = getpid();
  CUpti_CallbackFunc callback = nullptr;
  void* userdata = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::array<std::bitset<4096>, CUPTI_CB_DOMAIN_SIZE> callbacks;
  std::array<std::atomic<bool>, 128> kinds{};
  bool was_refused = false;
  bool expects_zeroes = false;
  std::atomic<int> buffers_out = 0;
  bool uses_system_tids = false;
  std::atomic<bool> is_detached = false;
  std::atomic<bool> is_exiting = false;
  std::atomic<std::size_t> dropped = 0;
  std::atomic<std::int64_t> clock_shift = 1'700'000'000'000'000'000;
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<std::uint32_t> flush_flag;  // while a flush waits for the worker
  std::list<Buffer> buffers;
  std::set<std::uint8_t*> held;
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

// Every function of ours starts with this.
State& use() {
  if (state().pid != getpid()) violation("CUPTI was called in a forked child, where it hangs");
  if (state().was_refused) violation("CUPTI was called though another tool holds it");
  return state();
}

struct InCallback {
  InCallback() { ++callback_depth; }
  ~InCallback() { --callback_depth; }
};

void hand_over(Buffer& buffer) {
  std::memmove(buffer.data, buffer.data + buffer.size - buffer.used, buffer.used);
  const InCallback in_callback;
  state().complete(nullptr, 0, buffer.data, buffer.size, buffer.used);
  --state().buffers_out;
}

// Newest first. Only a forced flush delivers a buffer with work in flight, which has no times.
void deliver_buffers(bool partial_too, bool forced) {
  std::list<Buffer> ready;
  const std::uint64_t now = now_ns();
  {
    const std::scoped_lock lock(state().mutex);
    for (auto buffer = state().buffers.begin(); buffer != state().buffers.end();) {
      const auto current = buffer++;
      if ((current->done_ns > now && !forced) ||
          (current->writer != std::thread::id() && !partial_too))
        continue;
      state().held.erase(current->data);
      ready.splice(ready.begin(), state().buffers, current);
    }
  }
  for (Buffer& buffer : ready) {
    for (const Buffer::Pending& record : buffer.records) {
      if (record.done_ns > now)
        std::memset(buffer.data + record.start_offset, 0, 2 * sizeof(std::uint64_t));
    }
    hand_over(buffer);
  }
}

// CUPTI's one thread delivers every buffer, and reports each flush as overhead on that thread.
void work_for_ever() {
  for (;;) {
    std::unique_lock lock(state().mutex);
    if (!state().flush_flag) state().changed.wait_for(lock, std::chrono::milliseconds(5));
    const std::optional<std::uint32_t> flag = state().flush_flag;
    lock.unlock();
    CUpti_ActivityOverhead3 flush{.kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
                                  .overheadKind = CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH,
                                  .objectKind = CUPTI_ACTIVITY_OBJECT_THREAD,
                                  .start = now_ns()};
    if (!state().is_detached) deliver_buffers(flag.has_value(), flag.value_or(0) != 0);
    if (!flag) continue;
    flush.objectId.pt.threadId = static_cast<std::uint32_t>(gettid());
    flush.end = now_ns();
    emit(&flush, sizeof flush, 0, 0);
    lock.lock();
    state().flush_flag.reset();
    state().changed.notify_all();
  }
}

Buffer request_buffer() {
  Buffer buffer;
  const InCallback in_callback;
  state().request(&buffer.data, &buffer.size, &buffer.max_records);
  if (buffer.data == nullptr && version() < 28)
    violation("a buffer was refused, which crashes this CUPTI");
  if (reinterpret_cast<std::uintptr_t>(buffer.data) % 8 != 0 || buffer.size % 8 != 0)
    violation("a buffer is not aligned");
  if (buffer.data == nullptr) return buffer;
  ++state().buffers_out;
  if (state().expects_zeroes &&
      (buffer.data[0] != 0 || std::memcmp(buffer.data, buffer.data + 1, buffer.size - 1) != 0))
    violation("a buffer was not zeroed, as was promised");
  return buffer;
}

std::uint64_t unshifted_ns() {
  const auto ns =
      static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
  return ns + ns / 5000;
}

}  // namespace

thread_local int callback_depth = 0;

bool acts(std::string_view way) {
  static const char* const chosen = std::getenv("STAND_IN");
  return chosen != nullptr && way == chosen;
}

void violation(std::string_view what) {
  std::fprintf(stderr, "stand-in: %.*s\n", static_cast<int>(what.size()), what.data());
  std::abort();
}

std::uint64_t now_ns() { return unshifted_ns() + static_cast<std::uint64_t>(state().clock_shift); }
void set_clock(std::uint64_t ns) {
  state().clock_shift = static_cast<std::int64_t>(ns - unshifted_ns());
}
void drop_records(std::size_t count) { state().dropped += count; }
void detach() { state().is_detached = true; }
void note_exit() { state().is_exiting = true; }

void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (state().is_detached || !state().callbacks[domain][id]) return;
  const InCallback in_callback;
  state().callback(state().userdata, domain, id, data);
}

void emit(const void* record, std::size_t size, std::uint64_t done_ns, std::size_t start_offset) {
  const CUpti_ActivityKind kind = static_cast<const CUpti_Activity*>(record)->kind;
  if (state().is_detached || !state().kinds[kind]) return;
  size = size_in_this_version(kind, size);
  // For benchmarks: records come as fast as they are taken, and no faster.
  while (state().buffers_out > 16 && kind != CUPTI_ACTIVITY_KIND_OVERHEAD && acts("paced"))
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  const std::scoped_lock lock(state().mutex);
  auto buffer = std::ranges::find(state().buffers.rbegin(), state().buffers.rend(),
                                  std::this_thread::get_id(), &Buffer::writer);
  if (buffer == state().buffers.rend()) {
    Buffer fresh = request_buffer();
    if (fresh.data == nullptr) return drop_records(1);
    if (!state().held.insert(fresh.data).second) violation("a buffer was given out twice");
    fresh.writer = std::this_thread::get_id();
    state().buffers.push_back(std::move(fresh));
    buffer = state().buffers.rbegin();
  }
  buffer->used += size;
  std::memcpy(buffer->data + buffer->size - buffer->used, record, size);
  buffer->records.push_back(
      {.start_offset = buffer->size - buffer->used + start_offset, .done_ns = done_ns});
  buffer->done_ns = std::max(buffer->done_ns, done_ns);
  if (buffer->records.size() == buffer->max_records || buffer->size - buffer->used < 256) {
    buffer->writer = {};
    state().changed.notify_all();
  }
}

void deliver(std::string_view records) {
  Buffer buffer = request_buffer();
  if (records.size() > buffer.size) violation("a dumped buffer does not fit");
  buffer.used = records.size();
  std::memcpy(buffer.data + buffer.size - buffer.used, records.data(), buffer.used);
  hand_over(buffer);
}

}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-*): these are NVIDIA's names.
CUptiResult cuptiGetVersion(uint32_t* number) { return *number = version(), CUPTI_SUCCESS; }
CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  return REAL(cuptiGetResultString)(result, text);
}
CUptiResult cuptiGetTimestamp(uint64_t* ns) { return use(), *ns = now_ns(), CUPTI_SUCCESS; }
CUptiResult cuptiGetContextId(CUcontext, uint32_t* id) { return *id = 1, CUPTI_SUCCESS; }
CUptiResult cuptiGetDeviceId(CUcontext, uint32_t* id) { return *id = 0, CUPTI_SUCCESS; }
CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
  return *id = reinterpret_cast<std::uintptr_t>(node), CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  static const auto function = REAL(cuptiGetCallbackName);
  return function(domain, id, name);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t size, CUpti_Activity** record) {
  static const auto function = REAL(cuptiActivityGetNextRecord);
  return function(buffer, size, record);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* userdata) {
  if (use().callback != nullptr) violation("there was a second subscription");
  if (acts("old_driver")) return CUPTI_ERROR_NOT_INITIALIZED;
  state().was_refused = acts("held");
  if (state().was_refused) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  state().callback = callback;
  state().userdata = userdata;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&state());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                              void* userdata, CUpti_SubscriberParams* given) {
  if (given->oldSubscriberSize < CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN)
    violation("there is no room for the holder's name");
  if (acts("held")) std::strcpy(given->oldSubscriberName, "Nsight Systems");
  return cuptiSubscribe(handle, callback, userdata);
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (handle != reinterpret_cast<CUpti_SubscriberHandle>(&use()))
    violation("that is not the subscriber");
  state().callbacks[domain][id] = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  if (std::ranges::any_of(use().kinds, std::identity()))
    violation("the type of thread ids was set after a kind was enabled");
  state().uses_system_tids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  if (use().callback == nullptr)
    violation("buffer callbacks came before subscribing, and would displace another tool's");
  state().request = request;
  state().complete = complete;
  std::thread(work_for_ever).detach();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t* size,
                                      void* value) {
  if (attribute == CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT && *size == sizeof(size_t))
    return CUPTI_SUCCESS;
  if (attribute != CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER || *size != sizeof(uint8_t))
    violation("that attribute is unknown, or has another size");
  return use().expects_zeroes = *static_cast<uint8_t*>(value) != 0, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (use().request == nullptr || !state().uses_system_tids)
    violation("a kind was enabled too early");
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL) violation("KERNEL serialises the GPU");
  if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE) violation("GRAPH_TRACE hides the kernels of graphs");
  state().kinds[kind] = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  if (version() < 130001) violation("disabling a kind can deadlock this CUPTI");
  return use().kinds[kind] = false, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  if (use().request == nullptr) return CUPTI_ERROR_INVALID_OPERATION;
  if (callback_depth > 0) violation("there was a flush inside a callback");
  // A program with a Profiler of its own ends recordings before it exits.
  if (flag != 0 && !state().is_exiting && std::getenv("PROF_LIBRARY") == nullptr)
    violation("a forced flush came before the exit, and would spoil work in flight");
  if (state().is_detached) return CUPTI_ERROR_NOT_INITIALIZED;
  std::unique_lock lock(state().mutex);
  state().flush_flag = flag;
  state().changed.notify_all();
  state().changed.wait(lock, [] { return !state().flush_flag; });
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* count) {
  return *count = use().dropped.exchange(0), CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() { violation("cuptiFinalize races with other threads"); }
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc) {
  violation("a timestamp callback can zero kernel times");
}
// NOLINTEND(readability-*)
