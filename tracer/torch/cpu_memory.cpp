#include "tracer/torch/cpu_memory.hpp"

#include "tracer/python/stack_sender.hpp"
// Python.h has to come first.
#include <dlfcn.h>

#include "memstats/hooks/adapter_calls.hpp"
#include "tracer/torch/import_table.hpp"

namespace prof::torch {
namespace {

constexpr const char* kCore = "libc10.so";
constexpr const char* kAllocate = "_ZN3c109alloc_cpuEm";  // c10::alloc_cpu(size_t)
constexpr const char* kFree = "_ZN3c108free_cpuEPv";      // c10::free_cpu(void*)

prof_allocator* tensors = nullptr;
void* (*torch_allocate)(std::size_t) = nullptr;
void (*torch_free)(void*) = nullptr;

// A catch would need this library's C++ run time to take an exception from PyTorch's.
class FailureWatch {
 public:
  explicit FailureWatch(std::size_t bytes) : bytes_(bytes) {}
  FailureWatch(const FailureWatch&) = delete;
  FailureWatch& operator=(const FailureWatch&) = delete;
  ~FailureWatch() {
    if (bytes_ != 0) prof_allocator_record_failure(tensors, bytes_, {});
  }
  void dismiss() { bytes_ = 0; }

 private:
  std::size_t bytes_;
};

void* allocate(std::size_t bytes) {
  if (bytes == 0) return torch_allocate(bytes);
  python::send_stack_for_block();
  FailureWatch watch(bytes);
  void* const block = torch_allocate(bytes);
  watch.dismiss();
  prof_allocator_allocated(tensors, block, bytes);
  return block;
}

void release(void* block) {
  if (block != nullptr) prof_allocator_freed(tensors, block);
  torch_free(block);
}

}  // namespace

const char* attach_cpu_memory() {
  if (tensors != nullptr) return nullptr;
  void* const core = dlopen(kCore, RTLD_LAZY | RTLD_NOLOAD);
  if (core == nullptr) return "libc10.so is not loaded";
  torch_allocate = reinterpret_cast<decltype(torch_allocate)>(dlsym(core, kAllocate));
  torch_free = reinterpret_cast<decltype(torch_free)>(dlsym(core, kFree));
  if (torch_allocate == nullptr || torch_free == nullptr) return "libc10.so has no c10::alloc_cpu";
  tensors = prof_allocator_create("torch", nullptr);
  prof_allocator_adapt(tensors, {.has_python_stacks = true, .joins_late = true});
  // Frees come first, so that no block is seen to begin and not to end.
  for (const auto& [symbol, hook] : {std::pair(kFree, reinterpret_cast<void*>(release)),
                                     std::pair(kAllocate, reinterpret_cast<void*>(allocate))}) {
    if (redirect_calls(symbol, hook, kCore) == 0)
      return "this build of libc10.so binds its own calls of c10::alloc_cpu";
    redirect_calls(symbol, hook, "libtorch_cpu.so");
  }
  return nullptr;
}

}  // namespace prof::torch
