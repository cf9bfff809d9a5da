#include "viewer/model/reports.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collector/base/units.hpp"
#include "collector/phrases/breakdowns.hpp"
#include "collector/phrases/phrases.hpp"
#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

using Format = Report::Format;
using Value = Report::Value;

template <class Item>
struct Field {
  Report::Column column;
  Value (*get)(const Item&);
  SortKey key = SortKey::Total;
};

// As text.
std::size_t size_of(const Query::Value& value) {
  if (const auto* blob = std::get_if<std::span<const std::byte>>(&value)) return 2 * blob->size();
  const auto* text = std::get_if<std::string_view>(&value);
  return text != nullptr ? text->size() : 0;
}

Value unless_zero(std::int64_t number) { return number != 0 ? Value(number) : Value(); }

// Without the columns that no row has a value in.
template <class Item>
Report tabulate(const std::vector<Item>& items, std::vector<Field<Item>> fields) {
  std::erase_if(fields, [&](const Field<Item>& field) {
    return !items.empty() && std::ranges::all_of(items, [&](const Item& item) {
      return field.get(item).index() == 0;
    });
  });
  Report report;
  for (const Field<Item>& field : fields) report.columns.push_back(field.column);
  for (const Item& item : items) {
    report.rows.emplace_back();
    if constexpr (requires { item.kind; }) report.rows.back().kind = item.kind;
    std::vector<Value>& values = report.rows.back().values;
    values.reserve(fields.size());
    for (const Field<Item>& field : fields) values.push_back(field.get(item));
  }
  return report;
}

template <auto kMember>
constexpr auto kGet = [](const auto& item) -> Value { return item.*kMember; };
constexpr auto kKind = [](const auto& item) -> Value { return std::string(to_string(item.kind)); };
constexpr auto kUnfinished = [](const auto& item) { return unless_zero(item.unfinished); };
constexpr auto kDevice = [](const auto& item) { return unless_zero(item.device_ns); };

std::vector<Field<SummaryRow>> summary_fields() {
  using Row = SummaryRow;
  return {{{"Name", Format::Text, "name"}, kGet<&Row::name>, SortKey::Name},
          {{"Calls", Format::Count, "calls"}, kGet<&Row::calls>, SortKey::Calls},
          {{"Unfinished", Format::Count, "unfinished"}, kUnfinished},
          {{"Total", Format::Duration, "total_ns"}, kGet<&Row::total_ns>},
          {{"% of time", Format::Share, "share"}, kGet<&Row::share>},
          {{"Self", Format::Duration, "self_ns"}, kGet<&Row::self_ns>, SortKey::Self},
          {{"Device", Format::Duration, "device_ns"}, kDevice, SortKey::Device},
          {{"Mean", Format::Duration, "mean_ns"}, kGet<&Row::mean_ns>, SortKey::Mean},
          {{"Max", Format::Duration, "max_ns"}, kGet<&Row::max_ns>, SortKey::Max},
          {{"P99", Format::Duration, "p99_ns"}, kGet<&Row::p99_ns>, SortKey::P99},
          {{"P50", Format::Duration, "p50_ns"}, kGet<&Row::p50_ns>, SortKey::P50},
          {{"Min", Format::Duration, "min_ns"}, kGet<&Row::min_ns>, SortKey::Min},
          {{"Kind", Format::Text, "kind"}, kKind}};
}

Value bytes_of(const TreeNode& node) {
  return unless_zero(static_cast<std::int64_t>(node.allocated_bytes));
}

std::vector<Field<TreeNode>> time_fields(TreeOf what, bool bottom_up) {
  using Node = TreeNode;
  const bool of_spans = what == TreeOf::Spans;
  std::vector<Field<Node>> fields{
      {{"Name", Format::Text, "name"}, kGet<&Node::name>},
      {{of_spans ? "Calls" : "Samples", Format::Count, of_spans ? "calls" : "samples"},
       kGet<&Node::calls>},
      {{"Unfinished", Format::Count, "unfinished"}, kUnfinished},
      {{bottom_up ? "Self" : "Total", Format::Duration, bottom_up ? "self_ns" : "total_ns"},
       kGet<&Node::total_ns>},
      {{of_spans ? "% of time" : "% of CPU", Format::Share, "share"}, kGet<&Node::share>}};
  if (bottom_up) return fields;
  fields.push_back({{"Self", Format::Duration, "self_ns"}, kGet<&Node::self_ns>});
  fields.push_back({{"Device", Format::Duration, "device_ns"}, kDevice});
  fields.push_back({{"Allocated", Format::Size, "allocated_bytes"}, bytes_of});
  return fields;
}

