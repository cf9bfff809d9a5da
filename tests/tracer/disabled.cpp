#define PROF_DISABLE
#include <prof/prof.hpp>

bool record_while_disabled() {
  PROF_SCOPE("scope");
  prof::Scope scope("named", prof::Kind::Operator);
  scope.arg("rows", 1);
  scope.input("x", "int8", {1, 2});
  const prof::Range range("range");
  prof::instant("instant", {{"key", "value"}});
  prof::counter("counter", 1);
  prof::thread_name("thread");
  prof::step();
  scope.end();
  return prof::enabled();
}
