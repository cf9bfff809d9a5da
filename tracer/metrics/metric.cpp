#include "tracer/metrics/metric.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "tracer/metrics/prometheus.hpp"
#include "tracer/recorder/guest.hpp"
#include "tracer/wire/hash.hpp"

using namespace prof::metrics;

namespace {

std::string_view text_of(const char* text) { return text != nullptr ? text : ""; }

// The slot with these values, or else the empty one where they belong.
template <class Text>
std::atomic<prof_cell*>& slot_of(std::span<std::atomic<prof_cell*>> slots,
                                 std::span<const Text> values, prof_cell*& found) {
  std::uint64_t hash = 0;
  for (const Text& value : values) hash = XXH3_64bits_withSeed(value.data(), value.size(), hash);
  for (;; ++hash) {
    std::atomic<prof_cell*>& slot = slots[hash & (slots.size() - 1)];
    found = slot.load(std::memory_order_acquire);
    if (found == nullptr || std::ranges::equal(found->values(), values)) return slot;
  }
}

void insert(std::span<std::atomic<prof_cell*>> slots, prof_cell& cell) {
  prof_cell* none = nullptr;
  slot_of(slots, std::span(cell.values()), none) = &cell;
}

std::vector<std::string> names_printed_by(const prof_metric& metric) {
  if (metric.type != PROF_METRIC_HISTOGRAM) return {metric.name};
  return {metric.name, metric.name + "_bucket", metric.name + "_sum", metric.name + "_count"};
}

}  // namespace

prof_metric::prof_metric(const prof_metric_spec& spec)
    : type(spec.type),
      name(valid_name(text_of(spec.name), true)),
      description(text_of(spec.description)) {
  const auto insist = [this](bool holds, const std::string& otherwise) {
    if (!holds) throw std::invalid_argument("the metric '" + name + "' " + otherwise);
  };
  insist(!name.empty(), "needs a name");
  insist(static_cast<unsigned>(type) <= PROF_METRIC_HISTOGRAM, "has an unknown type");
  insist(spec.label_count <= PROF_METRIC_MAX_LABELS, "has more than 8 labels");
  for (const char* given : std::span(spec.labels, spec.label_count)) {
    std::string label = valid_name(text_of(given), false);
    insist(!label.empty() && !label.starts_with("__") && label != own_label(type) &&
               std::ranges::count(labels, label) == 0,
           "cannot have the label '" + label + "': it is empty, reserved or there twice");
    labels.push_back(std::move(label));
  }
  std::vector<double> bounds;
  for (std::size_t bucket = 0;
       type == PROF_METRIC_HISTOGRAM && bucket < std::max<std::size_t>(spec.bucket_count, 1);
       ++bucket) {
    const double bound = spec.scale * std::pow(spec.factor, bucket);
    insist(spec.bucket_count - 1 < PROF_METRIC_MAX_BUCKETS && spec.factor > 1 &&
               std::isnormal(bound) && bound > (bounds.empty() ? 0 : bounds.back()),
           "needs a scale above 0, a factor above 1, and 1 to 1,024 buckets with finite bounds");
    bounds.push_back(bound);
  }
  if (!bounds.empty()) finder = BucketFinder(std::move(bounds));
  by_values_.grow(2, [](auto...) {});
  if (labels.empty()) add_cell({});
}

prof_cell* prof_metric::cell(std::span<const std::string_view> values) {
  prof_cell* found = nullptr;
  slot_of(by_values_.slots(), values, found);
  if (found != nullptr) return found;
  if (prof_cell* other = other_.load(std::memory_order_acquire)) return other;

  const prof::recorder::Guest guest;
  const Lock lock;
  if (!lock) return nullptr;
  try {
    slot_of(by_values_.slots(), values, found);
    if (found != nullptr) return found;
    if (cells.size() < PROF_METRIC_MAX_CELLS) return add_cell(values);
    const std::vector<std::string_view> others(values.size(), "(other)");
    slot_of(by_values_.slots(), std::span(others), found);
    return other_ = found != nullptr ? found : add_cell(others);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

prof_cell* prof_metric::add_cell(std::span<const std::string_view> values) {
  if (2 * (cells.size() + 1) > by_values_.slots().size()) {
    by_values_.grow(2 * by_values_.slots().size(), [this](auto, auto grown) {
      for (prof_cell& one : cells) insert(grown, one);
    });
  }
  prof_cell& added =
      cells.emplace_back(type, finder, std::vector<std::string>(values.begin(), values.end()));
  insert(by_values_.slots(), added);
  return &added;
}

namespace prof::metrics {

std::map<std::string_view, prof_metric*>& all_metrics() {
  static auto* const all = new std::map<std::string_view, prof_metric*>;
  return *all;
}

void add_metric(prof_metric& metric) {
  std::vector<std::string> rivals = names_printed_by(metric);
  rivals.push_back(metric.name.substr(0, metric.name.rfind('_')));
  for (const std::string& rival : rivals) {
    const auto other = all_metrics().find(rival);
    if (other == all_metrics().end()) continue;
    const std::vector<std::string> ours = names_printed_by(metric);
    if (std::ranges::find_first_of(ours, names_printed_by(*other->second)) != ours.end())
      throw std::invalid_argument("the metric '" + metric.name +
                                  "' cannot be made: there is one named '" + rival + "'");
  }
  all_metrics().emplace(metric.name, &metric);
}

}  // namespace prof::metrics
