// libprof-cuda: the table, and the entry point that the driver calls.
#include <prof/plugin.h>

#include <cstdlib>

#include "tracer/cuda/cupti_tracer.hpp"
#include "tracer/cuda/driver.hpp"

namespace prof::cuda {
namespace {

using backend::kEntry;

CuptiTracer& tracer(void* state) { return *static_cast<CuptiTracer*>(state); }

void check_tracing() {
  initialize_driver();
  load_cupti();
}

// The program's contexts were made unseen.
std::atomic<bool> is_late;

void initialize(const prof_host* host, void** state) {
  auto* tracer = new CuptiTracer(*host);
  *state = tracer;
  if (is_late) tracer->expect_devices(query_device_count());
}
void prepare(void* state) { tracer(state).prepare(); }
void start(void* state) { tracer(state).start(); }
void collect(void* state, std::uint64_t /*start_ns*/) { tracer(state).collect(); }
void stop(void* state) { tracer(state).stop(); }

void flush(void* state, std::uint64_t timeout_ns, std::uint64_t* pending) {
  *pending = tracer(state).flush(timeout_ns);
}

const prof_plugin* table();

// Starting the driver here would fix CUDA_VISIBLE_DEVICES, and spoil CUDA for forked children.
void attach(int /*is_early*/) {
  if (!has_driver()) return;
  if (!is_driver_started()) setenv("CUDA_INJECTION64_PATH", backend::own_path().c_str(), 0);
  if (!is_driver_started()) return;
  is_late = true;
  prof_plugin_start(table());
}

prof_plugin make_table() {
  prof_plugin table{.version = PROF_PLUGIN_VERSION,
                    .size = sizeof(prof_plugin),
                    .device_type = "cuda",
                    .status_text = backend::status_text,
                    .check_tracing = kEntry<check_tracing>,
                    .trace_initialize = kEntry<initialize>,
                    .trace_prepare = kEntry<prepare>,
                    .trace_start = kEntry<start>,
                    .trace_collect = kEntry<collect>,
                    .trace_stop = kEntry<stop>,
                    .trace_flush = kEntry<flush>,
                    .trace_attach = kEntry<attach>};
  add_device_entries(table);
  return table;
}

const prof_plugin* table() {
  static const prof_plugin instance = make_table();
  return &instance;
}

}  // namespace
}  // namespace prof::cuda

const prof_plugin* prof_plugin_table() { return prof::cuda::table(); }

// The driver calls this from cuInit(), for CUDA_INJECTION64_PATH. The program goes on either way.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  prof_plugin_start(prof::cuda::table());
  return 1;
}
