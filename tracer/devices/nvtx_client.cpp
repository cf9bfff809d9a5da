// prof as a user of NVTX, for other tools. tracer/nvtx is the other direction.
#include <nvtx3/nvToolsExt.h>
#include <prof/devices.h>

#include <cstdlib>
#include <string_view>

#include "tracer/recorder/guest.hpp"
#include "tracer/wire/device_calls.hpp"

prof_device_status prof_nvtx_push(const char* name, uint32_t color) {
  const prof::recorder::Guest guest;
  const nvtxEventAttributes_t event{.version = NVTX_VERSION,
                                    .size = sizeof event,
                                    .colorType = color != 0 ? NVTX_COLOR_ARGB : NVTX_COLOR_UNKNOWN,
                                    .color = color,
                                    .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                    .message = {.ascii = name != nullptr ? name : ""}};
  nvtxRangePushEx(&event);
  return PROF_DEVICE_OK;
}

prof_device_status prof_nvtx_pop() {
  const prof::recorder::Guest guest;
  nvtxRangePop();
  return PROF_DEVICE_OK;
}

prof_device_status prof_mirror_to_nvtx(int on, prof_level level) {
  const char* tool = std::getenv("NVTX_INJECTION64_PATH");
  if (on == 0 || (tool != nullptr && std::string_view(tool).ends_with("libprof-nvtx.so"))) {
    prof_detail_mirror(nullptr, nullptr, level);
  } else {
    prof_detail_mirror([](const char* name) { nvtxRangePushA(name); }, [] { nvtxRangePop(); },
                       level);
  }
  return PROF_DEVICE_OK;
}
