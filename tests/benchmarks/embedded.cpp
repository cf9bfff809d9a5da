// bench-embedded WHAT ARGUMENT: times the library from inside a program, and prints one number.
#include <prof/profiler.h>
#include <prof/executor.hpp>
#include <prof/metrics.hpp>
#include <prof/nodes.hpp>
#include <prof/prof.hpp>
#include <prof/profiler.hpp>
#include <prof/query.hpp>

#include <iostream>
#include <map>

#include "tests/benchmarks/timing.hpp"

namespace {

constexpr std::int64_t kBurst = 100'000;

constexpr auto kScope = [](std::int64_t /*call*/) { PROF_SCOPE("scope"); };

prof::ProfilerOptions options() { return {.output = "embedded.profdb", .replace = true}; }

// The scopes come as fast as they can, so the collector is as far behind as it ever is.
double stop_ns(const std::string& count) {
  prof::Profiler profiler(options());
  profiler.start();
  bench::ns_per_call(std::stoll(count), kScope);
  return bench::ns_per_call(1, [&](std::int64_t) { profiler.stop(); });
}

double start_ns(const std::string& /*unused*/) {
  prof::Profiler profiler(options());
  return bench::ns_per_call(1, [&](std::int64_t) { profiler.start(); });
}

double scope_ns(const std::string& when) {
  prof::Profiler profiler(options());
  if (when != "before") profiler.start();
  if (when == "after") {
    bench::ns_per_call(kBurst, kScope);
    profiler.stop();
  }
  return bench::ns_in_bursts(kBurst, kScope);
}

template <class Update>
double beside_another_thread(Update update) {
  const std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) bench::ns_per_call(kBurst, update);
  });
  return bench::ns_in_bursts(10 * kBurst, update);
}

double metric_ns(const std::string& sort) {
  const prof::metrics::Counter counter("launches", "", "op");
  const prof::metrics::Histogram histogram("seconds", "", {1e-6, 2, 30});
  std::atomic<std::int64_t> shared = 0;
  if (sort == "clock")
    return beside_another_thread([](std::int64_t call) { bench::read_clock_twice(call); });
  if (sort == "atomic") return beside_another_thread([&](std::int64_t) { ++shared; });
  if (sort == "counter")
    return beside_another_thread([cell = counter("matmul")](std::int64_t) { cell.add(); });
  if (sort == "labelled")
    return beside_another_thread([&](std::int64_t) { counter("matmul").add(); });
  // Spread over all the buckets, in no order that a branch could learn.
  return beside_another_thread([cell = histogram()](std::int64_t call) {
    cell.add(1e-6 * static_cast<double>(
                        1ULL << (static_cast<std::uint64_t>(call) * 0x9e37'79b9'7f4a'7c15 >> 59)));
  });
}

std::int64_t count_nodes(const prof::Nodes& nodes) {
  std::int64_t count = 0;
  for (const prof::Node& node : nodes) {
    bench::keep(node.name().size() + static_cast<std::size_t>(node.duration_ns()));
    count += 1 + count_nodes(node.children());
  }
  return count;
}

// With a second thread, since shared pointers are cheaper in a program that never had one.
template <class Walk>
double ns_per_node(Walk walk) {
  std::thread([] {}).join();
  std::int64_t nodes = 0;
  const double ns = bench::ns_per_call(1, [&](std::int64_t) { nodes = walk(); });
  return ns / static_cast<double>(nodes);
}

double walk_ns(const std::string& file) {
  return ns_per_node([&] { return count_nodes(prof::NodeTree(prof::Trace::open(file)).roots()); });
}

double c_walk_ns(const std::string& file) {
  return ns_per_node([&] {
    std::int64_t nodes = 0;
    prof_trace* trace = prof_trace_open(file.c_str());
    prof_trace_walk(
        trace,
        [](void* count, const prof_node*) { return ++*static_cast<std::int64_t*>(count), 0; },
        &nodes);
    prof_trace_close(trace);
    return nodes;
  });
}

double account_ns(const std::string& file) {
  const prof::Trace trace = prof::Trace::open(file);
  return ns_per_node([&] {
    using enum prof::TimeClass;
    bench::keep(prof::account_steps(trace, {.classes = {{"layer", Executor},
                                                        {"operator", Operator},
                                                        {"prepare", ShapeInference},
                                                        {"compute", Compute}}})
                    .size());
    return trace.info().spans;
  });
}

double query_ns(const std::string& file) {
  const prof::Trace trace = prof::Trace::open(file);
  return ns_per_node([&] {
    prof::Query query(trace, "select id, name, start_ns, duration_ns from span");
    while (query.next()) {
      for (std::size_t column = 0; column < 4; ++column) bench::keep(query.value(column).index());
    }
    return trace.info().spans;
  });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, double (*)(const std::string&)> timings{
      {"stop", stop_ns}, {"start", start_ns},   {"scope", scope_ns},     {"metric", metric_ns},
      {"walk", walk_ns}, {"c-walk", c_walk_ns}, {"account", account_ns}, {"query", query_ns}};
  if (argc != 3) return 2;
  std::cout << timings.at(argv[1])(argv[2]) << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
