/* The vocabulary of allocator diagnostics. Programs include <prof/memory.h>. */
#ifndef PROF_MEMORY_TYPES_H
#define PROF_MEMORY_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* The names of allocators, places, pools and tags are cut to this, with their NUL. */
enum { PROF_LABEL_BYTES = 112 };

/* Whether offloading may take a block. An exempt block stays exempt. */
typedef enum prof_mobility { PROF_UNMARKED = 0, PROF_MOVABLE = 1, PROF_EXEMPT = 2 } prof_mobility;

/* What an owner can do to make room. The numbers are stored in traces. */
typedef enum prof_action {
  PROF_ACTION_RELEASE_CACHE = 0,  /* give back the segments that are wholly free */
  PROF_ACTION_COMPACT = 1,        /* join each pool's free blocks */
  PROF_ACTION_OFFLOAD = 2,        /* move the movable blocks elsewhere */
  PROF_ACTION_COLLECT_SHARED = 3, /* free what other processes have done with */
  PROF_ACTION_OOM_CALLBACK = 4
} prof_action;

/* NULL past the last one. */
static inline const char* prof_action_name(unsigned action) {
  static const char* const names[] = {"release_cache", "compact", "offload", "collect_shared",
                                      "oom_callback"};
  return action < sizeof names / sizeof names[0] ? names[action] : NULL;
}

/* Small and large go by the pools "small" and "large". In any other, large is above 1 MiB. */
typedef enum prof_block_filter {
  PROF_BLOCKS_ALL = 0,
  PROF_BLOCKS_USED = 1,
  PROF_BLOCKS_FREE = 2,
  PROF_BLOCKS_SMALL = 3,
  PROF_BLOCKS_LARGE = 4
} prof_block_filter;

/* Reserved bytes are those of the segments, and never less than the allocated ones. */
typedef struct prof_memory_stats {
  uint64_t allocated_bytes;
  uint64_t peak_allocated_bytes;
  uint64_t reserved_bytes;
  uint64_t peak_reserved_bytes;
  uint64_t allocations;
  uint64_t frees;
  uint64_t failures;
  uint64_t bad_calls; /* for an address that was not live, or was live already */
  uint64_t offloaded_bytes;
} prof_memory_stats;

/* A used block, or a run of free bytes in a segment. */
typedef struct prof_block {
  uint64_t address;
  uint64_t bytes;
  int is_free;
  const char* pool;
  uint64_t segment; /* the address of its segment */
  uint64_t requested_bytes;
  uint64_t stream;
  const char* tag;
  prof_mobility mobility;
} prof_block;

typedef struct prof_block_tally {
  uint64_t count;
  uint64_t bytes;
  uint64_t largest_bytes;
  uint64_t histogram[64]; /* [k] counts the blocks above 2^(k-1) bytes, up to 2^k */
} prof_block_tally;

typedef struct prof_pool_report {
  char pool[PROF_LABEL_BYTES];
  uint64_t segments;
  uint64_t blocks; /* used and free */
  uint64_t bytes;
  prof_block_tally used;
  prof_block_tally free;
  double fragmentation; /* 1 - largest free / total free; 0 with nothing free */
} prof_pool_report;

typedef struct prof_prediction {
  uint64_t gained_bytes;
  int fits;
} prof_prediction;

typedef struct prof_action_record {
  prof_action action;
  unsigned attempt;         /* of the callback for one request, from 1; else 0 */
  uint64_t requested_bytes; /* the request that triggered it, or 0 */
  uint64_t duration_ns;
  uint64_t gained_bytes;
  uint64_t blocks_before; /* used ones */
  uint64_t blocks_after;
  uint64_t reserved_bytes_before;
  uint64_t reserved_bytes_after;
  uint64_t allocations; /* the allocator's count when it ended */
} prof_action_record;

#endif
