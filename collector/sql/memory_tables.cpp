#include "collector/sql/memory_tables.hpp"

#include "collector/sql/frame_table.hpp"
#include "collector/sql/list_table.hpp"
#include "collector/trace/memory_scan.hpp"

namespace prof::sql {
namespace {

using trace::LifetimeScan;
using trace::MemoryEventScan;
using trace::MemoryText;

// An address from 2^63 up is negative, since SQLite has no other integers.
Value bits_value(std::uint64_t bits) { return static_cast<std::int64_t>(bits); }
Value size_value(std::uint64_t bytes) {
  return bits_value(std::min<std::uint64_t>(bytes, INT64_MAX));
}
Value text_or_null(std::string_view text) { return text.empty() ? Value() : Value(text); }

template <class Scan>
struct ScanColumn {
  Column column;
  Value (*get)(Scan&, MemoryText&);
};

template <class Scan, auto... kArguments>
class ScanCursor : public Cursor {
 public:
  ScanCursor(const trace::View& view, std::vector<ScanColumn<Scan>> columns)
      : view_(view), columns_(std::move(columns)), text_(view.reader()) {}

  void start(const Filter& filter) override {
    scan_ = std::make_unique<Scan>(view_, filter, kArguments...);
  }
  bool next() override { return scan_ && scan_->next(); }
  Value value(std::size_t column) override { return columns_[column].get(*scan_, text_); }
  // The same whatever the filter, since SQLite joins the results of an OR by it.
  [[nodiscard]] std::int64_t row_id() const override { return scan_->row_id(); }

