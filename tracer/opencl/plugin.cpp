// libprof-opencl: the table, and the entry points that the OpenCL loader calls for OPENCL_LAYERS.
#include <prof/plugin.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "tracer/opencl/devices.hpp"
#include "tracer/opencl/layer.hpp"

namespace prof::opencl {
namespace {

using backend::kEntry;

// From <CL/cl_layer.h>, which older headers lack.
constexpr cl_uint kLayerApiVersionQuery = 0x4240;
constexpr cl_uint kLayerApiVersion = 100;
constexpr cl_uint kEntries = sizeof(cl_icd_dispatch) / sizeof(void*);

std::atomic<bool> is_layer;

// There is no call that asks a loader this. But one that has layers reads their variable.
void check_tracing() {
  load_api();
  Dl_info loader{};
  dladdr(reinterpret_cast<void*>(api.clGetPlatformIDs), &loader);
  std::ostringstream bytes;
  bytes << std::ifstream(loader.dli_fname).rdbuf();
  if (bytes.view().contains("OPENCL_LAYERS")) return;
  throw backend::Failure(std::string(loader.dli_fname) +
                         " does not know layers; use ocl-icd 2.3 or later, or Khronos's loader");
}

void initialize(const prof_host* host, void** /*state*/) { layer = new Layer(*host); }
void start(void* /*state*/) { layer->commands.open(); }
void collect(void* /*state*/, std::uint64_t /*start_ns*/) { layer->commands.submit_completed(); }
void stop(void* /*state*/) { layer->commands.close(); }

void flush(void* /*state*/, std::uint64_t timeout_ns, std::uint64_t* pending) {
  *pending = layer->commands.wait_for(layer->correlations, std::chrono::nanoseconds(timeout_ns));
}

// The loader reads the variable at the program's first call, and never again.
void attach(int is_early) {
  if (is_layer) return;
  const char* others = std::getenv("OPENCL_LAYERS");
  const std::string listed = others != nullptr ? others : "";
  if (!listed.contains("libprof-opencl.so"))
    setenv("OPENCL_LAYERS", (listed + (listed.empty() ? "" : ":") + backend::own_path()).c_str(),
           1);
  if (is_early != 0 || dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr) return;
  load_api();
  if (all_devices().empty() || is_layer) return;
  check_tracing();
  throw backend::Failure(
      "OpenCL was in use before libprof-collector was loaded or a Profiler was prepared; call "
      "prepare() before the first OpenCL call");
}

const prof_plugin* table() {
  static const prof_plugin instance = [] {
    prof_plugin made{.version = PROF_PLUGIN_VERSION,
                     .size = sizeof(prof_plugin),
                     .device_type = "opencl",
                     .status_text = backend::status_text,
                     .check_tracing = kEntry<check_tracing>,
                     .trace_initialize = kEntry<initialize>,
                     .trace_start = kEntry<start>,
                     .trace_collect = kEntry<collect>,
                     .trace_stop = kEntry<stop>,
                     .trace_flush = kEntry<flush>,
                     .trace_attach = kEntry<attach>};
    add_device_entries(made);
    return made;
  }();
  return &instance;
}

}  // namespace
}  // namespace prof::opencl

const prof_plugin* prof_plugin_table() { return prof::opencl::table(); }

// NOLINTBEGIN(readability-identifier-naming): the loader looks for these names.
extern "C" [[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_uint what, std::size_t room,
                                                                void* value, std::size_t* size) {
  using prof::opencl::kLayerApiVersion;
  if (what != prof::opencl::kLayerApiVersionQuery ||
      (value != nullptr && room < sizeof kLayerApiVersion))
    return CL_INVALID_VALUE;
  if (value != nullptr) std::memcpy(value, &kLayerApiVersion, sizeof kLayerApiVersion);
  if (size != nullptr) *size = sizeof kLayerApiVersion;
  return CL_SUCCESS;
}

// With nothing to record, now or later, the layer's table is the one below it.
extern "C" [[gnu::visibility("default")]] cl_int clInitLayer(cl_uint entries,
                                                             const cl_icd_dispatch* below,
                                                             cl_uint* own_entries,
                                                             const cl_icd_dispatch** own) {
  using namespace prof::opencl;
  static cl_icd_dispatch hooked;
  if (below == nullptr || own_entries == nullptr || own == nullptr || layer != nullptr)
    return CL_INVALID_VALUE;
  *own_entries = std::min(entries, kEntries);
  std::memcpy(&api, below, *own_entries * sizeof(void*));
  hooked = api;
  if (prof_plugin_start(table()) != 0) {
    for (const auto hook : {hook_queues, hook_commands, hook_memory, hook_programs}) hook(hooked);
  }
  *own = &hooked;
  is_layer = true;
  return CL_SUCCESS;
}

// Loaders that unload their drivers at exit, as ocl-icd 2.3.5 does, ask for these two instead.
extern "C" [[gnu::visibility("default")]] cl_int clInitLayerWithProperties(
    cl_uint entries, const cl_icd_dispatch* below, cl_uint* own_entries,
    const cl_icd_dispatch** own, const void* /*properties*/) {
  return clInitLayer(entries, below, own_entries, own);
}

extern "C" [[gnu::visibility("default")]] cl_int clDeinitLayer() {
  prof_plugin_stop(prof::opencl::table());
  return CL_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
