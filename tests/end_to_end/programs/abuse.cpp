// Programs that misuse the recorder, or give it awkward text.
#include <bit>
#include <fstream>
#include <random>
#include <string>
#include <thread>

#include "tests/end_to_end/programs/scenario.hpp"

namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;

SCENARIO(unmatched_end) {
  PROF_SCOPE("outer");
  const prof_token once = prof_scope_begin("once", PROF_KIND_SCOPE, PROF_LEVEL_DEFAULT);
  prof_end(once);
  prof_end(once);
  prof_end(once + 12345);
  scenario::work(1);
}

SCENARIO(awkward_text) {
  for (const std::string_view name :
       {R"(quote " backslash \ '; drop table span; --)"sv, "line\nbreak \x1b[2J \0 nul"sv,
        "bad \xff\xfe utf8"sv, "\u6f22\u5b57 \U0001f600"sv}) {
    prof::thread_name(name);
    const prof::Scope scope(name);
    scope.arg(name, name);
    prof::instant(name);
    prof::counter(name, 1);
  }
}

SCENARIO(overlap) {
  PROF_SCOPE("root");
  prof::Scope first("first");
  prof::Range request("request");
  std::this_thread::sleep_for(1ms);
  const prof::Scope second("second");
  const prof::Range other("other request");
  std::this_thread::sleep_for(1ms);
  first.end();
  request.end();
  std::this_thread::sleep_for(1ms);
}

// Overwrites random parts of its own pool, with COUNT as the seed, and records on.
SCENARIO(scribble) {
  scenario::work(1000);
  scenario::say("waiting");
  scenario::await_line();
  std::ifstream maps("/proc/self/maps");
  std::string line;
  while (std::getline(maps, line) && !line.contains("prof-pool")) {
  }
  const std::uintptr_t begin = std::stoull(line, nullptr, 16);
  const std::uintptr_t size = std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - begin;
  auto* pool = std::bit_cast<volatile char*>(begin);
  std::mt19937 random(static_cast<unsigned>(count));
  for (int round = 0; round < 20; ++round) {
    for (int blot = 0; blot < 200; ++blot) {
      const std::size_t start = random() % (blot % 10 == 0 ? 20'000 : size - 4096);
      for (std::size_t offset = random() % 4096; offset > 0; --offset)
        pool[start + offset] = static_cast<char>(random());
    }
    const prof::Scope scope("later");
    scope.arg("round", round);
    scenario::work(1000);
    std::this_thread::sleep_for(5ms);
  }
  scenario::say("finished");
}

}  // namespace
