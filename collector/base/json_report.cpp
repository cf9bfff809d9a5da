#include "collector/base/json_report.hpp"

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

Json describe(const TraceInfo& info, const std::vector<Process>& processes,
              const std::vector<Loss>& losses) {
  Json json{{"format_version", info.format_version},
            {"complete", info.complete},
            {"start_ns", info.start_ns},
            {"duration_ns", info.duration_ns},
            {"tracks", info.tracks},
            {"spans", info.spans},
            {"unfinished_spans", info.unfinished_spans},
            {"instants", info.instants},
            {"counter_samples", info.counter_samples},
            {"dropped_events", info.dropped_events},
            {"stalls", info.stalls},
            {"stall_ns", info.stall_ns},
            {"warnings", info.warnings},
            {"properties", info.properties},
            {"losses", Json::array()},
            {"processes", Json::array()}};
  for (const Loss& loss : losses) {
    json["losses"].push_back({{"process", loss.process},
                              {"cause", loss.cause},
                              {"count", loss.count},
                              {"time_ns", loss.time_ns}});
  }
  for (const Process& process : processes) json["processes"].push_back(to_json(process));
  return json;
}

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace prof
