#include "collector/base/json_report.hpp"

#include <cstring>

namespace prof {
namespace {

Json or_null(std::optional<std::int64_t> number) { return number ? Json(*number) : Json(); }

}  // namespace

Json to_json(const Process& process) {
  return {{"id", process.id},
          {"parent_process", process.parent == ProcessId{} ? Json() : Json(process.parent)},
          {"pid", process.pid},
          {"name", process.name},
          {"command", process.command},
          {"host", process.host},
          {"rank", or_null(process.rank)},
          {"began_ns", process.start_ns},
          {"ended_ns", process.end_ns},
          {"running", process.running},
          {"exit_code", or_null(process.exit_code)},
          {"signal", or_null(process.signal)},
          {"cpu_ns", process.cpu_ns},
          {"peak_resident_bytes", process.peak_resident_bytes},
          {"read_bytes", process.read_bytes},
          {"written_bytes", process.written_bytes}};
}

Json to_json(const Device& device) {
  const Json properties = Json::parse(device.properties, nullptr, false);
  return {
      {"id", device.id},     {"process", device.process},
      {"type", device.type}, {"ordinal", device.ordinal},
      {"name", device.name}, {"properties", properties.is_object() ? properties : Json::object()}};
}

Json to_json(const AllocatorInfo& allocator) {
  return {{"id", allocator.id},
          {"process", allocator.process},
          {"name", allocator.name},
          {"place", allocator.place},
          {"is_driver", allocator.is_driver},
          {"capacity_bytes", allocator.capacity_bytes},
          {"warm_up_end_ns", allocator.warm_up_end_ns},
          {"sample_bytes", allocator.sample_bytes},
          {"destroyed_ns", or_null(allocator.destroyed_ns)}};
}

Json to_json(const prof_device_info& info) {
  Json json = Json::object();
  const auto text = [&](const char* key, const auto& field) {
    if (field[0] != '\0') json[key] = std::string(field, strnlen(field, sizeof field));
  };
  text("name", info.name);
  text("driver_version", info.driver_version);
  text("runtime_version", info.runtime_version);
  text("library_version", info.library_version);
  if (info.compute_major != 0)
    json["compute_capability"] = {info.compute_major, info.compute_minor};
  if (info.max_grid[0] != 0) json["max_grid"] = info.max_grid;
#define PROF_FIELD(name) std::pair(#name, info.name)
  for (const auto& [key, value] :
       {PROF_FIELD(is_gpu), PROF_FIELD(is_integrated), PROF_FIELD(is_multi_gpu_board),
        PROF_FIELD(has_fp16), PROF_FIELD(has_bf16)}) {
    json[key] = value != 0;
  }
  for (const auto& [key, value] :
       {PROF_FIELD(memory_bytes), PROF_FIELD(sm_count), PROF_FIELD(warp_size),
        PROF_FIELD(max_threads_per_block), PROF_FIELD(max_threads_per_sm),
        PROF_FIELD(max_blocks_per_sm), PROF_FIELD(max_registers_per_block),
        PROF_FIELD(max_registers_per_sm), PROF_FIELD(max_shared_bytes_per_block),
        PROF_FIELD(max_shared_bytes_per_block_opt_in), PROF_FIELD(max_shared_bytes_per_sm),
        PROF_FIELD(reserved_shared_bytes_per_block), PROF_FIELD(min_chunk_bytes),
        PROF_FIELD(max_chunk_bytes), PROF_FIELD(padding_bytes), PROF_FIELD(first_allocation_bytes),
        PROF_FIELD(growth_allocation_bytes), PROF_FIELD(max_allocation_bytes)}) {
    if (value != 0) json[key] = value;
  }
#undef PROF_FIELD
  return json;
}

Json describe(const TraceInfo& info, const std::vector<Process>& processes,
              const std::vector<Device>& devices, const std::vector<Loss>& losses) {
  Json json{{"format_version", info.format_version},
            {"complete", info.complete},
            {"start_ns", info.start_ns},
            {"duration_ns", info.duration_ns},
            {"tracks", info.tracks},
            {"spans", info.spans},
            {"unfinished_spans", info.unfinished_spans},
            {"device_spans", info.device_spans},
            {"instants", info.instants},
            {"counter_samples", info.counter_samples},
            {"memory_events", info.memory_events},
            {"dropped_events", info.dropped_events},
            {"stalls", info.stalls},
            {"stall_ns", info.stall_ns},
            {"warnings", info.warnings},
            {"properties", info.properties},
            {"losses", Json::array()},
            {"processes", Json::array()},
            {"devices", Json::array()}};
  for (const Device& device : devices) json["devices"].push_back(to_json(device));
  for (const Loss& loss : losses) {
    json["losses"].push_back({{"process", loss.process},
                              {"cause", loss.cause},
                              {"count", loss.count},
                              {"time_ns", loss.time_ns}});
  }
  for (const Process& process : processes) json["processes"].push_back(to_json(process));
  return json;
}

Json to_json(const KernelGroupInfo& group) {
  Json artifacts = Json::array();
  for (const ArtifactInfo& one : group.artifacts) {
    artifacts.push_back({{"id", one.id},
                         {"kind", to_string(one.kind)},
                         {"stage", one.stage},
                         {"form", to_string(one.form)},
                         {"bytes", one.bytes},
                         {"failure", one.failure ? Json(*one.failure) : Json()},
                         {"command", one.command}});
  }
  return {{"id", group.id},
          {"process", group.process},
          {"device", group.device},
          {"name", group.name},
          {"hash", group.hash},
          {"architecture", group.architecture},
          {"kernels", group.kernels},
          {"cache", to_string(group.cache)},
          {"is_handwritten", group.is_handwritten},
          {"artifacts", artifacts}};
}

Json parse_args(std::string_view text) {
  constexpr int kDeepest = 64;
  Json args = Json::parse(
      text, [](int depth, Json::parse_event_t, Json&) { return depth < kDeepest; }, false);
  return args.is_object() ? args : Json::object();
}

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace prof
