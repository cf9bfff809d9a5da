#include "self_profile.hpp"

#include <prof/executor.hpp>
#include <prof/nodes.hpp>

#include <sstream>

namespace sample {
namespace {

// Of the operators that ran on a worker, with all that is under it.
void print_longest_operator(std::ostream& out, const prof::Trace& trace) {
  std::optional<prof::Node> longest;
  for (const prof::Node& root : prof::NodeTree(trace).roots()) {
    if (root.operator_id() && (!longest || root.duration_ns() > longest->duration_ns()))
      longest = root;
  }
  if (!longest) return;
  out << "longest operator: " << *longest << "\n";
  for (const prof::Node& child : longest->children()) out << "  " << child << "\n";
}

std::string describe(const prof::Trace& trace) {
  std::ostringstream out;
  out << "profile: " << trace.path().filename().string() << "\n";
  for (const prof::StepAccount& account : prof::account_steps(trace)) {
    for (const prof::ClassTime& time : account.classes) {
      if (const std::int64_t ns = time.normalized_ns.value_or(0); ns > 0)
        out << "  " << to_string(time.time_class) << ": " << ns / 1000 << " us\n";
    }
    out << "  all steps: " << account.total_ns() / 1000 << " us\n";
  }
  print_longest_operator(out, trace);
  return out.str();
}

}  // namespace

prof::ProfilerOptions self_profile(const std::string& path, Executor& executor,
                                   std::string& report) {
  return {.output = path,
          .level = prof::Level::Operator,
          .schedule = prof::Schedule{.skip = 2, .warm_up = 1, .record = 5, .repeat = 1},
          .on_result = [&](const prof::Trace& trace) {
            executor.learn_costs(prof::run_cost(trace));
            report = describe(trace);
          }};
}

}  // namespace sample
