// On the C interface, since the C++ one fixes the number of labels at compile time.
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <prof/metrics.hpp>

#include "python/native/bindings.hpp"
#include "python/native/interpreter.hpp"

namespace prof::python {
namespace {

using namespace nb::literals;
using Labels = std::vector<std::string>;

class AnyMetric {
 public:
  AnyMetric(prof_metric_type type, const std::string& name, const std::string& description,
            const Labels& labels, metrics::Buckets buckets)
      : label_count_(labels.size()) {
    std::vector<const char*> names;
    names.reserve(labels.size());
    for (const std::string& label : labels) names.push_back(label.c_str());
    const prof_metric_spec spec{type,         name.c_str(),  description.c_str(), names.data(),
                                names.size(), buckets.scale, buckets.factor,      buckets.count};
    metric_.reset(prof_metric_create(&spec));
    if (!metric_) throw std::invalid_argument(prof_metric_error());
  }

  [[nodiscard]] prof_cell* cell(const nb::args& values) const {
    if (values.size() != label_count_)
      nb::raise_type_error("the metric takes %zu labels, not %zu", label_count_, values.size());
    std::array<const char*, PROF_METRIC_MAX_LABELS> texts{};
    std::array<std::size_t, PROF_METRIC_MAX_LABELS> sizes{};
    for (std::size_t label = 0; label < label_count_; ++label) {
      std::string_view text;
      if (!nb::try_cast(values[label], text)) nb::raise_type_error("a label must be a str");
      texts.at(label) = text.data();
      sizes.at(label) = text.size();
    }
    return prof_metric_cell(metric_.get(), texts.data(), sizes.data());
  }

 private:
  std::size_t label_count_;
  std::unique_ptr<prof_metric, decltype(&prof_metric_delete)> metric_{nullptr, prof_metric_delete};
};

template <class Cell>
struct Metric : AnyMetric {
  Metric(const std::string& name, const std::string& description, const Labels& labels,
         double scale = 0, double factor = 0, std::size_t buckets = 0)
      : AnyMetric(Cell::kType, name, description, labels, {scale, factor, buckets}) {}
};

// Binds the metric, and returns the type of its cells.
template <class Cell>
nb::class_<Cell> bind_metric(nb::module_& module, const std::string& name, const char* doc) {
  nb::class_<Cell> cell(module, (name + "Cell").c_str());
  nb::class_<Metric<Cell>> metric(module, name.c_str(), doc);
  using Name = const std::string&;
  if constexpr (Cell::kType == PROF_METRIC_HISTOGRAM) {
    metric.def(nb::init<Name, Name, const Labels&, double, double, std::size_t>(), "name"_a,
               "description"_a = "", "labels"_a = nb::tuple(), nb::kw_only(), "scale"_a, "factor"_a,
               "buckets"_a);
  } else {
    metric.def(nb::init<Name, Name, const Labels&>(), "name"_a, "description"_a = "",
               "labels"_a = nb::tuple());
  }
  const std::string signature = "def __call__(self, *labels: str) -> prof._native." + name + "Cell";
  metric.def(
      "__call__",
      [](const Metric<Cell>& self, const nb::args& labels) { return Cell{self.cell(labels)}; },
      nb::keep_alive<0, 1>(), nb::sig(signature.c_str()),
      "The cell with a value for each label. Keep it, to skip the search.");
  return cell.def_prop_ro("value", &Cell::value);
}

}  // namespace

void bind_metrics(nb::module_& module) {
  using namespace metrics;
  using Bound = Distribution;
  nb::class_<Bound>(module, "Distribution")
      .def_ro(PROF_FIELD(count))
      .def_ro(PROF_FIELD(sum))
      .def_ro(PROF_FIELD(sum_of_squares))
      .def_ro(PROF_FIELD(min))
      .def_ro(PROF_FIELD(max))
      .def_ro(PROF_FIELD(bounds), "The highest value of each bucket.")
      .def_ro(PROF_FIELD(buckets), "One more than the bounds.")
      .def("__repr__", describe_fields);

  // An overload, since nanobind is quickest without names and defaults.
  bind_metric<CounterCell>(module, "Counter", "A whole number that only grows.")
      .def("add", [](const CounterCell& cell) { cell.add(); })
      .def("add", &CounterCell::add);
  bind_metric<GaugeCell>(module, "Gauge", "A number.").def("set", &GaugeCell::set);
  bind_metric<IntGaugeCell>(module, "IntGauge", "A whole number.")
      .def("set", &IntGaugeCell::set)
      .def("add", &IntGaugeCell::add);
  bind_metric<BoolGaugeCell>(module, "BoolGauge", "True or false.").def("set", &BoolGaugeCell::set);
  bind_metric<TextGaugeCell>(module, "TextGauge", "Name.").def("set", &TextGaugeCell::set);
  bind_metric<HistogramCell>(module, "Histogram",
                             "Its buckets end at scale, scale * factor, and so on.")
      .def("add", &HistogramCell::add);

  module.def("prometheus_text", &prometheus_text, "All metrics, in Prometheus's text format.");
  module.def("snapshot", &snapshot, "Each number, by its name in Prometheus's text.");
}

}  // namespace prof::python
