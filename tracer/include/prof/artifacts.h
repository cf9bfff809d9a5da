/* Lets a compiler attach what it made to its kernels: IR, source, PTX, a binary, or the reason why
 * it failed. Link prof::devices. <prof/artifacts.hpp> is the same in C++.
 *
 * They need no recording: the latest 64 MiB are kept, and go into each Profiler's trace. Any thread
 * may call. Everything is copied, and NULL is empty text. */
#ifndef PROF_ARTIFACTS_H
#define PROF_ARTIFACTS_H

#include <prof/types.h>

/* The numbers of these three are stored in traces. */
typedef enum prof_artifact_kind {
  PROF_ARTIFACT_IR = 0,
  PROF_ARTIFACT_SOURCE = 1,
  PROF_ARTIFACT_PTX = 2,
  PROF_ARTIFACT_BINARY = 3,
  PROF_ARTIFACT_INSTRUCTIONS = 4
} prof_artifact_kind;

typedef enum prof_artifact_form {
  PROF_FORM_TEXT = 0,
  PROF_FORM_SERIALIZED = 1,
  PROF_FORM_DOT = 2
} prof_artifact_form;

typedef enum prof_cache_result {
  PROF_CACHE_UNKNOWN = 0,
  PROF_CACHE_HIT = 1,
  PROF_CACHE_MISS = 2
} prof_cache_result;

/* Kernels that were compiled together. Its device and its name tell it from the others. */
typedef struct prof_kernel_group {
  const char* device; /* as in "cuda:0" or "host" */
  const char* name;
  const char* hash;
  const char* architecture;
  const char* const* kernels; /* a traced kernel leads to the groups that list its name */
  size_t kernel_count;
  prof_cache_result cache;
  int is_handwritten; /* its source took the place of what would have been generated */
  uint32_t program;   /* for plug-ins: it then has the kernels with this prof_work.program */
} prof_kernel_group;

/* A second one with the same kind, stage and form replaces the first. */
typedef struct prof_artifact {
  prof_artifact_kind kind;
  prof_artifact_form form; /* a binary is always serialised */
  const char* stage;       /* as in "input" or "optimized" */
  const void* data;        /* up to 64 MiB; of a failure, the log */
  size_t size;
  const char* failure; /* NULL, or why it could not be made */
  const char* command; /* that made it, or failed to */
} prof_artifact;

/* NULL past the last one. */
static inline const char* prof_artifact_kind_name(unsigned kind) {
  static const char* const names[] = {"ir", "source", "ptx", "binary", "instructions"};
  return kind < sizeof names / sizeof names[0] ? names[kind] : NULL;
}

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* In any order. A second description replaces the first. */
void prof_describe_kernel_group(const prof_kernel_group* group);
void prof_attach_artifact(const char* device, const char* group, const prof_artifact* artifact);

/* All kinds start on, unless PROF_ARTIFACTS lists some, as in "source,ptx" or "none". One that is
 * off is ignored, so ask before making what is costly. Failures are always kept. */
int prof_wants_artifacts(prof_artifact_kind kind);
void prof_switch_artifacts(prof_artifact_kind kind, int on);

/* From now on, each source is also added to this file; NULL ends that. If it cannot be written, a
 * warning goes to standard error and the program goes on. Returns 0 if it cannot be opened. */
int prof_log_sources_to(const char* path);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