 private:
  const trace::View& view_;
  std::vector<ScanColumn<Scan>> columns_;
  MemoryText text_;
  std::unique_ptr<Scan> scan_;
};

template <class Scan, auto... kArguments>
Table scan_table(std::string_view name, const Trace& trace, std::int64_t rows,
                 const std::vector<ScanColumn<Scan>>& own_columns) {
  std::vector<ScanColumn<Scan>> columns{
      {{"process", kInteger, Index::Process},
       [](Scan& scan, auto&) { return id_value(scan.allocator().process); }},
      {{"allocator", kText, Index::Name},
       [](Scan& scan, auto&) { return Value(scan.allocator().name); }},
      {{"device", kInteger},
       [](Scan& scan, auto&) { return optional_value(scan.allocator().device()); }}};
  columns.insert(columns.end(), own_columns.begin(), own_columns.end());
  return {.name = name, .columns = columns_of(columns), .rows = rows, .open = [&trace, columns] {
            return std::make_unique<ScanCursor<Scan, kArguments...>>(trace.view(), columns);
          }};
}

std::vector<ScanColumn<LifetimeScan>> lifetime_columns(
    const std::vector<ScanColumn<LifetimeScan>>& more) {
  std::vector<ScanColumn<LifetimeScan>> columns{
      {{"address", kInteger}, [](auto& scan, auto&) { return bits_value(scan.start().address); }},
      {{"bytes", kInteger}, [](auto& scan, auto&) { return size_value(scan.start().bytes); }},
      {{"alloc_ns", kInteger, Index::Time},
       [](auto& scan, auto&) { return Value(scan.start().time); }},
      {{"free_ns", kInteger},
       [](auto& scan, auto&) { return scan.end() != nullptr ? Value(scan.end()->time) : Value(); }},
      {{"span", kInteger, Index::Span},
       [](auto& scan, auto&) { return id_value(scan.start().origin.span); }},
      {{"stack", kInteger},
       [](auto& scan, auto& text) { return id_value(text.stack(scan.start().origin.site)); }},
      {{"scope", kText},
       [](auto& scan, auto& text) { return text_or_null(text.scope(scan.start().origin.site)); }},
      {{"free_span", kInteger},
       [](auto& scan, auto&) {
         return scan.end() != nullptr ? id_value(scan.end()->origin.span) : Value();
       }},
      {{"stream", kInteger}, [](auto& scan, auto&) { return id_value(scan.start().stream); }}};
  columns.insert(columns.end(), more.begin(), more.end());
  return columns;
}

Value label_of(LifetimeScan& scan, MemoryText& text) {
  return text_or_null(text.label(scan.start().label));
}

std::vector<ScanColumn<MemoryEventScan>> event_columns() {
  return {
      {{"sequence", kInteger}, [](auto& scan, auto&) { return Value(scan.event().sequence); }},
      {{"time_ns", kInteger, Index::Time},
       [](auto& scan, auto&) { return Value(scan.event().time_ns); }},
      {{"type", kText}, [](auto& scan, auto&) { return Value(to_string(scan.event().type)); }},
      {{"address", kInteger}, [](auto& scan, auto&) { return bits_value(scan.event().address); }},
      {{"bytes", kInteger}, [](auto& scan, auto&) { return size_value(scan.event().bytes); }},
      {{"change_bytes", kInteger},
       [](auto& scan, auto&) { return Value(scan.event().change_bytes()); }},
      {{"label", kText}, [](auto& scan, auto&) { return text_or_null(scan.event().label); }},
      {{"track", kInteger}, [](auto& scan, auto&) { return id_value(scan.event().track); }},
      {{"span", kInteger, Index::Span},
       [](auto& scan, auto&) { return id_value(scan.event().span); }},
      {{"allocated_bytes", kInteger},
       [](auto& scan, auto&) { return size_value(scan.event().allocated_bytes); }},
      {{"reserved_bytes", kInteger},
       [](auto& scan, auto&) { return size_value(scan.event().reserved_bytes); }},
      {{"peak_allocated_bytes", kInteger},
       [](auto& scan, auto&) { return size_value(scan.event().peak_allocated_bytes); }},
      {{"peak_reserved_bytes", kInteger},
       [](auto& scan, auto&) { return size_value(scan.event().peak_reserved_bytes); }},
  };
}

std::vector<ListColumn<AllocatorInfo>> allocator_columns() {
  return {
      {{"id", kInteger, Index::Id}, [](auto& one) { return id_value(one.id); }},
      {{"process", kInteger}, [](auto& one) { return id_value(one.process); }},
      {{"name", kText}, [](auto& one) { return Value(one.name); }},
      {{"place", kText}, [](auto& one) { return Value(one.place); }},
      {{"device", kInteger}, [](auto& one) { return optional_value(one.device()); }},
      {{"is_driver", kInteger}, [](auto& one) { return Value(std::int64_t{one.is_driver}); }},
      {{"capacity_bytes", kInteger},
       [](auto& one) {
         return one.capacity_bytes != 0 ? size_value(one.capacity_bytes) : Value();
       }},
      {{"destroyed_ns", kInteger}, [](auto& one) { return optional_value(one.destroyed_ns); }},
      {{"sample_bytes", kInteger}, [](auto& one) { return id_value(one.sample_bytes); }},
  };
}

struct IncidentRow {
  const AllocatorInfo* allocator;
  MemoryIncident incident;
  std::string scope;
};

std::vector<IncidentRow> read_incidents(const Trace& trace) {
  std::vector<IncidentRow> rows;
  for (const AllocatorInfo& allocator : trace.allocators()) {
    trace.for_each_memory_incident(allocator.id, [&](const MemoryIncident& incident) {
      rows.push_back({&allocator, incident, incident.site.scope()});
      rows.back().incident.site = {};
    });
  }
  return rows;
}

std::vector<ListColumn<IncidentRow>> incident_columns() {
  return {
      {{"process", kInteger}, [](auto& row) { return id_value(row.allocator->process); }},
      {{"allocator", kText}, [](auto& row) { return Value(row.allocator->name); }},
      {{"device", kInteger}, [](auto& row) { return optional_value(row.allocator->device()); }},
      {{"sequence", kInteger}, [](auto& row) { return Value(row.incident.sequence); }},
      {{"time_ns", kInteger}, [](auto& row) { return Value(row.incident.time_ns); }},
      {{"kind", kText}, [](auto& row) { return Value(row.incident.kind); }},
      {{"address", kInteger}, [](auto& row) { return bits_value(row.incident.address); }},
      {{"bytes", kInteger}, [](auto& row) { return size_value(row.incident.bytes); }},
      {{"track", kInteger}, [](auto& row) { return id_value(row.incident.track); }},
      {{"span", kInteger}, [](auto& row) { return id_value(row.incident.span); }},
      {{"scope", kText}, [](auto& row) { return text_or_null(row.scope); }},
      {{"args", kText}, [](auto& row) { return Value(row.incident.args); }},
  };
}

}  // namespace

std::vector<Table> memory_tables_of(const Trace& trace) {
  std::int64_t events = 0;
  for (const AllocatorInfo& allocator : trace.allocators())
    events = std::min(events + allocator.events, store::kMaxTimeNs);
  return {scan_table<LifetimeScan, false>(
              "allocation", trace, events,
              lifetime_columns(
                  {{{"requested_bytes", kInteger},
                    [](auto& scan, auto&) { return size_value(scan.start().requested_bytes()); }},
                   {{"tag", kText}, label_of}})),
          scan_table<LifetimeScan, true>("segment", trace, events,
                                         lifetime_columns({{{"pool", kText}, label_of}})),
          scan_table<MemoryEventScan>("memory_event", trace, events, event_columns()),
          list_table<IncidentRow>("memory_incident", trace, read_incidents, incident_columns()),
          list_table<AllocatorInfo>("allocator", trace, &Trace::allocators, allocator_columns()),
          frame_table(trace)};
}

}  // namespace prof::sql
