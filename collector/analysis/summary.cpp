#include <prof/breakdowns.hpp>
#include <prof/summary.hpp>

#include <algorithm>
#include <tuple>

#include "collector/analysis/path_totals.hpp"
#include "collector/analysis/share.hpp"
#include "collector/store/sources.hpp"
#include "collector/trace/event_scan.hpp"

namespace prof {
namespace {

using store::NameTotal;

SummaryRow make_row(const NameTotal& total, store::Name name, TimeRange extent) {
  const auto percentile = [&](unsigned percent) {
    if (total.shortest == total.longest) return total.longest;
    return std::clamp(total.histogram.percentile(percent), total.shortest, total.longest);
  };
  const std::int64_t total_ns = total.duration - total.recursive;
  return {.name = std::string(name.text),
          .kind = name.kind,
          .calls = total.calls,
          .unfinished = total.unfinished,
          .total_ns = total_ns,
          .self_ns = total.duration - total.in_children,
          .min_ns = total.shortest,
          .max_ns = total.longest,
          .mean_ns = total.duration / total.calls,
          .p50_ns = percentile(50),
          .p99_ns = percentile(99),
          .first_ns = total.first_start,
          .share = analysis::share_of(total_ns, extent)};
}

std::int64_t rank_of(const SummaryRow& row, SortKey key) {
  switch (key) {
    case SortKey::Total:
      return -row.total_ns;
    case SortKey::Self:
      return -row.self_ns;
    case SortKey::Calls:
      return -row.calls;
    case SortKey::Min:
      return -row.min_ns;
    case SortKey::Max:
      return -row.max_ns;
    case SortKey::Mean:
      return -row.mean_ns;
    case SortKey::P50:
      return -row.p50_ns;
    case SortKey::P99:
      return -row.p99_ns;
    case SortKey::Device:
      return -row.device_ns;
    case SortKey::First:
      return row.first_ns;
    case SortKey::Name:
      break;
  }
  return 0;
}

bool has_exact_totals(const trace::View& view) {
  return view.is_whole() && !store::has_drifting_source(view.reader().database());
}

void for_each_total(const trace::View& view, const Progress& progress,
                    const std::function<void(const NameTotal&)>& visit) {
  if (has_exact_totals(view)) return view.reader().for_each_total(visit);
  // Millions of names take several passes, which bounds the memory.
  constexpr std::uint64_t kNamesInPass = 1 << 19;
  const std::uint32_t names = view.reader().state().names;
  trace::ProgressMeter meter(progress, 0);
  std::vector<store::Row> chosen;
  for (std::uint64_t first = 0; first < names; first += kNamesInPass) {
    store::NameTotals totals;
    for (trace::EventScan scan(view, LaneKind::Span, {}); scan.next_slice();) {
      std::span<const store::Row> rows = scan.slice().rows();
      meter.add(rows.size());
      if (names > kNamesInPass) {
        chosen.clear();
        std::ranges::copy_if(rows, std::back_inserter(chosen), [=](const store::Row& row) {
          return store::number(row.name) - first < kNamesInPass;
        });
        rows = chosen;
      }
      totals.add(rows);
    }
    while (!totals.is_empty()) std::ranges::for_each(totals.take_first_page(), visit);
  }
}

store::Histogram histogram_of(const trace::View& view, const std::string& name, Kind kind,
                              const Progress& progress) {
  trace::Presenter presenter(view.reader());
  std::vector<store::NameId> ids = view.reader().find_names(name);
  std::erase_if(ids, [&](store::NameId id) { return presenter.name(id).kind != kind; });
  store::Histogram histogram;
  if (ids.empty()) return histogram;
  if (has_exact_totals(view)) {
    view.reader().for_each_total([&](const NameTotal& total) {
      if (total.name == ids.front()) histogram = total.histogram;
    });
    return histogram;
  }
  trace::ProgressMeter meter(progress, 0);
  for (trace::EventScan scan(view, LaneKind::Span, {.name = name}); scan.next_slice();) {
    meter.add(scan.slice().rows().size());
    for (const store::Row& row : scan.slice().rows()) {
      if (row.name == ids.front()) histogram.add(store::Histogram::bucket_of(row.duration()), 1);
    }
  }
  return histogram;
}

Summary summarize_if(const Trace& trace, const SummaryOptions& options,
                     const std::function<bool(Kind)>& is_wanted) {
  const auto before = [&](const SummaryRow& a, const SummaryRow& b) {
    const std::int64_t rank_a = rank_of(a, options.sort);
    const std::int64_t rank_b = rank_of(b, options.sort);
    return std::tie(rank_a, a.name, a.kind) < std::tie(rank_b, b.name, b.kind);
  };
  const TimeRange extent = trace.extent();
  trace::Presenter presenter(trace.view().reader());
  const auto device_ns = analysis::device_time_by_name(trace, options.progress);
  Summary summary;
  std::vector<SummaryRow>& rows = summary.rows;

  // Once there are `top` rows they form a heap with the worst first, so memory follows `top`.
  for_each_total(trace.view(), options.progress, [&](const NameTotal& total) {
    const store::Name name = presenter.name(total.name);
    if (!is_wanted(name.kind)) return;
    ++summary.names;
    SummaryRow row = make_row(total, name, extent);
    if (const auto found = device_ns.find(total.name); found != device_ns.end())
      row.device_ns = found->second;
    if (rows.size() < options.top) {
      rows.push_back(std::move(row));
      if (rows.size() == options.top) std::ranges::make_heap(rows, before);
    } else if (!rows.empty() && before(row, rows.front())) {
      std::ranges::pop_heap(rows, before);
      rows.back() = std::move(row);
      std::ranges::push_heap(rows, before);
    }
  });
  std::ranges::sort(rows, before);
  return summary;
}

}  // namespace

Summary summarize(const Trace& trace, const SummaryOptions& options) {
  return summarize_if(trace, options,
                      [&](Kind kind) { return options.kind.value_or(kind) == kind; });
}

Summary summarize_scopes(const Trace& trace, const SummaryOptions& options) {
  return summarize_if(trace, options,
                      [](Kind kind) { return kind == Kind::Scope || kind == Kind::PythonScope; });
}

std::vector<DurationBin> summarize_durations(const Trace& trace, const std::string& name, Kind kind,
                                             std::size_t most, const Progress& progress) {
  using store::Histogram;
  const Histogram::Bins fine = histogram_of(trace.view(), name, kind, progress).bins();
  if (fine.empty() || most == 0) return {};
  const std::uint64_t first = fine.front().bucket;
  const std::uint64_t last = fine.back().bucket;
  const std::uint64_t width = (last - first) / most + 1;
  std::vector<DurationBin> bins;
  for (std::uint64_t bucket = first; bucket <= last; bucket += width) {
    bins.push_back({.min_ns = Histogram::lowest_of(bucket),
                    .max_ns = Histogram::highest_of(std::min(bucket + width - 1, last))});
  }
  for (const Histogram::Bin bin : fine)
    bins[(bin.bucket - first) / width].calls += static_cast<std::int64_t>(bin.count);
  return bins;
}

}  // namespace prof
