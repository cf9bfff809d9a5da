#include "collector/export/kineto.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "collector/base/kineto_names.hpp"

namespace prof::exporters {

Json kineto_header(const std::vector<Process>& processes, const std::vector<Device>& devices) {
  Json header{{"schemaVersion", 1}, {"displayTimeUnit", "ns"}, {"deviceProperties", Json::array()}};
  std::set<std::int64_t> ordinals;
  for (const Device& device : devices) {
    if (!ordinals.insert(device.ordinal).second) continue;  // Each process has its own row.
    const Json ours = to_json(device)["properties"];
    Json theirs{{"id", device.ordinal}, {"name", device.name}};
    for (const auto& [key, pointer] : kineto::kDeviceProperties) {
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
  return fmt::format(R"("prof.allocator":{},"allocator":{},"Device Type":{},"Device Id":{})",
                     store::number(allocator.id), json_string(allocator.name),
                     allocator.place != "host" ? 1 : 0, allocator.device().value_or(-1));
}

void append_memory_members(std::string& out, const MemoryEvent& event,
                           const store::MemoryRow& row) {
  if (event.type == MemoryEventType::Failure) {
    append_json_number(out += R"("Bytes":)", event.bytes);
  } else {
    append_json_number(out += R"("Addr":)", event.address);
    append_json_number(out += R"(,"Bytes":)", event.change_bytes());
  }
  append_json_number(out += R"(,"Total Allocated":)", event.allocated_bytes);
  append_json_number(out += R"(,"Total Reserved":)", event.reserved_bytes);
  if (!event.label.empty()) append_json_string(out += R"(,"label":)", event.label);
  if (row.padding != 0) append_json_number(out += R"(,"requested":)", row.requested_bytes());
  if (row.stream != 0) append_json_number(out += R"(,"stream":)", row.stream);
  if (row.flags != 0) append_json_number(out += R"(,"prof.flags":)", std::uint64_t{row.flags});
  if (event.type == MemoryEventType::Free && event.bytes == 0) out += R"(,"prof.free":true)";
  if (event.track != TrackId{}) return;
  out += R"(,"prof.no_thread":true)";
  if (event.span != SpanId{})
    append_json_number(out += R"(,"correlation":)", store::number(event.span));
}

}  // namespace prof::exporters