std::vector<Field<TreeNode>> memory_fields() {
  return {{{"Name", Format::Text, "name"}, kGet<&TreeNode::name>},
          {{"Blocks", Format::Count, "blocks"},
           [](const TreeNode& node) { return Value(static_cast<std::int64_t>(node.allocations)); }},
          {{"Size", Format::Size, "bytes"}, bytes_of},
          {{"% of bytes", Format::Share, "share"}, kGet<&TreeNode::share>}};
}

// A first column that says whose each row is.
Report with_processes(Report report, const auto& items, const Trace& trace) {
  const std::map<ProcessId, std::string> titles = phrases::titles_of_processes(trace);
  report.columns.insert(report.columns.begin(), {"Process", Format::Text, "process"});
  for (std::size_t index = 0; Report::Row& row : report.rows)
    row.values.emplace(row.values.begin(), titles.at(items[index++].process));
  return report;
}

}  // namespace

Report report_of(const SampleSummary& summary) {
  using Row = FunctionRow;
  Report report = tabulate<Row>(
      summary.rows, {{{"Function", Format::Text, "name"}, kGet<&Row::name>},
                     {{"Self", Format::Count, "self_samples"}, kGet<&Row::self_samples>},
                     {{"% of CPU", Format::Share, "self_share"}, kGet<&Row::self_samples>},
                     {{"Total", Format::Count, "total_samples"}, kGet<&Row::total_samples>},
                     {{"Module", Format::Text, "module"}, kGet<&Row::module>}});
  for (Report::Row& row : report.rows) {
    const double share = static_cast<double>(std::get<std::int64_t>(row.values[1])) /
                         static_cast<double>(summary.samples);
    row.values[2] = share;
  }
  return report;
}

Report report_of(const std::vector<StepAccount>& accounts) {
  struct Row : ClassTime {
    double share;
  };
  std::int64_t all_ns = 0;
  for (const StepAccount& account : accounts) all_ns += account.total_ns();
  std::vector<Row> rows;
  for (std::size_t index = 1; index < kTimeClasses; ++index) {
    Row row{{static_cast<TimeClass>(index)}, 0};
    for (const StepAccount& account : accounts) {
      const ClassTime& time = account.classes.at(index);
      row.count += time.count;
      row.total_ns += time.total_ns;
      if (time.normalized_ns)
        row.normalized_ns = row.normalized_ns.value_or(0) + *time.normalized_ns;
    }
    row.share = static_cast<double>(row.normalized_ns.value_or(0)) /
                static_cast<double>(std::max<std::int64_t>(all_ns, 1));
    if (row.count != 0 || row.total_ns != 0) rows.push_back(row);
  }
  return tabulate<Row>(
      rows,
      {{{"Class", Format::Text, "name"},
        [](const Row& row) { return Value(std::string(to_string(row.time_class))); }},
       {{"Count", Format::Count, "count"}, kGet<&Row::count>},
       {{"Total", Format::Duration, "total_ns"}, kGet<&Row::total_ns>},
       {{"Normalised", Format::Duration, "normalized_ns"},
        [](const Row& row) { return row.normalized_ns ? Value(*row.normalized_ns) : Value(); }},
       {{"% of step", Format::Share, "share"},
        [](const Row& row) { return row.normalized_ns ? Value(row.share) : Value(); }}});
}

Report report_of(const std::vector<OperatorCost>& costs) {
  using Row = OperatorCost;
  return tabulate<Row>(costs, {{{"Operator", Format::Text, "name"}, kGet<&Row::name>},
                               {{"Id", Format::Count, "op_id"}, kGet<&Row::id>},
                               {{"Calls", Format::Count, "calls"}, kGet<&Row::calls>},
                               {{"Host", Format::Duration, "host_ns"}, kGet<&Row::host_ns>},
                               {{"Device", Format::Duration, "device_ns"}, kDevice},
                               {{"Each call", Format::Duration, "mean_ns"},
                                [](const Row& row) { return Value(row.mean_ns()); }},
                               {{"Place", Format::Text, "placement"}, kGet<&Row::placement>}});
}

