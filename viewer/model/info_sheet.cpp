#include <fmt/format.h>

#include <algorithm>

#include "collector/base/units.hpp"
#include "collector/phrases/phrases.hpp"
#include "viewer/model/sheets.hpp"
#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

constexpr std::size_t kLinesInAList = 200;

template <class Item, class Add>
void add_list(Sheet& sheet, const char* heading, const std::vector<Item>& items, Add add) {
  sheet.begin(heading);
  std::for_each_n(items.begin(), std::min(items.size(), kLinesInAList), add);
  if (items.size() > kLinesInAList)
    sheet.add({}, shown(fmt::format("\u2026 and {} more", items.size() - kLinesInAList)));
}

}  // namespace

Sheet info_sheet(const Document& document, const Trace& trace) {
  Sheet sheet;
  for (const phrases::Fact& fact : phrases::facts_of(trace))
    sheet.add(shown(fact.label), shown(fact.text));
  add_list(sheet, "Losses and failures", document.marks, [&](const Mark& mark) {
    sheet.add(shown(format_duration(mark.time_ns)), mark.text, mark.link());
  });
  add_list(sheet, "Processes", trace.processes(), [&](const Process& process) {
    std::string text =
        fmt::format("{}: {}", process.command, format_duration(process.end_ns - process.start_ns));
    if (process.cpu_ns > 0) text += fmt::format(", {} of CPU", format_duration(process.cpu_ns));
    if (process.peak_resident_bytes > 0)
      text += fmt::format(", {} at most", format_bytes(process.peak_resident_bytes));
    sheet.add(QString::number(process.pid), shown(text + ", " + phrases::describe_end(process)));
  });
  add_list(sheet, "Kernel artifacts", kernel_groups(trace),
           [&](const KernelGroupInfo& group) { add_artifacts(sheet, group, true); });
  return sheet;
}

}  // namespace prof::viewer
