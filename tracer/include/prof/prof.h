/* Marks what a C program is doing, for `prof run` or a prof::Profiler. Link prof::tracer.
 *
 * With no recording under way each call is one predictable branch. With PROF_DISABLE defined it
 * is nothing, and the library is not needed. Any thread may call; a signal handler may not.
 * All text is copied. */
#ifndef PROF_PROF_H
#define PROF_PROF_H

#include <prof/types.h>
#include <string.h>

#ifdef PROF_DISABLE
#define PROF_DETAIL_INLINE static inline __attribute__((unused))
#define PROF_DETAIL_CALL(call, ...) prof_detail_ignore(0, __VA_ARGS__)
PROF_DETAIL_INLINE prof_token prof_detail_ignore(int unused, ...) { return unused ? 1 : 0; }
#else
#include <prof/detail/abi.h>
#define PROF_DETAIL_CALL(call, ...) call(__VA_ARGS__)
#endif

#ifdef __cplusplus
#define PROF_DETAIL_CONSTANT constexpr
#define PROF_DETAIL_CAST(type, value) static_cast<type>(value)
#else
#define PROF_DETAIL_CONSTANT const
#define PROF_DETAIL_CAST(type, value) ((type)(value))
#endif

#ifdef PROF_DISABLE
#define PROF_DETAIL_IS_ON(switches) 0
#else
#define PROF_DETAIL_IS_ON(switches) prof_detail_is_on(switches)
#endif

/* Whether spans of this level are recorded now. Use it to skip building costly names. */
PROF_DETAIL_INLINE int prof_enabled(prof_level level) {
  (void)level;
  return PROF_DETAIL_IS_ON(1U << level);
}

/* The same for arguments, inputs and stacks, which a Profiler can leave out. */
PROF_DETAIL_INLINE int prof_details_enabled(void) { return PROF_DETAIL_IS_ON(PROF_DETAIL_DETAILS); }

PROF_DETAIL_INLINE size_t prof_detail_size(const char* text) { return text ? strlen(text) : 0; }

/* A `size` of SIZE_MAX stands for text that ends in NUL. */
PROF_DETAIL_INLINE prof_token prof_detail_scope(const char* name, size_t size, prof_kind kind,
                                                prof_level level) {
#ifndef PROF_DISABLE
  const uint32_t now = prof_detail_read_switches() & prof_detail_switches_for(kind, level);
  if (now == 0) return 0;
  if (size == SIZE_MAX) size = prof_detail_size(name);
  if (PROF_DETAIL_LIKELY(now < PROF_DETAIL_MIRROR)) return prof_record_scope(name, size, kind);
#endif
  return PROF_DETAIL_CALL(prof_detail_begin_named, name, size, kind, level);
}

/* A scope nests in the one that is open on this thread. */
PROF_DETAIL_INLINE prof_token prof_scope_begin(const char* name, prof_kind kind, prof_level level) {
  return prof_detail_scope(name, SIZE_MAX, kind, level);
}

/* A range nests in nothing, and any thread may end it. */
PROF_DETAIL_INLINE prof_token prof_range_begin(const char* name, prof_kind kind, prof_level level) {
  if (!prof_enabled(level)) return 0;
  return PROF_DETAIL_CALL(prof_record_range, name, prof_detail_size(name), kind);
}

/* Ends a scope or a range. */
PROF_DETAIL_INLINE void prof_end(prof_token token) {
  if (token) PROF_DETAIL_CALL(prof_detail_end, token);
}

PROF_DETAIL_INLINE prof_arg prof_detail_arg(const char* key, prof_arg_type type, uint64_t bits,
                                            const void* data, size_t size) {
  const prof_arg arg = {key, prof_detail_size(key), type, 0, bits, data, size};
  return arg;
}

PROF_DETAIL_INLINE prof_arg prof_int(const char* key, int64_t value) {
  return prof_detail_arg(key, PROF_ARG_INT, PROF_DETAIL_CAST(uint64_t, value), NULL, 0);
}

PROF_DETAIL_INLINE prof_arg prof_uint(const char* key, uint64_t value) {
  return prof_detail_arg(key, PROF_ARG_UINT, value, NULL, 0);
}

PROF_DETAIL_INLINE prof_arg prof_bool(const char* key, int value) {
  return prof_detail_arg(key, PROF_ARG_BOOL, value != 0, NULL, 0);
}

PROF_DETAIL_INLINE prof_arg prof_double(const char* key, double value) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return prof_detail_arg(key, PROF_ARG_DOUBLE, bits, NULL, 0);
}

PROF_DETAIL_INLINE prof_arg prof_string(const char* key, const char* value) {
  return prof_detail_arg(key, PROF_ARG_STRING, 0, value, prof_detail_size(value));
}

PROF_DETAIL_INLINE prof_arg prof_label(const char* key, const char* value) {
  return prof_detail_arg(key, PROF_ARG_LABEL, 0, value, prof_detail_size(value));
}

PROF_DETAIL_INLINE prof_arg prof_ints(const char* key, const int64_t* values, size_t count) {
  return prof_detail_arg(key, PROF_ARG_INTS, 0, values, count);
}

/* Gives an open scope or range an argument: prof_set_arg(op, prof_int("rows", 64)). */
PROF_DETAIL_INLINE void prof_set_arg(prof_token token, prof_arg arg) {
  if (token) PROF_DETAIL_CALL(prof_record_arg, token, &arg);
}

