// The functions of <prof/metrics.h>.
#include <array>
#include <cmath>
#include <cstring>
#include <memory>

#include "tracer/metrics/prometheus.hpp"
#include "tracer/metrics/sampler.hpp"
#include "tracer/recorder/guest.hpp"

using namespace prof::metrics;

namespace {

thread_local std::array<char, 256> last_error;

template <class Action>
int guarded(Action action) noexcept {
  const prof::recorder::Guest guest;
  try {
    action();
    return 1;
  } catch (const std::exception& error) {
    std::strncpy(last_error.data(), error.what(), last_error.size() - 1);
    return 0;
  }
}

template <class Read>
auto locked(Read read) {
  const Lock lock;
  return read();
}

template <class Read>
int hand_over_text(Read read, prof_text_visitor visit, void* context) {
  return guarded([&] {
    const std::string text = locked(read);
    visit(context, text.c_str(), text.size());
  });
}

bool is(const prof_cell* cell, prof_metric_type type) {
  return cell != nullptr && cell->type() == type;
}

}  // namespace

prof_metric* prof_metric_create(const prof_metric_spec* spec) {
  prof_metric* added = nullptr;
  guarded([&] {
    auto metric = std::make_unique<prof_metric>(*spec);
    locked([&] { add_metric(*metric); });
    added = metric.release();
    start_sampling();
  });
  return added;
}

const char* prof_metric_error() { return last_error.data(); }

void prof_metric_delete(prof_metric* metric) {
  if (metric == nullptr) return;
  guarded([=] {
    const std::unique_ptr<prof_metric> owned(metric);
    const Lock lock;
    all_metrics().erase(metric->name);
    sample_one_last_time(*metric);
  });
}

prof_cell* prof_metric_cell(prof_metric* metric, const char* const* values, const size_t* sizes) {
  if (metric == nullptr) return nullptr;
  if (metric->labels.empty()) return &metric->cells.front();
  return metric->cell(values, sizes);
}

void prof_cell_add(prof_cell* cell, int64_t amount) {
  if (is(cell, PROF_METRIC_COUNTER) && amount > 0) [[likely]] {
    cell->count(static_cast<std::uint64_t>(amount));
  } else if (is(cell, PROF_METRIC_INT_GAUGE)) {
    cell->gauge.fetch_add(static_cast<std::uint64_t>(amount), std::memory_order_relaxed);
  }
}

void prof_cell_set_int(prof_cell* cell, int64_t value) {
  if (is(cell, PROF_METRIC_BOOL_GAUGE)) value = value != 0 ? 1 : 0;
  if (is(cell, PROF_METRIC_BOOL_GAUGE) || is(cell, PROF_METRIC_INT_GAUGE))
    cell->gauge.store(static_cast<std::uint64_t>(value), std::memory_order_relaxed);
}

void prof_cell_set_double(prof_cell* cell, double value) {
  if (is(cell, PROF_METRIC_GAUGE))
    cell->gauge.store(std::bit_cast<std::uint64_t>(value), std::memory_order_relaxed);
}

void prof_cell_set_text(prof_cell* cell, const char* text, size_t size) {
  if (is(cell, PROF_METRIC_TEXT_GAUGE))
    guarded([=] { locked([=] { cell->text = std::string_view(text, size); }); });
}

void prof_cell_sample(prof_cell* cell, double value) {
  if (is(cell, PROF_METRIC_HISTOGRAM) && !std::isnan(value)) cell->sample(value);
}

int64_t prof_cell_int(const prof_cell* cell) {
  return cell == nullptr || is(cell, PROF_METRIC_GAUGE) || is(cell, PROF_METRIC_HISTOGRAM)
             ? 0
             : cell->integer();
}

double prof_cell_double(const prof_cell* cell) {
  return is(cell, PROF_METRIC_GAUGE) ? cell->real() : 0;
}

size_t prof_cell_bounds(const prof_cell* cell, const double** bounds) {
  if (cell == nullptr) return 0;
  *bounds = cell->bounds().data();
  return cell->bounds().size();
}

prof_histogram prof_cell_histogram(const prof_cell* cell, uint64_t* buckets) {
  return is(cell, PROF_METRIC_HISTOGRAM) ? cell->histogram(buckets) : prof_histogram{};
}

int prof_cell_text(const prof_cell* cell, prof_text_visitor visit, void* context) {
  return hand_over_text([=] { return cell != nullptr ? cell->text : ""; }, visit, context);
}

int prof_metrics_prometheus(prof_text_visitor visit, void* context) {
  return hand_over_text(prometheus_text, visit, context);
}

int prof_metrics_snapshot(prof_number_visitor visit, void* context) {
  return guarded([=] {
    std::vector<Series> all;
    locked([&] {
      for (const auto& [name, metric] : all_metrics()) {
        if (metric->type == PROF_METRIC_TEXT_GAUGE) continue;
        for (const prof_cell& cell : metric->cells) add_series(*metric, cell, all);
      }
    });
    for (const Series& one : all)
      visit(context, one.name.c_str(), one.is_integer ? 1 : 0, one.integer, one.real);
  });
}