Report report_of(const std::vector<PrecisionRow>& rows) {
  using Row = PrecisionRow;
  return tabulate<Row>(rows, {{{"Operator", Format::Text, "name"}, kGet<&Row::name>},
                              {{"fp16", Format::Count, "fp16"}, kGet<&Row::fp16>},
                              {{"bf16", Format::Count, "bf16"}, kGet<&Row::bf16>},
                              {{"fp32", Format::Count, "fp32"}, kGet<&Row::fp32>},
                              {{"Other", Format::Count, "other"}, kGet<&Row::other>}});
}

Report report_of(const std::vector<KindRow>& rows) {
  using Row = KindRow;
  return tabulate<Row>(rows, {{{"Kind", Format::Text, "name"}, kKind},
                              {{"Calls", Format::Count, "calls"}, kGet<&Row::calls>},
                              {{"Total", Format::Duration, "total_ns"}, kGet<&Row::total_ns>},
                              {{"% of time", Format::Share, "share"}, kGet<&Row::share>},
                              {{"Self", Format::Duration, "self_ns"}, kGet<&Row::self_ns>},
                              {{"Device", Format::Duration, "device_ns"}, kDevice}});
}

Report report_of(const std::vector<ScopeMemoryRow>& rows) {
  using Row = ScopeMemoryRow;
  return tabulate<Row>(
      rows, {{{"Name", Format::Text, "name"},
              [](const Row& row) { return Value(row.name.empty() ? Site{}.label() : row.name); }},
             {{"Allocator", Format::Text, "allocator"}, kGet<&Row::allocator>},
             {{"Place", Format::Text, "place"}, kGet<&Row::place>},
             {{"Allocations", Format::Count, "allocations"}, kGet<&Row::allocations>},
             {{"Allocated", Format::Size, "allocated_bytes"}, kGet<&Row::allocated_bytes>},
             {{"Kept", Format::Size, "kept_bytes"}, kGet<&Row::kept_bytes>}});
}

Report report_of(const std::vector<PhaseRow>& rows, const Trace& trace) {
  using Row = PhaseRow;
  return with_processes(
      tabulate<Row>(rows,
                    {{{"Phase", Format::Text, "name"},
                      [](const Row& row) { return Value(std::string(to_string(row.phase))); }},
                     {{"Host", Format::Duration, "host_ns"}, kGet<&Row::host_ns>},
                     {{"Each step", Format::Duration, "step_ns"},
                      [](const Row& row) {
                        return row.steps > 0 ? Value(row.host_ns / row.steps) : Value();
                      }},
                     {{"% of step", Format::Share, "share"}, kGet<&Row::share>},
                     {{"Device", Format::Duration, "device_ns"}, kDevice}}),
      rows, trace);
}

Report report_of(const std::vector<OverlapRow>& rows, const Trace& trace) {
  using Row = OverlapRow;
  return with_processes(
      tabulate<Row>(rows, {{{"Place", Format::Text, "place"}, kGet<&Row::place>},
                           {{"Compute", Format::Duration, "compute_ns"}, kGet<&Row::compute_ns>},
                           {{"Communication", Format::Duration, "communication_ns"},
                            kGet<&Row::communication_ns>},
                           {{"Overlap", Format::Duration, "overlap_ns"}, kGet<&Row::overlap_ns>},
                           {{"% hidden", Format::Share, "hidden_share"},
                            [](const Row& row) { return Value(row.hidden_share()); }},
                           {{"Exposed", Format::Duration, "exposed_ns"},
                            [](const Row& row) { return Value(row.exposed_ns()); }}}),
      rows, trace);
}

