// bench-record burst|flat WORKLOAD COUNT: prints the nanoseconds that each of COUNT events took.
#include <nvtx3/nvToolsExt.h>
#include <prof/prof.hpp>

#include <array>
#include <iostream>
#include <string>

#include "tests/benchmarks/timing.hpp"

namespace {

void recurse(int levels) {
  PROF_SCOPE("level");
  if (levels > 1) recurse(levels - 1);
}

void layer() {
  PROF_SCOPE("layer");
  for (int part = 0; part < 3; ++part) {
    PROF_SCOPE("operator");
    {
      PROF_SCOPE("prepare");
    }
    PROF_SCOPE("compute");
  }
}

template <class Body>
void on_threads(std::int64_t threads, Body body) {
  std::vector<std::jthread> running;
  for (std::int64_t thread = 0; thread < threads; ++thread) running.emplace_back(body);
}

// Calls time(events for each call, body) with the named workload.
template <class Time>
bool choose(const std::string& workload, Time time) {
  std::vector<std::string> names(64);
  for (std::size_t index = 0; index < names.size(); ++index)
    names[index] = "aten::operator_" + std::to_string(index);
  const auto name = [&](std::int64_t call) -> const std::string& {
    return names[static_cast<std::size_t>(call) % 64];
  };

  if (workload == "clock") return time(1, bench::read_clock_twice);
  if (workload == "static") return time(1, [](std::int64_t) { PROF_SCOPE("scope"); });
  if (workload == "named")
    return time(1, [&](std::int64_t call) { const prof::Scope scope(name(call)); });
  if (workload == "c") {
    return time(1, [&](std::int64_t call) {
      prof_end(prof_scope_begin(name(call).c_str(), PROF_KIND_SCOPE, PROF_LEVEL_DEFAULT));
    });
  }
  if (workload == "nvtx") {
    return time(1, [&](std::int64_t call) {
      nvtxRangePushA(name(call).c_str());
      nvtxRangePop();
    });
  }
  if (workload == "nvtx-domain") {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t event{
        .version = NVTX_VERSION, .size = sizeof event, .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    event.message.registered = nvtxDomainRegisterStringA(domain, "registered name");
    return time(1, [&](std::int64_t) {
      nvtxDomainRangePushEx(domain, &event);
      nvtxDomainRangePop(domain);
    });
  }
  if (workload == "range")
    return time(1, [&](std::int64_t call) { const prof::Range range(name(call)); });
  if (workload == "counter")
    return time(1, [](std::int64_t call) { prof::counter("queue depth", call % 100); });
  if (workload == "operator") {
    return time(1, [&](std::int64_t call) {
      const prof::Scope op(name(call), prof::Kind::Operator);
      op.input("a", "float32", {8, 64});
      op.input("b", "float32", {64, call % 64});
    });
  }
  if (workload == "random") {
    return time(1, [work = bench::RandomWork(130)](std::int64_t) mutable {
      PROF_SCOPE("scope");
      work();
    });
  }
  if (workload == "training") {
    return time(2001, [&, work = bench::RandomWork(40)](std::int64_t) mutable {
      for (std::int64_t call = 0; call < 1000; ++call) {
        const prof::Scope op(name(call), prof::Kind::Operator);
        op.input("a", "float32", {8, call % 64});
        PROF_SCOPE("compute");
        work();
      }
      const prof::Scope collective("gloo:all_reduce", prof::Kind::Communication);
    });
  }
  if (workload == "nested") return time(10, [](std::int64_t) { layer(); });
  if (workload == "deep") return time(10'000, [](std::int64_t) { recurse(10'000); });
  if (workload == "distinct") {
    return time(
        1, [](std::int64_t call) { const prof::Scope scope("request " + std::to_string(call)); });
  }
  if (workload == "threads") {
    return time(5000 * 1000, [](std::int64_t) {
      on_threads(5000, [] {
        for (int call = 0; call < 100; ++call) layer();
      });
    });
  }
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool known =
      arguments.size() == 3 && choose(arguments[1], [&](std::int64_t events, auto body) {
        const std::int64_t calls = std::stoll(arguments[2]) / events;
        const double ns = arguments[0] == "burst" ? bench::ns_in_bursts(calls, body)
                                                  : bench::ns_per_call(calls, body);
        std::cout << ns / static_cast<double>(events) << "\n";
        return true;
      });
  if (!known) std::cerr << "usage: bench-record burst|flat WORKLOAD COUNT\n";
  return known ? 0 : 2;
}
