#include "tracer/cuda/cupti_library.hpp"

#include <link.h>

#include <atomic>
#include <cstdlib>
#include <string>
#include <vector>

#include "tracer/cuda/driver.hpp"

namespace prof::cuda {
namespace {

std::atomic<const Cupti*> loaded;

// Beside the program's own CUDA runtime comes first, since that is where its wheels or its
// toolkit keep the CUPTI that the program may yet load itself.
std::vector<std::string> folders_to_search(int major) {
  struct Search {
    std::string runtime;
    std::vector<std::string> folders;
  } search{.runtime = "/libcudart.so." + std::to_string(major), .folders = {}};
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* context) {
        auto& [runtime, folders] = *static_cast<Search*>(context);
        const std::string_view path = module->dlpi_name;
        if (const std::size_t name = path.find(runtime); name != std::string_view::npos) {
          for (const char* relative : {"/", "/../../cuda_cupti/lib/", "/../extras/CUPTI/lib64/"}) {
            folders.push_back(std::string(path.substr(0, name)) + relative);
          }
        }
        return 0;
      },
      &search);
  search.folders.emplace_back();  // the system's search path
  for (const char* toolkit :
       {static_cast<const char*>(std::getenv("CUDA_HOME")),
        static_cast<const char*>(std::getenv("CUDA_PATH")), "/usr/local/cuda"}) {
    if (toolkit == nullptr) continue;
    for (const char* relative : {"/lib64/", "/lib/", "/extras/CUPTI/lib64/"}) {
      search.folders.push_back(std::string(toolkit) + relative);
    }
  }
  return search.folders;
}

void* open_cupti() {
  const auto name_of = [](int major) { return "libcupti.so." + std::to_string(major); };
  const auto is_loaded = [](const std::string& name) {
    return dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD);
  };
  // A second copy beside the program's would be a second tool.
  for (const int major : {13, 12}) {
    if (void* library = is_loaded(name_of(major))) return library;
  }
  if (const char* chosen = std::getenv("PROF_CUPTI")) {
    if (void* library = dlopen(chosen, RTLD_NOW | RTLD_LOCAL)) return library;
    throw backend::Failure(std::string("PROF_CUPTI does not load: ") + dlerror());
  }
  // CUPTI needs a driver at least as new as itself.
  const bool can_use_13 = driver_version() >= 13000;
  const bool prefers_12 = !can_use_13 || is_loaded("libcudart.so.12") != nullptr;
  for (const int major : {prefers_12 ? 12 : 13, prefers_12 ? 13 : 12}) {
    if (major == 13 && !can_use_13) continue;
    for (const std::string& folder : folders_to_search(major)) {
      if (void* library = dlopen((folder + name_of(major)).c_str(), RTLD_NOW | RTLD_LOCAL))
        return library;
    }
  }
  throw backend::Failure(
      std::string(can_use_13 ? "libcupti.so.13 or .12"
                             : "libcupti.so.12, which this driver needs,") +
      " was not found; install NVIDIA's CUPTI package, or set PROF_CUPTI to the file");
}

}  // namespace

void Cupti::check(CUptiResult result, std::string_view call) const {
  if (result == CUPTI_SUCCESS) return;
  const char* text = nullptr;
  result_string(result, &text);
  throw backend::Failure(
      std::string(call) + " gave " + (text != nullptr ? text : std::to_string(result)) +
      (result == CUPTI_ERROR_NOT_INITIALIZED ? "; the driver may be too old for this CUPTI" : ""));
}

const Cupti& load_cupti() {
  static const Cupti cupti = [] {
    Cupti found{open_cupti()};
    found.check(found.get_version(&found.version), "cuptiGetVersion");
    constexpr std::uint32_t kCuda12 = 18;
    if (found.version < kCuda12) throw backend::Failure("CUPTI is older than that of CUDA 12");
    return found;
  }();
  loaded = &cupti;
  return cupti;
}

const Cupti* loaded_cupti() { return loaded; }

}  // namespace prof::cuda
