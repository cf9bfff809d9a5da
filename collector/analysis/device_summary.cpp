#include <prof/query.hpp>
#include <prof/summary.hpp>

#include <algorithm>
#include <map>

#include "collector/analysis/share.hpp"
#include "collector/trace/sweep.hpp"

namespace prof {
namespace {

// The time that intervals cover, given in order of start.
class Cover {
 public:
  void add(const store::Row& row) {
    total_ += std::max(row.end, end_) - std::max(row.start, end_);
    end_ = std::max(end_, row.end);
  }
  [[nodiscard]] std::int64_t total() const { return total_; }
  [[nodiscard]] std::int64_t end() const { return end_; }

 private:
  std::int64_t total_ = 0;
  std::int64_t end_ = 0;
};

DeviceRow add_up(const Trace& trace, Device device, const std::vector<store::LaneInfo>& lanes,
                 trace::ProgressMeter& meter) {
  DeviceRow row{.device = std::move(device)};
  trace::Presenter presenter(trace.view().reader());
  Cover busy;
  Cover kernels;
  Cover transfers;
  std::optional<std::int64_t> start;
  for (trace::Sweep sweep(trace.view(), lanes); sweep.next(); meter.add()) {
    const store::Row& span = sweep.event().row();
    if (!span.has(store::Row::kOnDevice)) continue;
    if (!start) start = span.start;
    const bool is_kernel = presenter.name(span.name).kind == Kind::Kernel;
    busy.add(span);
    (is_kernel ? kernels : transfers).add(span);
    ++(is_kernel ? row.kernels : row.transfers);
  }
  const TimeRange window{.start_ns = start.value_or(0), .end_ns = busy.end()};
  row.window_ns = window.end_ns - window.start_ns;
  row.busy_ns = busy.total();
  row.kernel_ns = kernels.total();
  row.transfer_ns = transfers.total();
  row.utilization = analysis::share_of(row.busy_ns, window);
  row.share = analysis::share_of(row.busy_ns, trace.extent());
  return row;
}

}  // namespace

std::vector<DeviceRow> summarize_devices(const Trace& trace, const Progress& progress) {
  std::map<DeviceId, std::vector<store::LaneInfo>> lanes;
  for (const Track& track : trace.tracks()) {
    if (track.kind != TrackKind::Stream) continue;
    std::ranges::copy(trace.view().reader().lanes_of(track.id),
                      std::back_inserter(lanes[track.device]));
  }
  trace::ProgressMeter meter(progress, 0);
  std::vector<DeviceRow> rows;
  for (const Device& device : trace.devices())
    rows.push_back(add_up(trace, device, lanes[device.id], meter));
  return rows;
}

std::vector<TransferRow> summarize_transfers(const Trace& trace, const Progress& progress) {
  Query query(
      trace,
      "SELECT kind = 'memcpy', direction, source, target, count(*), sum(bytes), sum(duration_ns)"
      " FROM transfer GROUP BY 1, 2, 3, 4 ORDER BY 7 DESC",
      progress);
  const auto get = [&]<class Value>(std::size_t column, Value otherwise) {
    const Query::Value value = query.value(column);
    return std::holds_alternative<Value>(value) ? std::get<Value>(value) : otherwise;
  };
  const auto text = [&](std::size_t column) {
    return std::string(get(column, std::string_view()));
  };
  const auto number = [&](std::size_t column) { return get(column, std::int64_t{0}); };
  std::vector<TransferRow> rows;
  while (query.next()) {
    rows.push_back({.kind = number(0) != 0 ? Kind::Memcpy : Kind::Memset,
                    .direction = text(1),
                    .source = text(2),
                    .target = text(3),
                    .calls = number(4),
                    .bytes = number(5),
                    .total_ns = number(6)});
  }
  return rows;
}

}  // namespace prof
