/* Between prof and the code that is compiled against the installed PyTorch. Both sides come from
 * one installation, so it can change freely. */
#ifndef PROF_TORCH_OPERATORS_HOST_H
#define PROF_TORCH_OPERATORS_HOST_H

#include <stdint.h>

typedef enum prof_torch_role {
  PROF_TORCH_OPERATOR,
  PROF_TORCH_BACKWARD, /* a node of the autograd graph */
  PROF_TORCH_LABEL     /* from record_function */
} prof_torch_role;

typedef struct prof_torch_inputs {
  const char* members; /* "shapes" and "dtypes", as JSON, until begin() returns */
  uint64_t bytes;      /* of all the tensors */
} prof_torch_inputs;

/* Valid during begin(). */
typedef struct prof_torch_call {
  const char* name;
  prof_torch_role role;
  int is_async;     /* it may end on another thread */
  int64_t sequence; /* of the node that it is, or would make; below 0 for none */
  uint64_t forward_thread;
  uint64_t inputs_hash;
  const void* record;
  prof_torch_inputs (*describe)(const void* record);
} prof_torch_call;

/* The host's, from begin() to end(). It stays where it is. */
typedef struct prof_torch_span {
  uint64_t token;
  const void* thread;
  int64_t sequence;
  uint64_t forward_thread;
  int64_t first_node_before;
  uint32_t traits;
} prof_torch_span;

typedef struct prof_torch_operators_host {
  void (*begin)(const prof_torch_call* call, prof_torch_span* span);
  /* Both are of the calling thread, and are needed only where the span has a sequence. */
  void (*end)(prof_torch_span* span, int64_t next_sequence, uint64_t (*thread_number)(void));
} prof_torch_operators_host;

#ifdef __cplusplus
extern "C" {
#endif
/* NULL stops it. */
__attribute__((visibility("default"))) void prof_torch_observe(
    const prof_torch_operators_host* host);
#ifdef __cplusplus
}
#endif

#endif
