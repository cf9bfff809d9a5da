#include "cli/mem/common.hpp"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <unistd.h>

#include "collector/base/text.hpp"

namespace prof::cli::mem {

void run(Report report, const Input& input, const Arguments& arguments) {
  const Trace trace = input.open();
  Output out(STDOUT_FILENO);
  const Context context{.trace = trace,
                        .allocators = arguments.allocator
                                          ? select_allocators(trace, *arguments.allocator)
                                          : trace.allocators(),
                        .arguments = arguments,
                        .json = input.json,
                        .out = out};
  report(context);
  out.flush();
  if (context.allocators.empty()) {
    print_message(
        "this trace has no allocators: those are the heap under prof run --heap, a device's own, "
        "and any that call the hooks of prof::Allocator");
  }
  print_caveats(trace);
}

std::string count_text(std::uint64_t count) {
  return format_count(static_cast<std::int64_t>(count));
}

std::string share_text(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? "-" : format_percent(static_cast<double>(part) / static_cast<double>(whole));
}

void print_paragraph(Output& out, std::string_view text, std::string_view first,
                     std::string_view rest) {
  constexpr std::size_t kWidest = 100;
  const std::optional<std::size_t> columns = out.width();
  const std::size_t width = columns ? std::min(*columns, kWidest) : SIZE_MAX;
  std::string line(first);
  bool has_words = false;
  for (const std::string& word : std::vector<std::string>(absl::StrSplit(printable(text), ' '))) {
    if (has_words && display_width(line) + 1 + display_width(word) > width) {
      out << std::exchange(line, rest) << "\n";
      has_words = false;
    }
    line += std::exchange(has_words, true) ? ' ' + word : word;
  }
  out << line << "\n";
}

void Sections::begin(std::string_view title) {
  if (!std::exchange(is_first_, false)) out_ << "\n";
  print_paragraph(out_, title);
}

Json identify(const AllocatorInfo& allocator, const char* key) {
  const std::optional<std::int64_t> device = allocator.device();
  Json json{{key, allocator.name},
            {"process", allocator.process},
            {"device", device ? Json(*device) : Json()},
            {"place", allocator.place}};
  if (allocator.sample_bytes != 0) json["estimated"] = true;
  return json;
}

Json to_json(const Site& site) {
  Json stack = Json::array();
  for (const Frame& frame : site.stack) {
    stack.push_back({{"function", frame.function}, {"file", frame.file}, {"line", frame.line}});
    if (!frame.module.empty()) stack.back()["module"] = frame.module;
    if (frame.offset != 0) stack.back()["offset"] = frame.offset;
    if (frame.is_inlined) stack.back()["inlined"] = true;
  }
  return {{"scope", site.scope()},
          {"path", site.path},
          {"tag", site.tag.empty() ? Json() : Json(site.tag)},
          {"stack", std::move(stack)}};
}

Json to_json(const SiteUse& use) {
  Json json{{"bytes", use.bytes}, {"count", use.count}};
  json.update(to_json(use.site));
  return json;
}

Json to_json(const MemoryIncident& incident) {
  Json json{{"kind", incident.kind},
            {"time_ns", incident.time_ns},
            {"address", incident.address},
            {"bytes", incident.bytes},
            {"track", id_json(incident.track)},
            {"span", id_json(incident.span)}};
  json.update(to_json(incident.site));
  if (const Json args = Json::parse(incident.args, nullptr, false); args.is_object())
    json.update(args);
  return json;
}

void print_json(Output& out, const Json& json) {
  out << json.dump(2, ' ', false, Json::error_handler_t::replace) << "\n";
}

}  // namespace prof::cli::mem
