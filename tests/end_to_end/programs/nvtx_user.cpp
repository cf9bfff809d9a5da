// Uses NVTX alone, with nothing of prof's. Exits with 1 if a level is not what NVTX documents.
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <nvtx3/nvtx3.hpp>
#include <thread>

namespace {

struct Library {
  [[maybe_unused]] static constexpr const char* name = "library";
};

nvtxEventAttributes_t event_named(const char* name) {
  return {.version = NVTX_VERSION,
          .size = sizeof(nvtxEventAttributes_t),
          .messageType = NVTX_MESSAGE_TYPE_ASCII,
          .message = {.ascii = name}};
}

}  // namespace

int main() {
  nvtxNameOsThreadA(static_cast<std::uint32_t>(gettid()), "nvtx main");
  bool levels_are_right =
      nvtxRangePushA("outer") == 0 && nvtxRangePushW(L"wide \u00e9\u6f22\U0001f600") == 1;
  nvtxMarkA("mark");
  nvtxMarkW(L"wide mark");
  levels_are_right &= nvtxRangePop() == 1;

  nvtxDomainHandle_t domain = nvtxDomainCreateW(L"io");
  nvtxDomainNameCategoryA(domain, 2, "disk");
  nvtxEventAttributes_t event = event_named("");
  event.category = 2;
  event.colorType = NVTX_COLOR_ARGB;
  event.color = 0xff00a0ff;
  event.payloadType = NVTX_PAYLOAD_TYPE_INT32;
  event.payload.iValue = -7;
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  nvtxDomainMarkEx(domain, &event);
  levels_are_right &= nvtxDomainRangePushEx(domain, &event) == 0;
  usleep(1000);
  // Each domain is a stack of its own, so this ends "outer".
  levels_are_right &= nvtxRangePop() == 0;
  usleep(1000);
  levels_are_right &= nvtxDomainRangePop(domain) == 0 && nvtxRangePop() < 0;

  const nvtxRangeId_t request = nvtxRangeStartA("request");
  event = event_named("transfer");
  const nvtxRangeId_t transfer = nvtxDomainRangeStartEx(domain, &event);
  std::uint32_t worker = 0;
  std::thread([&] {
    worker = static_cast<std::uint32_t>(gettid());
    std::thread([&] { nvtxNameOsThreadW(worker, L"named by another"); }).join();
    const nvtx3::scoped_range_in<Library> range("c++ range");
    nvtxRangeEnd(request);
    nvtxDomainRangeEnd(domain, transfer);
  }).join();
  return levels_are_right ? 0 : 1;
}
