#include "tracer/metrics/prometheus.hpp"

#include <array>
#include <charconv>
#include <cmath>

namespace prof::metrics {
namespace {

// How many bytes its first character has. 0 if it is not UTF-8.
std::size_t character_size(std::string_view text) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  const auto size = static_cast<std::size_t>(std::countl_one(byte(0)));
  if (size == 0) return 1;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  std::uint32_t code = byte(0) & 0x7fU >> size;
  for (std::size_t index = 1; index < size; ++index) {
    if (byte(index) >> 6 != 2) return 0;
    code = code << 6 | (byte(index) & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 3> kLowest{0x80, 0x800, 0x10000};
  return code >= kLowest[size - 2] && code <= 0x10ffff && code >> 11 != 0x1b ? size : 0;
}

// One byte that is not UTF-8 would have the whole page refused.
void append_escaped(std::string& out, std::string_view text, bool is_quoted) {
  while (!text.empty()) {
    const std::size_t size = character_size(text);
    const char first = text.front();
    if (first == '\\' || first == '\n' || (first == '"' && is_quoted)) out += '\\';
    out += size == 0 ? "\xef\xbf\xbd" : first == '\n' ? "n" : text.substr(0, size);
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
}

std::string text_of(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "+Inf" : "-Inf";
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

// `own` is the value of own_label(), if the series has that.
std::string name_of(const prof_metric& metric, const prof_cell& cell, std::string_view suffix,
                    const std::string* own = nullptr) {
  std::string labels;
  const auto add = [&](std::string_view label, std::string_view value) {
    labels.append(labels.empty() ? "{" : ",").append(label).append("=\"");
    append_escaped(labels, value, true);
    labels += '"';
  };
  for (std::size_t label = 0; label < metric.labels.size(); ++label)
    add(metric.labels[label], cell.values()[label]);
  if (own != nullptr) add(own_label(metric.type), *own);
  return metric.name + std::string(suffix) + labels + (labels.empty() ? "" : "}");
}

Series whole(std::string name, std::int64_t value) {
  return {.name = std::move(name),
          .is_integer = true,
          .integer = value,
          .real = static_cast<double>(value)};
}

void add_totals(const prof_metric& metric, const prof_cell& cell, const prof_histogram& totals,
                std::vector<Series>& all) {
  all.push_back({.name = name_of(metric, cell, "_sum"), .real = totals.sum});
  all.push_back(whole(name_of(metric, cell, "_count"), static_cast<std::int64_t>(totals.count)));
}

void add_buckets_and_totals(const prof_metric& metric, const prof_cell& cell,
                            std::vector<Series>& all) {
  std::vector<std::uint64_t> buckets(metric.finder.bounds().size() + 1);
  const prof_histogram totals = cell.histogram(buckets.data());
  std::int64_t so_far = 0;
  for (std::size_t bucket = 0; bucket < buckets.size(); ++bucket) {
    const std::string bound =
        text_of(bucket < metric.finder.bounds().size() ? metric.finder.bounds()[bucket] : INFINITY);
    all.push_back(whole(name_of(metric, cell, "_bucket", &bound),
                        so_far += static_cast<std::int64_t>(buckets[bucket])));
  }
  add_totals(metric, cell, totals, all);
}

const char* type_name(prof_metric_type type) {
  if (type == PROF_METRIC_COUNTER) return "counter";
  return type == PROF_METRIC_HISTOGRAM ? "histogram" : "gauge";
}

}  // namespace

std::string valid_name(std::string_view name, bool is_of_metric) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  std::string valid = !name.empty() && is_digit(name.front()) ? "_" : "";
  for (const char letter : name) {
    const bool is_letter = (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
    valid += is_letter || is_digit(letter) || (letter == ':' && is_of_metric) ? letter : '_';
  }
  return valid;
}

std::string_view own_label(prof_metric_type type) {
  if (type == PROF_METRIC_HISTOGRAM) return "le";
  return type == PROF_METRIC_TEXT_GAUGE ? "value" : "";
}

void add_series(const prof_metric& metric, const prof_cell& cell, std::vector<Series>& all) {
  if (metric.type == PROF_METRIC_HISTOGRAM) {
    add_totals(metric, cell, cell.histogram(nullptr), all);
  } else if (metric.type == PROF_METRIC_TEXT_GAUGE) {
    all.push_back(whole(name_of(metric, cell, "", &cell.text), 1));
  } else if (metric.type == PROF_METRIC_GAUGE) {
    all.push_back({.name = name_of(metric, cell, ""), .real = cell.real()});
  } else {
    all.push_back(whole(name_of(metric, cell, ""), cell.integer()));
  }
}

std::string prometheus_text() {
  std::string out;
  std::vector<Series> series;
  for (const auto& [name, metric] : all_metrics()) {
    out.append("# HELP ").append(name) += ' ';
    append_escaped(out, metric->description, false);
    out.append("\n# TYPE ").append(name).append(" ").append(type_name(metric->type)) += '\n';
    for (const prof_cell& cell : metric->cells) {
      series.clear();
      (metric->type == PROF_METRIC_HISTOGRAM ? add_buckets_and_totals : add_series)(*metric, cell,
                                                                                    series);
      for (const Series& one : series)
        out.append(one.name).append(" ").append(one.is_integer ? std::to_string(one.integer)
                                                               : text_of(one.real)) += '\n';
    }
  }
  return out;
}

}  // namespace prof::metrics
