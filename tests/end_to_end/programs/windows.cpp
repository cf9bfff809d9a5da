// Programs that are recorded only in part, and ones that use metrics and NVTX.
#include <sys/wait.h>
#include <unistd.h>
#include <prof/devices.hpp>
#include <prof/memory.hpp>
#include <prof/metrics.hpp>

#include <bit>
#include <deque>
#include <iostream>
#include <random>
#include <thread>

#include "tests/end_to_end/programs/scenario.hpp"

namespace {

using namespace std::chrono_literals;

// For each line that it is sent: a scope of that name, here and in a new child. It answers whether
// that was recorded.
SCENARIO(obedient) {
  scenario::say("ready");
  for (std::string name; std::getline(std::cin, name);) {
    prof::Scope(name).end();
    if (const pid_t child = fork(); child == 0) {
      prof::Scope(name + " in a child").end();
      _exit(0);
    }
    wait(nullptr);
    if (name == "trigger") prof::trigger("asked");
    scenario::say(prof::enabled() ? "on" : "off");
  }
}

// COUNT steps of 10 ms, in each of which a worker process that takes no steps has a few scopes.
SCENARIO(steps) {
  prof::Allocator weights("weights");
  weights.allocated(&weights, 1000);
  const pid_t worker = fork();
  if (worker == 0) {
    for (;; std::this_thread::sleep_for(2ms)) {
      PROF_SCOPE("worker");
    }
  }
  const prof::metrics::IntGauge finished("finished", "");
  for (std::int64_t step = 0; step < count; ++step) {
    prof::Scope("in step " + std::to_string(step)).end();
    std::this_thread::sleep_for(10ms);
    finished().set(step);
    prof::step();
  }
  kill(worker, SIGKILL);
  wait(nullptr);
}

SCENARIO(own_choice) {
  prof::Scope("before").end();
  prof::resume();
  prof::Scope("during").end();
  prof::pause();
  prof::Scope("after").end();
}

// COUNT steps, each with a thread of its own, of which one is slow and a later one runs out of
// memory. They take about a kilobyte of the trace each.
SCENARIO(server) {
  prof::Allocator pool("pool");
  std::mt19937_64 random(std::random_device{}());
  std::deque<void*> live;
  PROF_SCOPE("serve");
  for (std::int64_t step = 0; step < count; ++step) {
    std::thread([&] {
      for (int request = 0; request < 30; ++request) {
        const prof::Scope scope("request");
        scope.arg("id", random());
        live.push_back(std::bit_cast<void*>(random() >> 20 << 8));
        pool.allocated(live.back(), 1 + random() % 256);
        for (; live.size() > 500; live.pop_front()) pool.freed(live.front());
      }
    }).join();
    if (step == count / 4) std::this_thread::sleep_for(1100ms);
    if (step == count / 2) pool.out_of_memory(1 << 30);
    prof::step();
  }
}

SCENARIO(metrics) {
  static const prof::metrics::Counter kDone("done", "");
  kDone().add(count);
  if (fork() == 0) {
    kDone().add(1);
    std::this_thread::sleep_for(200ms);
    _exit(0);
  }
  wait(nullptr);
  kDone().add(count);
}

SCENARIO(mirror) {
  prof::Scope before("before");
  prof::mirror_to_nvtx(true);
  before.end();
  prof::Scope outer("outer");
  outer.arg("n", 1);
  scenario::work(2);
  prof::Scope("fine", prof::Kind::Scope, prof::Level::All).end();
  prof::mirror_to_nvtx(false);
  scenario::work(1);
  outer.end();
  prof::nvtx_push("by hand", 0xff00ff00);
  prof::nvtx_pop();
}

}  // namespace
