// embedding FILE COUNT: records COUNT scopes with a Profiler, and one on either side of it.
#include <prof/prof.hpp>
#include <prof/profiler.hpp>

#include <iostream>

namespace {

void record(const char* name, int count) {
  for (int call = 0; call < count; ++call) const prof::Scope scope(name);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 64;
  prof::Profiler profiler({.output = argv[1]});
  PROF_SCOPE("around");
  record("work", 1);
  profiler.start();
  record("work", std::stoi(argv[2]));
  profiler.stop();
  record("work", 1);
} catch (const std::exception& error) {
  std::cout << "caught: " << error.what() << "\n";
}
