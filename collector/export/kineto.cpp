#include "collector/export/kineto.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace prof::exporters {

std::string_view category_of(store::Name name) {
  switch (name.kind) {
    case Kind::Scope:
      return "user_annotation";
    case Kind::Operator:
      return "cpu_op";
    case Kind::Python:
      return "python_function";
    case Kind::Runtime:
      return name.text.starts_with("cu") && !name.text.starts_with("cuda") ? "cuda_driver"
                                                                           : "cuda_runtime";
    case Kind::Memcpy:
      return "gpu_memcpy";
    case Kind::Memset:
      return "gpu_memset";
    default:
      return to_string(name.kind);
  }
}

Json kineto_header(const std::vector<Process>& processes, const std::vector<Device>& devices) {
  Json header{{"schemaVersion", 1}, {"displayTimeUnit", "ns"}, {"deviceProperties", Json::array()}};
  std::set<std::int64_t> ordinals;
  for (const Device& device : devices) {
    if (!ordinals.insert(device.ordinal).second) continue;  // Each process has its own row.
    const Json ours = to_json(device)["properties"];
    Json theirs{{"id", device.ordinal}, {"name", device.name}};
    for (const auto& [key, pointer] :
         {std::pair("totalGlobalMem", "/memory_bytes"),
          {"computeMajor", "/compute_capability/0"},
          {"computeMinor", "/compute_capability/1"},
          {"maxThreadsPerBlock", "/max_threads_per_block"},
          {"maxThreadsPerMultiprocessor", "/max_threads_per_sm"},
          {"regsPerBlock", "/max_registers_per_block"},
          {"regsPerMultiprocessor", "/max_registers_per_sm"},
          {"warpSize", "/warp_size"},
          {"sharedMemPerBlock", "/max_shared_bytes_per_block"},
          {"sharedMemPerMultiprocessor", "/max_shared_bytes_per_sm"},
          {"numSms", "/sm_count"},
          {"sharedMemPerBlockOptin", "/max_shared_bytes_per_block_opt_in"}}) {
      if (ours.contains(Json::json_pointer(pointer)))
        theirs[key] = ours[Json::json_pointer(pointer)];
    }
    header["deviceProperties"].push_back(theirs);
  }
  const auto ranked = std::ranges::find_if(
      processes, [](const Process& process) { return process.rank.has_value(); });
  header["distributedInfo"] = {{"rank", ranked != processes.end() ? ranked->rank.value_or(0) : 0}};
  return header;
}

std::string_view memory_event_name(MemoryEventType type) {
  using enum MemoryEventType;
  if (type == Failure) return "[OutOfMemory]";
  return type == Allocate || type == Free ? "[memory]" : "[segment]";
}

// PyTorch's device types: 0 is the CPU, and 1 is CUDA, which stands for any device here.
std::string memory_members(const AllocatorInfo& allocator) {
  return fmt::format(R"("allocator":{},"place":{},"Device Type":{},"Device Id":{})",
                     json_string(allocator.name), json_string(allocator.place),
                     allocator.place != "host" ? 1 : 0, allocator.device().value_or(-1));
}

void append_memory_members(std::string& out, const MemoryEvent& event) {
  if (event.type == MemoryEventType::Failure) {
    append_json_number(out += R"("Bytes":)", event.bytes);
  } else {
    append_json_number(out += R"("Addr":)", event.address);
    append_json_number(out += R"(,"Bytes":)", event.change_bytes());
  }
  append_json_number(out += R"(,"Total Allocated":)", event.allocated_bytes);
  append_json_number(out += R"(,"Total Reserved":)", event.reserved_bytes);
  if (!event.label.empty()) append_json_string(out += R"(,"label":)", event.label);
}

}  // namespace prof::exporters
