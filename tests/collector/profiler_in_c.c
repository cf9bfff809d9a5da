#include <prof/metrics.h>
#include <prof/prof.h>
#include <prof/profiler.h>
#include <stdlib.h>

#define EXPECT(condition) \
  if (!(condition)) return #condition

struct Seen {
  int results;
  int nodes;
  uint32_t deepest;
  int64_t operator_calls;
  long long parts_ns;
};

static void on_result(void* context, const prof_trace* trace) {
  ((struct Seen*)context)->results += trace != NULL;
}

static int on_node(void* context, const prof_node* node) {
  struct Seen* seen = context;
  ++seen->nodes;
  if (strstr(node->args, "op_id") != NULL) seen->deepest = node->depth;
  return 0;
}

static int on_row(void* context, const prof_summary_row* row) {
  if (row->kind == PROF_KIND_OPERATOR) ((struct Seen*)context)->operator_calls = row->calls;
  return 0;
}

static int on_values(void* context, size_t count, const char* const* values) {
  if (count == 2 && values[1] == NULL)
    ((struct Seen*)context)->parts_ns = strtoll(values[0], NULL, 10);
  return 0;
}

static const char* read_back(const prof_trace* trace, const char* saved, struct Seen* seen) {
  EXPECT(prof_trace_walk(trace, on_node, seen) == 0 && seen->nodes == 6 && seen->deepest == 1);
  EXPECT(prof_trace_summarize(trace, on_row, seen) == 0 && seen->operator_calls == 2);
  EXPECT(prof_trace_query(trace, "select sum(normalized_ns), null from executor", on_values,
                          seen) == 0);
  EXPECT(seen->parts_ns > 0);
  EXPECT(prof_trace_query(trace, "select nothing", on_values, seen) == -1);
  EXPECT(prof_trace_save(trace, saved, 0) == 0);
  EXPECT(prof_trace_save(trace, saved, 0) == -1 && strstr(prof_last_error(), "exists") != NULL);
  return NULL;
}

const char* profile_in_c(const char* output, const char* saved) {
  struct Seen seen = {0};
  const prof_profiler_options options = {.output = output,
                                         .schedule = {.skip = 1, .record = 2, .repeat = 1},
                                         .on_result = on_result,
                                         .context = &seen};
  const prof_metric_spec spec = {.type = PROF_METRIC_COUNTER, .name = "steps_in_c"};
  EXPECT(prof_trace_open("absent.profdb") == NULL && prof_profiler_start(NULL) == -1);
  prof_metric* steps = prof_metric_create(&spec);
  prof_profiler* profiler = prof_profiler_create(&options);
  EXPECT(prof_profiler_prepare(profiler) == 0 && prof_profiler_start(profiler) == 0);
  EXPECT(prof_profiler_is_active(profiler) && prof_profiler_start(profiler) == -1);
  for (int step = 0; step < 5; ++step) {
    const prof_token job = prof_job_begin("forward", step);
    prof_end(prof_operator_begin("matmul", 1));
    prof_end(job);
    prof_cell_add(prof_metric_cell(steps, NULL, NULL), 1);
    prof_step();
  }
  prof_trace* trace = NULL;
  EXPECT(prof_profiler_stop(profiler, &trace) == 0 && seen.results == 1);
  prof_profiler_destroy(profiler);
  EXPECT(prof_cell_int(prof_metric_cell(steps, NULL, NULL)) == 5);
  prof_metric_delete(steps);
  const char* problem = read_back(trace, saved, &seen);
  prof_trace_close(trace);
  return problem;
}
