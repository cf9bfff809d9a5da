/* The vocabulary of the C API. Programs include <prof/prof.h>. */
#ifndef PROF_TYPES_H
#define PROF_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* What a span stands for. The numbers are stored in traces. */
typedef enum prof_kind {
  PROF_KIND_SCOPE = 0,
  PROF_KIND_STEP = 1,
  PROF_KIND_OPERATOR = 2,
  PROF_KIND_OPERATOR_PHASE = 3,
  PROF_KIND_DATA_LOAD = 4,
  PROF_KIND_FORWARD = 5,
  PROF_KIND_BACKWARD = 6,
  PROF_KIND_OPTIMIZE = 7,
  PROF_KIND_COMMUNICATION = 8,
  PROF_KIND_PYTHON = 9,
  PROF_KIND_PYTHON_SCOPE = 10,
  PROF_KIND_EAGER_LAUNCH = 11,
  PROF_KIND_PLANNED_LAUNCH = 12,
  PROF_KIND_RUNTIME = 13,
  PROF_KIND_KERNEL = 14,
  PROF_KIND_MEMCPY = 15,
  PROF_KIND_MEMSET = 16,
  PROF_KIND_OVERHEAD = 17,
  /* These three come from imported traces. */
  PROF_KIND_DEVICE_SCOPE = 18, /* a scope as a device ran it */
  PROF_KIND_DEVICE_WAIT = 19,
  PROF_KIND_SUMMARY = 20, /* it stands for a total, or for the whole recording */
  /* What an executor does. With PROF_KIND_OPERATOR, these share out the time of a step. */
  PROF_KIND_EXECUTOR = 21, /* a whole run of a graph */
  PROF_KIND_COMPUTE = 22,  /* the part of an operator that runs or launches its kernels */
  PROF_KIND_SHAPE_INFERENCE = 23,
  PROF_KIND_DATA_TRANSFORM = 24, /* of an input's layout, type or place */
  PROF_KIND_GARBAGE_COLLECTION = 25,
  PROF_KIND_SCHEDULING = 26,
  PROF_KIND_DEVICE_ALLOCATE = 27,
  PROF_KIND_DEVICE_FREE = 28,
  PROF_KIND_TASK_ENQUEUE = 29,
  PROF_KIND_JOB = 30 /* of a pipeline schedule */
} prof_kind;

/* A recording holds the spans of its own level and of the lower ones. */
typedef enum prof_level {
  PROF_LEVEL_DEFAULT = 0,
  PROF_LEVEL_OPERATOR = 1,
  PROF_LEVEL_ALL = 2
} prof_level;

/* Stands for an open scope or range. 0 means "not recorded", and every call accepts it. */
typedef uint64_t prof_token;

typedef enum prof_arg_type {
  PROF_ARG_INT = 0,
  PROF_ARG_UINT = 1,
  PROF_ARG_DOUBLE = 2,
  PROF_ARG_BOOL = 3,
  PROF_ARG_STRING = 4,
  PROF_ARG_INTS = 5,
  PROF_ARG_LABEL = 6 /* a string from a small set, which is then sent only once */
} prof_arg_type;

/* A key with its value. Nothing that it points to is used after the call that takes it. */
typedef struct prof_arg {
  const char* key;
  size_t key_size;
  prof_arg_type type;
  int append;       /* nonzero: add the value to a list under the key, instead of replacing it */
  uint64_t bits;    /* INT, UINT and BOOL: the value; DOUBLE: its bits */
  const void* data; /* STRING and LABEL: `size` bytes; INTS: `size` int64_t values */
  size_t size;
} prof_arg;

typedef void (*prof_text_visitor)(void* context, const char* text, size_t size);

/* Indexed by prof_kind; NULL past the last one. */
static inline const char* prof_kind_name(unsigned kind) {
  static const char* const names[] = {"scope",
                                      "step",
                                      "operator",
                                      "operator_phase",
                                      "data_load",
                                      "forward",
                                      "backward",
                                      "optimize",
                                      "communication",
                                      "python",
                                      "python_scope",
                                      "eager_launch",
                                      "planned_launch",
                                      "runtime",
                                      "kernel",
                                      "memcpy",
                                      "memset",
                                      "overhead",
                                      "device_scope",
                                      "device_wait",
                                      "summary",
                                      "executor",
                                      "compute",
                                      "shape_inference",
                                      "data_transform",
                                      "garbage_collection",
                                      "scheduling",
                                      "device_allocate",
                                      "device_free",
                                      "task_enqueue",
                                      "job"};
  return kind < sizeof names / sizeof names[0] ? names[kind] : NULL;
}

#endif
