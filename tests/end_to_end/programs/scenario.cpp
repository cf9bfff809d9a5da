#include "tests/end_to_end/programs/scenario.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string_view>

namespace scenario {
namespace {

std::map<std::string_view, Body>& bodies() {
  static std::map<std::string_view, Body> all;
  return all;
}

}  // namespace

bool add(const char* name, Body body) noexcept { return bodies().emplace(name, body).second; }

void say(const char* line) {
  std::puts(line);
  std::fflush(stdout);
}

void await_line() {
  for (int character = 0; character != '\n' && character != EOF;) character = std::getchar();
}

void work(std::int64_t count) {
  for (std::int64_t call = 0; call < count; ++call) {
    PROF_SCOPE("work");
  }
}

}  // namespace scenario

int main(int argc, char** argv) {
  const auto body = scenario::bodies().find(argc > 1 ? argv[1] : "");
  if (body == scenario::bodies().end()) return 64;
  body->second(argc > 2 ? std::strtoll(argv[2], nullptr, 10) : 0);
}
