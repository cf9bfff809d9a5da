#include "collector/sql/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "collector/trace/event_scan.hpp"

namespace prof::sql {
namespace {

using trace::Event;
using trace::Presenter;
using Value = Query::Value;

constexpr std::string_view kInteger = "INTEGER";
constexpr std::string_view kText = "TEXT";

template <class Id>
Value id_value(Id id) {
  return id == Id{} ? Value() : Value(static_cast<std::int64_t>(id));
}

Value optional_value(std::optional<std::int64_t> number) {
  return number ? Value(*number) : Value();
}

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

template <class Item>
struct ListColumn {
  Column column;
  Value (*get)(const Item&);
};

// Over a list that is read when it is first needed, and is in order of id if it has one.
template <class Item>
class ListCursor : public Cursor {
 public:
  struct List {
    const Trace& trace;
    std::vector<Item> (Trace::*read)() const;
    std::vector<ListColumn<Item>> columns;
    std::vector<Item> items{};
  };

  explicit ListCursor(std::shared_ptr<List> list) : list_(std::move(list)) {
    if (list_->items.empty()) list_->items = (list_->trace.*list_->read)();
  }

  void start(const Filter& filter) override {
    rest_ = list_->items;
    if constexpr (requires(Item item) { item.id; }) {
      if (filter.id) {
        rest_ = std::ranges::equal_range(
            list_->items, store::number(*filter.id), {},
            [](const Item& item) { return std::uint64_t{store::number(item.id)}; });
      }
    }
  }
  bool next() override {
    if (rest_.empty()) return false;
    item_ = &rest_.front();
    rest_ = rest_.subspan(1);
    return true;
  }
  Value value(std::size_t column) override { return list_->columns[column].get(*item_); }
  [[nodiscard]] std::int64_t row_id() const override { return item_ - list_->items.data(); }

 private:
  std::shared_ptr<List> list_;
  std::span<const Item> rest_;
  const Item* item_ = nullptr;
};

template <class Described>
std::vector<Column> columns_of(const std::vector<Described>& described) {
  std::vector<Column> columns(described.size());
  std::ranges::transform(described, columns.begin(), &Described::column);
  return columns;
}

Table event_table(std::string_view name, const Trace& trace, LaneKind kind, std::int64_t rows,
                  const std::vector<EventColumn>& columns) {
  return {
      .name = name, .columns = columns_of(columns), .rows = rows, .open = [&trace, kind, columns] {
        return std::make_unique<EventCursor>(trace.view(), kind, columns);
      }};
}

template <class Item>
Table list_table(std::string_view name, const Trace& trace,
                 std::vector<Item> (Trace::*read)() const,
                 const std::vector<ListColumn<Item>>& columns) {
  using List = typename ListCursor<Item>::List;
  return {.name = name,
          .columns = columns_of(columns),
          .rows = trace.view().reader().state().tracks,
          .open = [list = std::make_shared<List>(List{trace, read, columns})] {
            return std::make_unique<ListCursor<Item>>(list);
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
  return {
      list_table("process", trace, &Trace::processes, process_columns()),
      list_table("track", trace, &Trace::tracks, track_columns()),
      event_table("span", trace, LaneKind::Span, tally.spans, span_columns()),
      event_table("instant", trace, LaneKind::Instant, tally.instants, instant_columns()),
      event_table("counter", trace, LaneKind::Counter, tally.counter_samples, counter_columns()),
      list_table("device", trace, &Trace::devices, device_columns()),
      list_table("loss", trace, &Trace::losses, loss_columns())};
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
