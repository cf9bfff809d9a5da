#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/json_rows.hpp"
#include "cli/reports.hpp"
#include "cli/text_table.hpp"
#include "collector/base/units.hpp"

namespace prof::cli {
namespace {

constexpr std::size_t kNodesShown = 60;

// Flat, since parsers refuse JSON that nests as deeply as a call tree can.
void write_json(Output& out, const CallTree& tree) {
  out << fmt::format(R"({{"paths":{},"omitted_spans":{},"nodes":)", tree.paths, tree.omitted_spans);
  JsonRows rows(out);
  for (std::size_t id = 0; const TreeNode& node : tree.nodes) {
    rows.add("id", id++);
    if (node.parent) {
      rows.add("parent", *node.parent);
    } else {
      rows.add("parent", nullptr);
    }
    rows.add("depth", node.depth).add("name", node.name).add("kind", to_string(node.kind));
    rows.add("calls", node.calls).add("total_ns", node.total_ns).add("self_ns", node.self_ns);
    rows.add("device_ns", node.device_ns)
        .add("allocations", node.allocations)
        .add("allocated_bytes", node.allocated_bytes)
        .add("share", node.share)
        .add("unfinished", node.unfinished)
        .end_row();
  }
  rows.finish();
  out << "}\n";
}

void print_tree(Output& out, const CallTree& tree) {
  const bool shows_device = std::ranges::any_of(tree.nodes, &TreeNode::device_ns);
  const bool shows_memory = std::ranges::any_of(tree.nodes, &TreeNode::allocations);
  TextTable table(out, {{"Total"},
                        {"% of run", Style::Number, 1},
                        {"Self"},
                        {"Device", Style::Number, 0, !shows_device},
                        {"Allocated", Style::Number, 2, !shows_memory},
                        {"Calls"},
                        {"Path", Style::Text}});
  for (const TreeNode& node : tree.nodes) {
    table.add(
        {format_duration(node.total_ns), format_percent(node.share), format_duration(node.self_ns),
         node.device_ns != 0 ? format_duration(node.device_ns) : "-",
         node.allocations != 0 ? format_size(node.allocated_bytes) : "-", format_count(node.calls),
         indentation(node.depth) + marked_name(node.name, node.calls, node.unfinished)});
  }
  table.finish();
  print_remainder(out, tree.nodes.size(), tree.paths, "paths", "see --top and --depth");
}

}  // namespace

void tree(const Input& input, const TreeArguments& arguments) {
  const Trace trace = input.open();
  const std::size_t top = rows_to_show(arguments.top, input.json, kNodesShown);
  const CallTree tree = call_tree(trace, {.max_depth = arguments.depth,
                                          .top = top,
                                          .bottom_up = arguments.bottom_up,
                                          .progress = ProgressLine("Walking").callback()});
  Output out(STDOUT_FILENO);
  if (input.json) {
    write_json(out, tree);
  } else if (tree.paths > 0) {
    print_tree(out, tree);
  } else {
    const std::vector<Process> processes = trace.processes();
    out << "There are no scopes or NVTX ranges here. The tree of processes:\n\n";
    print_process_tree(out, processes, top);
    print_remainder(out, top, processes.size(), "processes", "--top 0 shows all");
  }
  out.flush();
  if (tree.omitted_spans > 0) {
    print_message(fmt::format(
        "there are too many paths: {} count only in their ancestors; --range narrows it down",
        count_of(tree.omitted_spans, "span")));
  }
  print_caveats(trace);
}

}  // namespace prof::cli
