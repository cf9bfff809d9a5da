// Metrics as Prometheus names and prints them. Callers of the last two hold the Lock.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tracer/metrics/metric.hpp"

namespace prof::metrics {

// With _ for each character that it cannot have. Only a metric's name can have a colon.
std::string valid_name(std::string_view name, bool is_of_metric);
// The label that the type adds to its series, if any.
std::string_view own_label(prof_metric_type type);

struct Series {
  std::string name;  // with its labels
  bool is_integer = false;
  std::int64_t integer = 0;
  double real = 0;
};

// A histogram has its count and its sum. A text gauge is a 1, with its text as a label.
void add_series(const prof_metric& metric, const prof_cell& cell, std::vector<Series>& all);
std::string prometheus_text();

}  // namespace prof::metrics
