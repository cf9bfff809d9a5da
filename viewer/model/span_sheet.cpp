#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "collector/base/json_report.hpp"
#include "collector/base/units.hpp"
#include "collector/phrases/phrases.hpp"
#include "viewer/model/sheets.hpp"
#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

constexpr std::size_t kNameBytes = 120;
constexpr std::size_t kSpansInAList = 30;

bool is_launch_setting(std::string_view key) {
  return key == "grid" || key == "block" || key.ends_with("shared memory") ||
         key.ends_with(" per thread") || key.ends_with(" per SM") || key.ends_with("occupancy %");
}

std::string text_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : dump(value);
}

// Each on a line, as in "weight  float32 [64,32]". They are taken out of `args`.
void add_inputs(Sheet& sheet, Json& args) {
  const Json shapes = args.value("shapes", Json());
  if (!shapes.is_array()) return;
  args.erase("shapes");
  const auto take = [&](const char* key) {
    Json list = args.value(key, Json());
    if (!list.is_array() || list.size() != shapes.size()) return Json();
    args.erase(key);
    return list;
  };
  const Json names = take("inputs");
  const Json types = take("dtypes");
  sheet.begin("Inputs");
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    const std::string type = types.is_null() ? "" : text_of(types[index]);
    sheet.add(shown(names.is_null() ? std::to_string(index) : text_of(names[index]), kNameBytes),
              shown(type.empty() ? dump(shapes[index]) : type + ' ' + dump(shapes[index])));
  }
}

void add_arguments(Sheet& sheet, const std::string& text) {
  Json args = parse_args(text);
  add_inputs(sheet, args);
  if (const Json stack = args.value("stack", Json()); stack.is_array()) {
    args.erase("stack");
    sheet.begin("Call stack");
    for (const Json& line : stack) sheet.add({}, shown(text_of(line), 200));
  }
  for (const bool of_launch : {true, false}) {
    sheet.begin(of_launch ? "Launch configuration" : "Arguments");
    for (const auto& [key, value] : args.items()) {
      if (is_launch_setting(key) != of_launch) continue;
      const std::string value_text = text_of(value);
      const QString label = key.empty() ? "\"\"" : shown(key, kNameBytes);
      if (value_text.find('\n') == std::string::npos) {
        sheet.add(label, value_text.empty() ? "\"\"" : shown(value_text));
      } else {
        sheet.add(label, " ");
        sheet.add({}, shown_lines(value_text));
      }
    }
  }
}

template <class Item, class Add>
void add_list(Sheet& sheet, const char* heading, const Some<Item>& list, Add add) {
  const std::size_t count = list.items.size();
  sheet.begin(count > 1
                  ? shown(fmt::format("{} ({}{})", heading, list.has_more ? "over " : "", count))
                  : heading);
  for (std::size_t index = 0; index < std::min(count, kSpansInAList); ++index)
    add(list.items[index]);
  if (count > kSpansInAList || (count > 0 && list.has_more)) sheet.add({}, "\u2026");
}

}  // namespace

void add_stack(Sheet& sheet, const std::vector<Frame>& stack) {
  constexpr std::size_t kFramesShown = 200;
  sheet.begin("Stack");
  for (const Frame& frame : std::span(stack).first(std::min(stack.size(), kFramesShown)))
    sheet.add({}, shown(frame.label(), 200) + (frame.is_inlined ? ", inlined" : ""));
  if (stack.size() > kFramesShown) sheet.add({}, "\u2026");
}

Sheet sample_sheet(const Document& document, TrackId track, const Sample& sample) {
  Sheet sheet{.title = "A CPU sample"};
  sheet.add("Track", document.title_of(track));
  sheet.add("Time", shown(exact_time(sample.time_ns)));
  add_stack(sheet, sample.stack);
  return sheet;
}

Sheet span_sheet(const Document& document, const SpanDetails& details) {
  const SpanRecord& span = details.span;
  const QString full_name = shown(span.name, 8000);
  Sheet sheet{.title = shown(label_of(span.name, span.kind), kNameBytes)};
  sheet.add("Kind", span.is_instant ? "instant" : shown(to_string(span.kind)));
  sheet.add("Track", document.title_of(span.track));
  sheet.add(span.is_instant ? "Time" : "Start", shown(exact_time(span.start_ns)));
  if (!span.is_instant) {
    sheet.add("Duration", shown(exact_time(span.duration_ns()) +
                                (span.finished ? "" : ", and it had not ended")));
  }
  if (span.self_ns != span.duration_ns()) sheet.add("Self", shown(exact_time(span.self_ns)));
  if (span.on_device && !details.launches.items.empty()) {
    const SpanRecord& call = details.launches.items.front().call;
    sheet.add("Launched by", shown(call.name, kNameBytes), call.id);
    sheet.add("After launch", shown(exact_time(span.start_ns - call.start_ns)));
  } else if (!details.ancestors.items.empty()) {
    const SpanRecord& parent = details.ancestors.items.front();
    sheet.add("Parent", shown(label_of(parent.name, parent.kind), kNameBytes), parent.id);
  }
  if (const auto& one = details.forward)
    sheet.add("Gradient of", shown(one->name, kNameBytes), one->id);
  if (const auto& one = details.backward)
    sheet.add("Its gradient", shown(one->name, kNameBytes), one->id);
  sheet.add("Id", QString::number(static_cast<std::uint64_t>(span.id)));
  add_kernel_groups(sheet, details);
  add_arguments(sheet, span.args);

  const auto add_span = [&](const SpanRecord& one) {
    sheet.add(shown(format_duration(one.duration_ns())),
              shown(label_of(one.name, one.kind), kNameBytes / 2), one.id);
  };
  if (!span.on_device) {
    add_list(sheet, "On the device", details.launches,
             [&](const Launch& launch) { add_span(launch.work); });
  }
  add_list(sheet, "Allocations", details.allocations, [&](const SpanAllocation& one) {
    const Document::Allocator* allocator = document.find(one.allocator);
    sheet.add(shown(format_size(one.bytes)),
              shown(one.tag.empty() ? phrases::hex(one.address) : one.tag) + " in " +
                  (allocator != nullptr ? shown(allocator->info.label()) : ""),
              BlockLink{one.allocator, one.sequence, one.address});
  });
  add_list(sheet, "Children", details.children, add_span);
  sheet.begin("Stack");
  std::ranges::for_each(details.ancestors.items, add_span);
  if (details.ancestors.has_more) sheet.add({}, "\u2026");
  sheet.begin("Full name");
  if (sheet.title != full_name) sheet.add({}, full_name);
  return sheet;
}

}  // namespace prof::viewer