/* Adds the value to a list under its key. */
PROF_DETAIL_INLINE void prof_append_arg(prof_token token, prof_arg arg) {
  arg.append = 1;
  prof_set_arg(token, arg);
}

/* Describes an operator's next input, in the lists `inputs`, `dtypes` and `shapes`. */
PROF_DETAIL_INLINE void prof_add_input(prof_token token, const char* name, const char* dtype,
                                       const int64_t* shape, size_t rank) {
  prof_append_arg(token, prof_label("inputs", name));
  prof_append_arg(token, prof_label("dtypes", dtype));
  prof_append_arg(token, prof_ints("shapes", shape, rank));
}

/* Gives an open scope the native call stack, as the list `stack`. */
PROF_DETAIL_INLINE void prof_add_stack(prof_token token) {
  if (token) PROF_DETAIL_CALL(prof_record_stack, token);
}

/* An operator with the id of its node in the graph, which its cost is added up by. */
PROF_DETAIL_INLINE prof_token prof_operator_begin(const char* name, int64_t id) {
  const prof_token token = prof_scope_begin(name, PROF_KIND_OPERATOR, PROF_LEVEL_DEFAULT);
  prof_set_arg(token, prof_int("op_id", id));
  return token;
}

/* A job of a pipeline schedule, such as "forward", on one micro-batch. */
PROF_DETAIL_INLINE prof_token prof_job_begin(const char* type, int64_t micro_batch) {
  const prof_token token = prof_scope_begin(type, PROF_KIND_JOB, PROF_LEVEL_DEFAULT);
  prof_set_arg(token, prof_int("micro_batch", micro_batch));
  return token;
}

PROF_DETAIL_INLINE void prof_instant_with(const char* name, const prof_arg* args, size_t count) {
  if (!prof_enabled(PROF_LEVEL_DEFAULT)) return;
  PROF_DETAIL_CALL(prof_record_instant, name, prof_detail_size(name), args, count);
}

PROF_DETAIL_INLINE void prof_instant(const char* name) { prof_instant_with(name, NULL, 0); }

PROF_DETAIL_INLINE void prof_counter(const char* name, double value) {
  if (!prof_enabled(PROF_LEVEL_DEFAULT)) return;
  PROF_DETAIL_CALL(prof_record_counter, name, prof_detail_size(name), value);
}

/* The state of a cache of tuned kernels. Reports show the latest for each `name`. */
PROF_DETAIL_INLINE void prof_tuning_cache(const char* name, uint64_t size, uint64_t hits,
                                          uint64_t misses) {
  const prof_arg args[] = {prof_label("cache", name), prof_uint("size", size),
                           prof_uint("hits", hits), prof_uint("misses", misses)};
  prof_instant_with("tuning cache", args, sizeof args / sizeof args[0]);
}

/* Ends the step that began at the previous call, or at the process's first event. It is a call even
 * with no recording, since steps are counted and move a Profiler's schedule on. */
PROF_DETAIL_INLINE void prof_step(void) {
#ifndef PROF_DISABLE
  prof_record_step();
#endif
}

/* Marks a moment that matters. A recording with `--keep-last` saves the time around it. */
PROF_DETAIL_INLINE void prof_trigger(const char* reason) {
  if (!PROF_DETAIL_IS_ON(PROF_DETAIL_STEPS)) return;
  PROF_DETAIL_CALL(prof_record_trigger, reason, prof_detail_size(reason));
}

/* For this process, under `prof run --paused`. Otherwise they do nothing. */
PROF_DETAIL_INLINE void prof_resume(void) { PROF_DETAIL_CALL(prof_record_switch, 1); }
PROF_DETAIL_INLINE void prof_pause(void) { PROF_DETAIL_CALL(prof_record_switch, 0); }

/* Names the calling thread, for later recordings too. */
PROF_DETAIL_INLINE void prof_thread_name(const char* name) {
  PROF_DETAIL_CALL(prof_record_thread_name, 0, name, prof_detail_size(name));
}

/* PROF_SCOPE(name [, kind [, level]]) lasts until the end of the block. All three are constants:
 * a name known only at run time does not compile here. */
#ifdef PROF_DISABLE
#define PROF_SCOPE(...) ((void)0)
#else
#define PROF_SCOPE(...) PROF_DETAIL_SCOPE(__COUNTER__, __VA_ARGS__, 0, 0, 0)
#define PROF_DETAIL_SCOPE(id, name, kind, level, ...) PROF_DETAIL_SCOPE_AT(id, name, kind, level)

#define PROF_DETAIL_SCOPE_AT(id, name, kind, level)                                      \
  static PROF_DETAIL_CONSTANT struct {                                                   \
    const char* text;                                                                    \
    prof_kind type;                                                                      \
  } prof_constant_name_##id = {name, PROF_DETAIL_CAST(prof_kind, kind)};                 \
  static uint32_t prof_site_##id;                                                        \
  const prof_token prof_scope_##id __attribute__((cleanup(prof_detail_leave), unused)) = \
      prof_detail_begin(&prof_site_##id, prof_constant_name_##id.text,                   \
                        prof_constant_name_##id.type, PROF_DETAIL_CAST(prof_level, level))

PROF_DETAIL_INLINE void prof_detail_leave(const prof_token* token) { prof_end(*token); }
#endif

#endif
