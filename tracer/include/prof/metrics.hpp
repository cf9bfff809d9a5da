// Counters, gauges and histograms with labels. Link prof::metrics.
//
//   prof::metrics::Counter launches("launches_total", "Kernels launched", "op");
//   launches("matmul").add();
//   prof::metrics::Histogram waits("wait_seconds", "Time in the queue", {1e-6, 2, 20});
//   waits().add(0.003);
//   std::cout << prof::metrics::prometheus_text();
//
// They work with no recording, and are counter tracks in one. A metric is called with a value for
// each of its labels, and gives a cell: a small handle, which is valid as long as the metric. Any
// thread may call. A metric whose name is taken, or that makes no sense, throws
// std::invalid_argument.
#pragma once

#include <prof/metrics.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace prof::metrics {

// They end at scale, scale * factor, and so on. One more has all above them.
struct Buckets {
  double scale;
  double factor;
  std::size_t count;
};

struct Distribution : prof_histogram {
  std::vector<double> bounds;          // each is the highest value of its bucket
  std::vector<std::uint64_t> buckets;  // one more than those
};

namespace detail {

template <class Read>
std::string text_from(Read read) {
  std::string text;
  const auto keep = [](void* kept, const char* data, std::size_t size) {
    static_cast<std::string*>(kept)->assign(data, size);
  };
  if (read(keep, &text) == 0) throw std::bad_alloc();
  return text;
}

// Deleted with this object.
template <class Cell, std::size_t kLabels>
class Metric {
 public:
  template <class... Labels>
  Metric(const std::string& name, const std::string& description, const Labels&... labels)
      : Metric(Buckets{}, name, description, {std::string(labels)...}) {
    static_assert(sizeof...(Labels) == kLabels, "give a name for each label");
  }

  template <class... Values>
  [[nodiscard]] Cell operator()(const Values&... values) const noexcept {
    static_assert(sizeof...(Values) == kLabels, "give a value for each label");
    const std::array<const char*, kLabels> texts{std::string_view(values).data()...};
    const std::array<std::size_t, kLabels> sizes{std::string_view(values).size()...};
    return {prof_metric_cell(metric_.get(), texts.data(), sizes.data())};
  }

 protected:
  Metric(Buckets buckets, const std::string& name, const std::string& description,
         const std::array<std::string, kLabels>& labels) {
    std::array<const char*, kLabels> names{};
    for (std::size_t label = 0; label != kLabels; ++label) names[label] = labels[label].c_str();
    const prof_metric_spec spec{Cell::kType, name.c_str(),  description.c_str(), names.data(),
                                kLabels,     buckets.scale, buckets.factor,      buckets.count};
    metric_.reset(prof_metric_create(&spec));
    if (!metric_) throw std::invalid_argument(prof_metric_error());
  }

 private:
  struct Delete {
    void operator()(prof_metric* metric) const { prof_metric_delete(metric); }
  };
  std::unique_ptr<prof_metric, Delete> metric_;
};

}  // namespace detail

struct CounterCell {
  static constexpr prof_metric_type kType = PROF_METRIC_COUNTER;
  prof_cell* cell;

  // An amount below 0 is ignored.
  void add(std::int64_t amount = 1) const noexcept { prof_cell_add(cell, amount); }
  [[nodiscard]] std::int64_t value() const noexcept { return prof_cell_int(cell); }
};

struct GaugeCell {
  static constexpr prof_metric_type kType = PROF_METRIC_GAUGE;
  prof_cell* cell;

  void set(double value) const noexcept { prof_cell_set_double(cell, value); }
  [[nodiscard]] double value() const noexcept { return prof_cell_double(cell); }
};

struct IntGaugeCell {
  static constexpr prof_metric_type kType = PROF_METRIC_INT_GAUGE;
  prof_cell* cell;

  void set(std::int64_t value) const noexcept { prof_cell_set_int(cell, value); }
  void add(std::int64_t amount) const noexcept { prof_cell_add(cell, amount); }
  [[nodiscard]] std::int64_t value() const noexcept { return prof_cell_int(cell); }
};

struct BoolGaugeCell {
  static constexpr prof_metric_type kType = PROF_METRIC_BOOL_GAUGE;
  prof_cell* cell;

  void set(bool value) const noexcept { prof_cell_set_int(cell, value ? 1 : 0); }
  [[nodiscard]] bool value() const noexcept { return prof_cell_int(cell) != 0; }
};

struct TextGaugeCell {
  static constexpr prof_metric_type kType = PROF_METRIC_TEXT_GAUGE;
  prof_cell* cell;

  void set(std::string_view text) const noexcept {
    prof_cell_set_text(cell, text.data(), text.size());
  }
  [[nodiscard]] std::string value() const {
    return detail::text_from(
        [this](auto keep, void* text) { return prof_cell_text(cell, keep, text); });
  }
};

struct HistogramCell {
  static constexpr prof_metric_type kType = PROF_METRIC_HISTOGRAM;
  prof_cell* cell;

  // NaN is ignored.
  void add(double sample) const noexcept { prof_cell_sample(cell, sample); }
  [[nodiscard]] Distribution value() const {
    const double* bounds = nullptr;
    const std::size_t count = prof_cell_bounds(cell, &bounds);
    std::vector<std::uint64_t> buckets(count + 1);
    const prof_histogram totals = prof_cell_histogram(cell, buckets.data());
    return {totals, {bounds, bounds + count}, std::move(buckets)};
  }
};

// Each is made from a name, a description and the names of its labels.
#define PROF_DETAIL_METRIC(Type)                       \
  template <std::size_t kLabels = 0>                   \
  struct Type : detail::Metric<Type##Cell, kLabels> {  \
    using detail::Metric<Type##Cell, kLabels>::Metric; \
  };                                                   \
  template <class... Labels>                           \
  Type(const std::string&, const std::string&, const Labels&...)->Type<sizeof...(Labels)>
PROF_DETAIL_METRIC(Counter);
PROF_DETAIL_METRIC(Gauge);
PROF_DETAIL_METRIC(IntGauge);
PROF_DETAIL_METRIC(BoolGauge);
PROF_DETAIL_METRIC(TextGauge);
#undef PROF_DETAIL_METRIC

template <std::size_t kLabels = 0>
struct Histogram : detail::Metric<HistogramCell, kLabels> {
  template <class... Labels>
  Histogram(const std::string& name, const std::string& description, Buckets buckets,
            const Labels&... labels)
      : detail::Metric<HistogramCell, kLabels>(buckets, name, description,
                                               {std::string(labels)...}) {
    static_assert(sizeof...(Labels) == kLabels, "give a name for each label");
  }
};
template <class... Labels>
Histogram(const std::string&, const std::string&, Buckets, const Labels&...)
    -> Histogram<sizeof...(Labels)>;

// All metrics, in Prometheus's text format 0.0.4.
inline std::string prometheus_text() { return detail::text_from(prof_metrics_prometheus); }

// Each number, named as in that text. A histogram gives its _count and _sum.
using Snapshot = std::map<std::string, std::variant<std::int64_t, double>>;
inline Snapshot snapshot() {
  Snapshot numbers;
  const auto keep = [](void* kept, const char* name, int is_integer, std::int64_t integer,
                       double real) {
    using Number = Snapshot::mapped_type;
    static_cast<Snapshot*>(kept)->emplace(name, is_integer != 0 ? Number(integer) : Number(real));
  };
  if (prof_metrics_snapshot(keep, &numbers) == 0) throw std::bad_alloc();
  return numbers;
}

}  // namespace prof::metrics
