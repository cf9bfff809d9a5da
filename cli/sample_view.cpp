#include "cli/sample_view.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "cli/json_rows.hpp"
#include "cli/text_table.hpp"
#include "collector/base/units.hpp"
#include "collector/phrases/phrases.hpp"

namespace prof::cli {

void print_samples(Output& out, const SampleSummary& summary) {
  if (summary.samples == 0) {
    out << "There are no CPU samples here.\n";
    if (!summary.problem.empty()) print_message(phrases::explain_no_samples(summary.problem));
    return;
  }
  const auto share = [&](std::int64_t samples) {
    return format_percent(static_cast<double>(samples) / static_cast<double>(summary.samples));
  };
  out << fmt::format("{}, for {} of CPU time{}\n\n", count_of(summary.samples, "sample"),
                     format_duration(summary.samples * summary.period_ns),
                     summary.cut_samples > 0 ? fmt::format("; {} lack their outermost callers",
                                                           share(summary.cut_samples))
                                             : "");
  TextTable table(out, {{"Function", Style::Text},
                        {"Self"},
                        {"Total"},
                        {"Self time", Style::Number, 2},
                        {"Module", Style::Text, 1}});
  for (const FunctionRow& row : summary.rows) {
    table.add({Frame{.function = row.name}.label() + (row.is_inlined ? " (inlined)" : ""),
               share(row.self_samples), share(row.total_samples),
               format_duration(row.self_samples * summary.period_ns),
               std::filesystem::path(row.module).filename()});
  }
  table.finish();
}

void write_samples_json(Output& out, const SampleSummary& summary) {
  out << fmt::format(
      R"({{"view":"samples","samples":{},"cut_samples":{},"period_ns":{},"problem":{},"rows":)",
      summary.samples, summary.cut_samples, summary.period_ns,
      summary.problem.empty() ? "null" : json_string(summary.problem));
  JsonRows rows(out);
  for (const FunctionRow& row : summary.rows) {
    rows.add("name", row.name).add("module", row.module).add("inlined", row.is_inlined);
    rows.add("self_samples", row.self_samples).add("total_samples", row.total_samples);
    rows.end_row();
  }
  rows.finish();
  out << "}\n";
}

}  // namespace prof::cli
