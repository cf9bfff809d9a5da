#include <prof/prof.h>

void record_in_c(void) {
  PROF_SCOPE("c block", PROF_KIND_FORWARD);
  const int64_t shape[] = {2, 3};
  const prof_token op = prof_scope_begin("c operator", PROF_KIND_OPERATOR, PROF_LEVEL_DEFAULT);
  prof_set_arg(op, prof_double("scale", 0.5));
  prof_add_input(op, "x", "int8", shape, 2);
  const prof_arg args[] = {prof_bool("ok", 2), prof_string("why", NULL)};
  prof_instant_with("c instant", args, 2);
  prof_end(op);
  prof_end(op);
  prof_end(prof_scope_begin("too detailed", PROF_KIND_SCOPE, PROF_LEVEL_ALL));
}
