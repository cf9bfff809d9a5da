#include "collector/sql/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "collector/sql/executor_tables.hpp"
#include "collector/sql/list_table.hpp"
#include "collector/sql/memory_tables.hpp"
#include "collector/sql/sample_table.hpp"
#include "collector/trace/event_scan.hpp"

namespace prof::sql {
namespace {

using trace::Event;
using trace::Presenter;

struct EventColumn {
  Column column;
  Value (*get)(const Event&, Presenter&);
};

class EventCursor : public Cursor {
 public:
  EventCursor(const trace::View& view, LaneKind kind, std::vector<EventColumn> columns)
      : view_(view), kind_(kind), columns_(std::move(columns)), presenter_(view.reader()) {}

  void start(const Filter& filter) override { scan_.emplace(view_, kind_, filter); }
  bool next() override {
    if (!scan_ || !scan_->next()) return false;
    event_ = scan_->event();
    return true;
  }
  Value value(std::size_t column) override { return columns_[column].get(event_, presenter_); }
  [[nodiscard]] std::int64_t row_id() const override {
    return static_cast<std::int64_t>(event_.id());
  }

 private:
  const trace::View& view_;
  LaneKind kind_;
  std::vector<EventColumn> columns_;
  Presenter presenter_;
  std::optional<trace::EventScan> scan_;
  Event event_{};
};

Table event_table(std::string_view name, const Trace& trace, LaneKind kind, std::int64_t rows,
                  const std::vector<EventColumn>& columns) {
  return {
      .name = name, .columns = columns_of(columns), .rows = rows, .open = [&trace, kind, columns] {
        return std::make_unique<EventCursor>(trace.view(), kind, columns);
      }};
}

Value name_of(const Event& event, Presenter& presenter) {
  return presenter.name(event.row().name).text;
}
Value args_of(const Event& event, Presenter& presenter) { return presenter.args(event); }
Value time_of(const Event& event, Presenter& /*presenter*/) { return event.row().start; }
Value track_of(const Event& event, Presenter& /*presenter*/) { return id_value(event.lane->track); }
Value parent_of(const Event& event, Presenter& /*presenter*/) {
  return id_value(event.row().parent);
}

std::vector<EventColumn> span_columns() {
  return {
      {{"id", kInteger, Index::Id}, [](auto& event, auto&) { return id_value(event.id()); }},
      {{"parent", kInteger, Index::Parent}, parent_of},
      {{"track", kInteger, Index::Track}, track_of},
      {{"name", kText, Index::Name}, name_of},
      {{"kind", kText},
       [](auto& event, auto& presenter) {
         return Value(to_string(presenter.name(event.row().name).kind));
       }},
      {{"start_ns", kInteger, Index::Time}, time_of},
      {{"duration_ns", kInteger}, [](auto& event, auto&) { return Value(event.row().duration()); }},
      {{"self_ns", kInteger}, [](auto& event, auto&) { return Value(event.row().self()); }},
      {{"depth", kInteger, Index::Depth},
       [](auto& event, auto&) { return Value(std::int64_t{event.lane->depth}); }},
      {{"finished", kInteger},
       [](auto& event, auto&) {
         return Value(std::int64_t{!event.row().has(store::Row::kUnfinished)});
       }},
      {{"args", kText}, args_of},
  };
}

std::vector<EventColumn> instant_columns() {
  return {
      {{"track", kInteger, Index::Track}, track_of},
      {{"name", kText, Index::Name}, name_of},
      {{"time_ns", kInteger, Index::Time}, time_of},
      {{"args", kText}, args_of},
      {{"span", kInteger}, parent_of},
  };
}

std::vector<EventColumn> counter_columns() {
  return {
      {{"process", kInteger, Index::Process},
       [](auto& event, auto&) { return id_value(event.lane->process); }},
      {{"name", kText, Index::Name}, name_of},
      {{"time_ns", kInteger, Index::Time}, time_of},
      {{"value", "REAL"}, [](auto& event, auto&) { return Value(event.row().sample()); }},
  };
}

std::vector<ListColumn<Process>> process_columns() {
  return {
      {{"id", kInteger, Index::Id}, [](auto& process) { return id_value(process.id); }},
      {{"pid", kInteger}, [](auto& process) { return Value(process.pid); }},
      {{"name", kText}, [](auto& process) { return Value(process.name); }},
      {{"host", kText}, [](auto& process) { return Value(process.host); }},
      {{"rank", kInteger}, [](auto& process) { return optional_value(process.rank); }},
      {{"parent_process", kInteger}, [](auto& process) { return id_value(process.parent); }},
      {{"command", kText}, [](auto& process) { return Value(process.command); }},
      {{"began_ns", kInteger}, [](auto& process) { return Value(process.start_ns); }},
      {{"ended_ns", kInteger}, [](auto& process) { return Value(process.end_ns); }},
      {{"running", kInteger}, [](auto& process) { return Value(std::int64_t{process.running}); }},
      {{"exit_code", kInteger}, [](auto& process) { return optional_value(process.exit_code); }},
      {{"signal", kInteger}, [](auto& process) { return optional_value(process.signal); }},
      {{"cpu_ns", kInteger}, [](auto& process) { return Value(process.cpu_ns); }},
      {{"peak_resident_bytes", kInteger},
       [](auto& process) { return Value(process.peak_resident_bytes); }},
      {{"read_bytes", kInteger}, [](auto& process) { return Value(process.read_bytes); }},
      {{"written_bytes", kInteger}, [](auto& process) { return Value(process.written_bytes); }},
  };
}

std::vector<ListColumn<Track>> track_columns() {
  return {
      {{"id", kInteger, Index::Id}, [](auto& track) { return id_value(track.id); }},
      {{"process", kInteger}, [](auto& track) { return id_value(track.process); }},
      {{"kind", kText}, [](auto& track) { return Value(to_string(track.kind)); }},
      {{"name", kText}, [](auto& track) { return Value(track.name); }},
      {{"tid", kInteger}, [](auto& track) { return optional_value(track.tid); }},
      {{"device_id", kInteger}, [](auto& track) { return id_value(track.device); }},
  };
}

std::vector<ListColumn<Device>> device_columns() {
  return {
      {{"id", kInteger, Index::Id}, [](auto& device) { return id_value(device.id); }},
      {{"process", kInteger}, [](auto& device) { return id_value(device.process); }},
      {{"type", kText}, [](auto& device) { return Value(device.type); }},
      {{"ordinal", kInteger}, [](auto& device) { return Value(device.ordinal); }},
      {{"name", kText}, [](auto& device) { return Value(device.name); }},
      {{"properties", kText}, [](auto& device) { return Value(device.properties); }},
  };
}

std::vector<ListColumn<Loss>> loss_columns() {
  return {
      {{"process", kInteger}, [](auto& loss) { return id_value(loss.process); }},
      {{"cause", kText}, [](auto& loss) { return Value(loss.cause); }},
      {{"count", kInteger}, [](auto& loss) { return Value(loss.count); }},
      {{"time_ns", kInteger}, [](auto& loss) { return Value(loss.time_ns); }},
  };
}

}  // namespace

std::vector<Table> tables_of(const Trace& trace) {
  const store::Tally& tally = trace.view().reader().state().tally;
  std::vector<Table> tables{
      list_table<Process>("process", trace, &Trace::processes, process_columns()),
      list_table<Track>("track", trace, &Trace::tracks, track_columns()),
      event_table("span", trace, LaneKind::Span, tally.spans, span_columns()),
      event_table("instant", trace, LaneKind::Instant, tally.instants, instant_columns()),
      event_table("counter", trace, LaneKind::Counter, tally.counter_samples, counter_columns()),
      list_table<Device>("device", trace, &Trace::devices, device_columns()),
      list_table<Loss>("loss", trace, &Trace::losses, loss_columns()),
      sample_table(trace)};
  std::ranges::move(memory_tables_of(trace), std::back_inserter(tables));
  std::ranges::move(executor_tables_of(trace), std::back_inserter(tables));
  return tables;
}

std::string column_list(const Table& table, std::string_view id_suffix) {
  std::vector<std::string> columns;
  columns.reserve(table.columns.size());
  for (const Column& column : table.columns) {
    columns.push_back(fmt::format("{} {}{}", column.name, column.type,
                                  column.index == Index::Id ? id_suffix : ""));
  }
  return fmt::format("({})", fmt::join(columns, ", "));
}

}  // namespace prof::sql