Report report_of(const std::vector<OperatorRow>& rows) {
  Report report{{{"Operator", Format::Text, "name"},
                 {"Calls", Format::Count, "calls"},
                 {"Host", Format::Duration, "total_ns"},
                 {"Self", Format::Duration, "self_ns"},
                 {"Device", Format::Duration, "device_ns"}}};
  for (const OperatorRow& row : rows) {
    const std::size_t parent = report.rows.size();
    report.rows.push_back(
        {{row.name, row.calls, row.total_ns, row.self_ns, kDevice(row)}, {}, row.kind});
    for (const OperatorPart& part : row.phases)
      report.rows.push_back({{part.name, part.calls, part.total_ns, {}, {}}, parent, part.kind});
    for (const OperatorPart& part : row.kernels)
      report.rows.push_back({{part.name, part.calls, {}, {}, part.total_ns}, parent, part.kind});
  }
  return report;
}

Report report_of(const Summary& summary) { return tabulate(summary.rows, summary_fields()); }

SortKey sort_key_of(const Report::Column& column) {
  for (const Field<SummaryRow>& field : summary_fields()) {
    if (field.column.title == column.title) return field.key;
  }
  return SortKey::Total;
}

CallTree read_tree(const Trace& trace, TreeOf what, AllocatorId allocator, bool bottom_up,
                   const Progress& progress) {
  const TreeOptions options{
      .max_depth = 1000, .top = 30'000, .bottom_up = bottom_up, .progress = progress};
  if (what == TreeOf::Spans) return call_tree(trace, options);
  if (what == TreeOf::Samples) return sample_tree(trace, options);
  const MemoryMeasure live = what == TreeOf::Peak ? MemoryMeasure::Peak : MemoryMeasure::Leaked;
  return memory_tree(trace, allocator, what == TreeOf::Allocated ? MemoryMeasure::Allocated : live,
                     options);
}

Report report_of(const CallTree& tree, TreeOf what, bool bottom_up) {
  Report report =
      tabulate(tree.nodes, what >= TreeOf::Peak ? memory_fields() : time_fields(what, bottom_up));
  for (std::size_t row = 0; row < tree.nodes.size(); ++row)
    report.rows[row].parent = tree.nodes[row].parent;
  return report;
}

Search search_for(const CallTree& tree, std::size_t node, bool bottom_up) {
  std::vector<const TreeNode*> path;
  for (std::optional<std::size_t> at = node; at; at = tree.nodes[*at].parent)
    path.push_back(&tree.nodes[*at]);
  if (bottom_up) std::ranges::reverse(path);
  Search search{.text = path.front()->name,
                .exactly = path.front()->kind,
                .has_no_other_callers = !bottom_up};
  for (const TreeNode* caller : std::span(path).subspan(1)) search.callers.push_back(caller->name);
  return search;
}

QString describe_size(const CallTree& tree) {
  std::string text = count_of(static_cast<std::int64_t>(tree.paths), "path") + '.';
  if (tree.nodes.size() < tree.paths)
    text = fmt::format("The largest {} of {}", format_count(std::ssize(tree.nodes)), text);
  if (tree.omitted_spans > 0)
    text += fmt::format(" {} on other paths count only in their ancestors.",
                        count_of(tree.omitted_spans, "span"));
  return shown(text);
}

QueryResult run_query(Query& query, std::size_t most_rows) {
  constexpr std::size_t kMostBytes = 48 << 20;
  QueryResult result;
  Report& report = result.report;
  for (const std::string& title : query.columns()) report.columns.push_back({shown(title, 200)});
  for (std::size_t bytes = 0; query.next();) {
    for (std::size_t column = 0; column < report.columns.size(); ++column)
      bytes += sizeof(Value) + size_of(query.value(column));
    result.has_more = report.rows.size() == most_rows || bytes > kMostBytes;
    if (result.has_more) break;
    std::vector<Value>& values = report.rows.emplace_back().values;
    values.resize(report.columns.size());
    for (std::size_t column = 0; column < values.size(); ++column) {
      const Query::Value value = query.value(column);
      if (const auto* integer = std::get_if<std::int64_t>(&value)) {
        values[column] = *integer;
      } else if (const auto* real = std::get_if<double>(&value)) {
        values[column] = *real;
      } else if (value.index() != 0) {
        values[column] = phrases::to_text(value);
        report.columns[column].format = Format::Text;
      }
    }
  }
  return result;
}

}  // namespace prof::viewer
