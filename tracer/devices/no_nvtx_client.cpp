// For a build without NVTX's headers.
#include "tracer/devices/device_call.hpp"

prof_device_status prof_nvtx_pop() {
  return prof::devices::note_error(PROF_DEVICE_UNSUPPORTED, 0, "this prof was built without NVTX");
}
prof_device_status prof_nvtx_push(const char* /*name*/, uint32_t /*color*/) {
  return prof_nvtx_pop();
}
prof_device_status prof_mirror_to_nvtx(int /*on*/, prof_level /*level*/) { return prof_nvtx_pop(); }
