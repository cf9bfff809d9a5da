#pragma once

#include <deque>
#include <map>
#include <string_view>

#include "tracer/metrics/cell.hpp"

struct prof_metric {
 public:
  // Throws std::invalid_argument.
  explicit prof_metric(const prof_metric_spec& spec);

  // As prof_metric_cell(). It takes no lock unless the cell is new.
  prof_cell* cell(const char* const* texts, const std::size_t* sizes);

  prof_metric_type type;
  std::string name;  // these two as Prometheus takes them
  std::vector<std::string> labels;
  std::string description;
  prof::metrics::BucketFinder finder;
  std::deque<prof_cell> cells;  // under the Lock

 private:
  prof_cell* add_cell(std::vector<std::string> values);

  prof::metrics::GrowingTable<prof_cell> by_values_;  // open addressing, at most half full
  std::atomic<prof_cell*> other_ = nullptr;
};

namespace prof::metrics {

// By name. The caller holds the Lock.
std::map<std::string_view, prof_metric*>& all_metrics();
// Throws std::invalid_argument if it would print a name that another does.
void add_metric(prof_metric& metric);

}  // namespace prof::metrics
