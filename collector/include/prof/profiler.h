/* Records the calling process, and reads the result. Link prof::collector.
 * <prof/profiler.hpp> and <prof/nodes.hpp> say more of each option and field.
 *
 * A function that fails returns NULL or -1, and prof_last_error() then says why. */
#ifndef PROF_PROFILER_H
#define PROF_PROFILER_H

#include <prof/types.h>

typedef struct prof_profiler prof_profiler;
typedef struct prof_trace prof_trace;

typedef struct prof_schedule {
  uint64_t skip;
  uint64_t closed;
  uint64_t warm_up;
  uint64_t record; /* 0 for no schedule */
  uint64_t repeat; /* 0 is for ever */
} prof_schedule;

/* For prof_profiler_options.without. All four leave the times of steps and of data loading. */
enum {
  PROF_WITHOUT_HOST = 1,
  PROF_WITHOUT_DEVICES = 2,
  PROF_WITHOUT_MEMORY = 4,
  PROF_WITHOUT_DETAILS = 8,
  PROF_TIMER_ONLY = 15
};

/* Zero is the default of each. */
typedef struct prof_profiler_options {
  const char* output;
  prof_level level;
  int replace;
  unsigned without;
  const char* const* plugins;
  size_t plugin_count;
  int64_t device_timeout_ms; /* below 0 for no wait */
  uint64_t keep_last_bytes;
  int64_t slow_step_ns;
  uint32_t max_windows;
  prof_schedule schedule;
  /* On a thread of the profiler's. The trace is valid during the call. */
  void (*on_result)(void* context, const prof_trace* trace);
  void* context;
} prof_profiler_options;

typedef enum prof_node_type {
  PROF_NODE_HOST = 0,
  PROF_NODE_RUNTIME = 1,
  PROF_NODE_DEVICE = 2,
  PROF_NODE_MEMORY = 3
} prof_node_type;

/* In these two, text ends in NUL and is valid during the call that it is given to. */
typedef struct prof_node {
  prof_node_type type;
  prof_kind kind;
  uint32_t depth;
  int finished;
  const char* name;
  const char* args; /* a JSON object, with the fields of device work too */
  uint64_t id;
  uint64_t parent;
  int64_t start_ns;
  int64_t end_ns;
  int64_t self_ns;
  int64_t pid;
  int64_t tid; /* or the number of a stream */
  /* Of a memory event. */
  const char* place;
  uint64_t address;
  int64_t change_bytes;
  uint64_t allocated_bytes;
  uint64_t reserved_bytes;
  uint64_t peak_allocated_bytes;
  uint64_t peak_reserved_bytes;
} prof_node;

typedef struct prof_summary_row {
  const char* name;
  prof_kind kind;
  int64_t calls;
  int64_t total_ns;
  int64_t self_ns;
  int64_t min_ns;
  int64_t max_ns;
  int64_t mean_ns;
  int64_t p50_ns;
  int64_t p99_ns;
  int64_t device_ns;
} prof_summary_row;

#ifdef __cplusplus
extern "C" {
#endif

/* Of the calling thread's last failure. */
const char* prof_last_error(void);

/* `options` may be NULL. */
prof_profiler* prof_profiler_create(const prof_profiler_options* options);
/* Stops it, if it is active. */
void prof_profiler_destroy(prof_profiler* profiler);
int prof_profiler_prepare(prof_profiler* profiler);
int prof_profiler_start(prof_profiler* profiler);
/* `trace` may be NULL. Otherwise close what it gets. */
int prof_profiler_stop(prof_profiler* profiler, prof_trace** trace);
void prof_profiler_reset(prof_profiler* profiler);
int prof_profiler_is_active(const prof_profiler* profiler);

prof_trace* prof_trace_open(const char* path);
void prof_trace_close(prof_trace* trace);
const char* prof_trace_path(const prof_trace* trace);
/* In the format that the extension names. */
int prof_trace_save(const prof_trace* trace, const char* path, int replace);

/* Each visitor returns 0 to go on. */
/* Every node, each before its children. */
int prof_trace_walk(const prof_trace* trace, int (*visit)(void* context, const prof_node* node),
                    void* context);
/* By name, the longest in all first. */
int prof_trace_summarize(const prof_trace* trace,
                         int (*visit)(void* context, const prof_summary_row* row), void* context);
/* Anything else, such as the table `executor`. A value is text, or NULL. */
int prof_trace_query(const prof_trace* trace, const char* sql,
                     int (*visit)(void* context, size_t count, const char* const* values),
                     void* context);

#ifdef __cplusplus
}
#endif

#endif
