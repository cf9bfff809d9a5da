/* Stands in for the shim that is compiled against PyTorch. The test's own "torch" calls it. */
#include <stdlib.h>
#include <string.h>

#include "tracer/torch/shim/operators_host.h"

static const prof_torch_operators_host* observer;

void prof_torch_observe(const prof_torch_operators_host* host) { observer = host; }

static prof_torch_inputs describe(const void* members) {
  const prof_torch_inputs inputs = {members, strlen(members)};
  return inputs;
}

static uint64_t thread_number(void) { return 1; }

prof_torch_span* stand_in_begin(const char* name, int role, int is_async, int sequence,
                                const char* members) {
  prof_torch_call call = {
      name, (prof_torch_role)role, is_async, sequence, thread_number(), 0, members, describe};
  for (const char* letter = members; *letter; ++letter)
    call.inputs_hash = call.inputs_hash * 257 + (unsigned char)*letter;
  prof_torch_span* span = observer ? calloc(1, sizeof *span) : NULL;
  if (span) observer->begin(&call, span);
  return span;
}

void stand_in_end(prof_torch_span* span, int next_sequence) {
  if (span && observer) observer->end(span, next_sequence, thread_number);
  free(span);
}
