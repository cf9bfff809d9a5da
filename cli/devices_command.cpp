#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/text_table.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/text.hpp"
#include "collector/base/units.hpp"
#include "collector/devices/probe.hpp"
#include "collector/run/injection.hpp"

namespace prof::cli {
namespace {

using devices::FoundDevice;
using devices::Probed;

Json to_json(const FoundDevice& device) {
  Json json{{"device", device.label()},
            {"type", device.type},
            {"ordinal", device.ordinal},
            {"is_current", device.is_current}};
  json.update(prof::to_json(device.info));
  for (const auto& [key, value] : {std::pair("used_bytes", device.usage.used_bytes),
                                   {"free_bytes", device.usage.free_bytes},
                                   {"busy_percent", device.usage.busy_percent}}) {
    if (value >= 0) json[key] = value;
  }
  return json;
}

bool can_trace(const Probed& plugin) {
  return plugin.problem.empty() && plugin.trace_problem.empty();
}

std::string reason_of(const Probed& plugin) {
  return plugin.problem.empty() ? plugin.trace_problem : plugin.problem;
}

Json to_json(const std::vector<Probed>& plugins) {
  Json json{{"devices", Json::array()}, {"tracers", Json::array()}};
  for (const Probed& plugin : plugins) {
    for (const FoundDevice& device : plugin.devices) json["devices"].push_back(to_json(device));
    json["tracers"].push_back({{"type", plugin.type.empty() ? Json() : Json(plugin.type)},
                               {"library", plugin.path.filename()},
                               {"can_trace", can_trace(plugin)},
                               {"reason", can_trace(plugin) ? Json() : Json(reason_of(plugin))}});
  }
  return json;
}

void print_devices(Output& out, const std::vector<Probed>& plugins) {
  TextTable table(out, {{"Device", Style::Text},
                        {"Name", Style::Text},
                        {"Memory"},
                        {"Used", Style::Number, 2},
                        {"Busy", Style::Number, 3},
                        {"Units", Style::Number, 1},
                        {"Runtime", Style::Text, 4}});
  bool has_any = false;
  for (const Probed& plugin : plugins) {
    for (const FoundDevice& device : plugin.devices) {
      const Json facts = to_json(device);
      const auto shown = [&](const char* key, auto format) {
        return facts.contains(key) ? format(facts[key].get<std::int64_t>()) : "-";
      };
      table.add(
          {device.label(), facts.value("name", ""), shown("memory_bytes", format_bytes),
           shown("used_bytes", format_bytes),
           shown("busy_percent", [](std::int64_t percent) { return fmt::format("{}%", percent); }),
           shown("sm_count", format_count), facts.value("runtime_version", "-")});
      has_any = true;
    }
  }
  if (has_any) table.finish();
  out << (has_any ? "\n" : "There are no devices here.\n\n");
  for (const Probed& plugin : plugins) {
    const std::string name = plugin.type.empty() ? plugin.path.filename().string() : plugin.type;
    out << printable(can_trace(plugin)
                         ? name + " can be traced"
                         : fmt::format("{} cannot be traced: {}", name, reason_of(plugin)))
        << "\n";
  }
}

void print_properties(Output& out, const Json& device) {
  TextTable table(out, {{"Property", TextTable::Style::Text}, {"Value", TextTable::Style::Text}});
  for (const auto& [key, value] : device.items())
    table.add({key, value.is_string() ? value.get<std::string>() : dump(value)});
  table.finish();
}

}  // namespace

void list_devices(const DevicesArguments& arguments) {
  std::vector<Probed> plugins;
  std::vector<std::filesystem::path> paths;
  for (const std::string type : {"cuda", "opencl"}) {
    if (std::filesystem::path path = run::own_library(library_folder(), type); !path.empty()) {
      paths.push_back(std::move(path));
    } else {
      plugins.push_back({.type = type, .problem = "this prof was built without that plug-in"});
    }
  }
  std::ranges::copy(plugin_paths(arguments.plugins), std::back_inserter(paths));
  std::ranges::copy(devices::probe(paths, devices::Depth::Devices), std::back_inserter(plugins));

  Output out(STDOUT_FILENO);
  const Json json =
      arguments.name ? to_json(devices::resolve(plugins, *arguments.name)) : to_json(plugins);
  if (arguments.json) {
    out << dump(json) << "\n";
  } else if (arguments.name) {
    print_properties(out, json);
  } else {
    print_devices(out, plugins);
  }
  out.flush();
}

}  // namespace prof::cli
