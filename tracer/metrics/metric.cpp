#include "tracer/metrics/metric.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include "tracer/metrics/prometheus.hpp"
#include "tracer/recorder/guest.hpp"
#include "tracer/wire/hash.hpp"

using namespace prof::metrics;

namespace {

std::string_view text_of(const char* text) { return text != nullptr ? text : ""; }

// The slot with these values, or else the empty one where they belong.
// `value_at(label)` gives each of the `count`.
template <class ValueAt>
[[gnu::always_inline]] inline std::atomic<prof_cell*>& slot_of(
    std::span<std::atomic<prof_cell*>> slots, std::size_t count, ValueAt value_at,
    prof_cell*& found) {
  std::uint64_t hash = 0;
  for (std::size_t label = 0; label < count; ++label) {
    const std::string_view value = value_at(label);
    hash = std::rotl(hash, 17) + XXH3_64bits(value.data(), value.size());
  }
  for (;; ++hash) {
    std::atomic<prof_cell*>& slot = slots[hash & (slots.size() - 1)];
    found = slot.load(std::memory_order_acquire);
    std::size_t same = 0;
    while (found != nullptr && same < count && found->values()[same] == value_at(same)) ++same;
    if (found == nullptr || same == count) return slot;
  }
}

void insert(std::span<std::atomic<prof_cell*>> slots, prof_cell& cell) {
  prof_cell* none = nullptr;
  const auto value_at = [&](std::size_t label) { return std::string_view(cell.values()[label]); };
  slot_of(slots, cell.values().size(), value_at, none) = &cell;
}

// 1e-6 times 10 is a little under 1e-5.
double as_meant(double bound) {
  std::array<char, 32> text{};
  const char* end =
      std::to_chars(text.begin(), text.end(), bound, std::chars_format::scientific, 8).ptr;
  double round = 0;
  std::from_chars(text.data(), end, round);
  return std::abs(round - bound) <= bound * 1e-14 ? round : bound;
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
    const double bound = as_meant(spec.scale * std::pow(spec.factor, bucket));
    insist(spec.bucket_count - 1 < PROF_METRIC_MAX_BUCKETS && spec.factor > 1 &&
               std::isnormal(bound) && bound > (bounds.empty() ? 0 : bounds.back()),
           "needs a scale above 0, a factor above 1, and 1 to 1,024 buckets with finite bounds");
    bounds.push_back(bound);
  }
  if (!bounds.empty()) finder = BucketFinder(std::move(bounds));
  by_values_.grow(2, [](auto...) {});
  if (labels.empty()) add_cell({});
}

prof_cell* prof_metric::cell(const char* const* texts, const std::size_t* sizes) {
  const auto value_at = [=](std::size_t label) {
    return texts[label] != nullptr && sizes != nullptr
               ? std::string_view(texts[label], sizes[label])
               : text_of(texts[label]);
  };
  prof_cell* found = nullptr;
  slot_of(by_values_.slots(), labels.size(), value_at, found);
  if (found != nullptr) return found;
  if (prof_cell* other = other_.load(std::memory_order_acquire)) return other;

  const prof::recorder::Guest guest;
  const Lock lock;
  if (!lock) return nullptr;
  try {
    const bool is_full = cells.size() >= PROF_METRIC_MAX_CELLS;
    std::vector<std::string> values(labels.size(), "(other)");
    for (std::size_t label = 0; label < values.size() && !is_full; ++label)
      values[label] = value_at(label);
    slot_of(
        by_values_.slots(), values.size(),
        [&](std::size_t label) { return std::string_view(values[label]); }, found);
    if (found == nullptr) found = add_cell(std::move(values));
    if (is_full) other_ = found;
    return found;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

prof_cell* prof_metric::add_cell(std::vector<std::string> values) {
  if (2 * (cells.size() + 1) > by_values_.slots().size()) {
    by_values_.grow(2 * by_values_.slots().size(), [this](auto, auto grown) {
      for (prof_cell& one : cells) insert(grown, one);
    });
  }
  prof_cell& added = cells.emplace_back(type, finder, std::move(values));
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
