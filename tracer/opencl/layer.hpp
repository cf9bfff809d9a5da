// What the layer's hooks share.
#pragma once

#include <prof/plugin.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "tracer/devices/backend.hpp"
#include "tracer/opencl/command_log.hpp"

namespace prof::opencl {

// What the layer knows of some kind of OpenCL object.
template <class Handle, class Facts>
class Registry {
 public:
  std::optional<Facts> find(Handle handle) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(handle);
    return found != entries_.end() ? std::optional(found->second.facts) : std::nullopt;
  }
  void add(Handle handle, Facts facts) {
    const std::scoped_lock lock(mutex_);
    entries_.insert_or_assign(handle, Entry{.facts = std::move(facts), .references = 1});
  }
  // `visit` is called under the lock, so that no entry's last reference goes meanwhile.
  template <class Visit>
  void for_each(Visit visit) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [handle, entry] : entries_) visit(handle, entry.facts);
  }
  void retain(Handle handle) { count(handle, 1); }
  // Returns the facts when the program's last reference goes.
  std::optional<Facts> release(Handle handle) { return count(handle, -1); }

 private:
  struct Entry {
    Facts facts;
    std::int64_t references;
  };

  std::optional<Facts> count(Handle handle, int change) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(handle);
    if (found == entries_.end()) return std::nullopt;
    found->second.references += change;
    if (found->second.references > 0) return std::nullopt;
    return std::move(entries_.extract(found).mapped().facts);
  }

  std::mutex mutex_;
  std::unordered_map<Handle, Entry> entries_;
};

struct Queue {
  std::uint32_t device;
  std::uint32_t stream;
  bool is_in_order;
};

struct Kernel {
  const char* name;  // in Layer::kernel_names
  std::uint32_t program;
};

// There is one, from when tracing starts. It is never destroyed: programs call OpenCL during exit.
struct Layer {
  explicit Layer(const prof_host& plugin_host) : host(plugin_host), commands(plugin_host) {}

  const prof_host& host;
  CommandLog commands;
  std::atomic<std::uint64_t> correlations = 0;
  std::atomic<std::uint32_t> stream_count = 0;
  std::atomic<std::uint32_t> program_count = 0;
  Registry<cl_command_queue, Queue> queues;
  // The property list of each queue that did not ask for profiling, by handle. An event can outlive
  // the program's references to its queue, so an entry stays until its handle is used again.
  Registry<cl_command_queue, std::vector<cl_queue_properties>> quiet_queues;
  Registry<cl_program, std::uint32_t> programs;
  Registry<cl_kernel, Kernel> kernels;
  Registry<void*, std::size_t> written_maps;
  std::mutex names_mutex;
  std::unordered_set<std::string> kernel_names;
};

inline Layer* layer = nullptr;

// One OpenCL call as a span.
class Call {
 public:
  explicit Call(std::string_view name) : token_(layer->host.call_begin(name.data(), name.size())) {}
  ~Call() { layer->host.call_end(token_); }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  [[nodiscard]] bool is_recorded() const { return token_ != 0; }
  template <class Value>
  void arg(std::string_view key, Value value) const {
    backend::set_arg(layer->host, token_, key, value);
  }
  // An id for work that this call causes.
  static std::uint64_t correlate() {
    const std::uint64_t id = ++layer->correlations;
    layer->host.correlate(&layer->host, id);
    return id;
  }
  // Passes the result through.
  cl_int note(cl_int error) const {
    if (error != CL_SUCCESS) arg("error", std::int64_t{error});
    if (error != CL_SUCCESS && !error_name(error).empty()) arg("error_text", error_name(error));
    return error;
  }
  // For the calls that return an object, and their result through `result`.
  template <class Create>
  auto create(cl_int* result, Create make) const {
    cl_int error = CL_SUCCESS;
    const auto object = make(&error);
    if (result != nullptr) *result = error;
    note(error);
    return object;
  }

 private:
  prof_token token_;
};

// The layer's own bookkeeping: running out of memory there costs a record, never the program.
template <class Action>
void keep_books(Action action) noexcept {
  try {
    action();
  } catch (const std::exception&) {
    layer->host.lose(PROF_LOSS_DROPPED, 1);
  }
}

bool is_shared_memory(const void* address);

// Each replaces some entries of the table that the loader will call.
void hook_queues(cl_icd_dispatch& table);
void hook_commands(cl_icd_dispatch& table);
void hook_memory(cl_icd_dispatch& table);
void hook_programs(cl_icd_dispatch& table);

// Calls `function` with `last` in place of the last of `arguments`.
template <class Function, class Last, class... Arguments>
auto call_with_last(Function function, Last last, Arguments... arguments) {
  std::tuple all(arguments...);
  std::get<sizeof...(arguments) - 1>(all) = last;
  return std::apply(function, all);
}

}  // namespace prof::opencl
