#include "tracer/cuda/nvml.hpp"

#include <array>
#include <optional>

#include "tracer/devices/backend.hpp"

namespace prof::cuda {
namespace {

using backend::Symbol;

// nvml.h is not part of every toolkit. These are nvmlMemory_t and nvmlUtilization_t, and each
// function returns 0 for success.
struct Memory {
  unsigned long long total, free, used;
};
struct Utilization {
  unsigned gpu, memory;
};

struct Nvml {
  void* library;
  int (*init)() = Symbol(library, "nvmlInit_v2");
  int (*driver_version)(char*, unsigned) = Symbol(library, "nvmlSystemGetDriverVersion");
  int (*device_by_uuid)(const char*, void**) = Symbol(library, "nvmlDeviceGetHandleByUUID");
  int (*memory)(void*, Memory*) = Symbol(library, "nvmlDeviceGetMemoryInfo");
  int (*utilization)(void*, Utilization*) = Symbol(library, "nvmlDeviceGetUtilizationRates");
};

const std::optional<Nvml>& nvml() {
  static const std::optional<Nvml> instance = []() -> std::optional<Nvml> {
    void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) return std::nullopt;
    const Nvml found{library};
    return found.init() == 0 ? std::optional(found) : std::nullopt;
  }();
  return instance;
}

std::string text_of(std::span<const char, 16> uuid) {
  std::string text = "GPU";
  for (std::size_t index = 0; index < uuid.size(); ++index) {
    if (index == 0 || index == 4 || index == 6 || index == 8 || index == 10) text += '-';
    for (const int shift : {4, 0}) text += "0123456789abcdef"[uuid[index] >> shift & 0xf];
  }
  return text;
}

}  // namespace

std::string nvml_driver_version() {
  std::array<char, 80> version{};
  if (const std::optional<Nvml>& library = nvml())
    library->driver_version(version.data(), version.size());
  return version.data();
}

void nvml_measure(std::span<const char, 16> uuid, prof_device_usage& usage) {
  const std::optional<Nvml>& library = nvml();
  void* device = nullptr;
  if (!library || library->device_by_uuid(text_of(uuid).c_str(), &device) != 0) return;
  if (Memory memory{}; library->memory(device, &memory) == 0) {
    usage.used_bytes = static_cast<std::int64_t>(memory.used);
    usage.free_bytes = static_cast<std::int64_t>(memory.free);
  }
  // MIG has no such figure.
  if (Utilization busy{}; library->utilization(device, &busy) == 0) usage.busy_percent = busy.gpu;
}

}  // namespace prof::cuda
