/* Tells prof what an allocator does, in C. Link prof::memstats. <prof/memory.hpp> is the same in
 * C++, and says more about each call.
 *
 * Any thread may call; a signal handler may not. Every call accepts a null allocator. */
#ifndef PROF_MEMORY_H
#define PROF_MEMORY_H

#include <prof/memory_types.h>
#include <prof/types.h>

#define PROF_MEMORY_API __attribute__((visibility("default")))
/* The memory at an address is never touched, so it need not be initialised, or the host's. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__)
#define PROF_MEMORY_HOOK __attribute__((visibility("default"), nothrow, access(none, 2)))
#else
#define PROF_MEMORY_HOOK __attribute__((visibility("default"), nothrow))
#endif

typedef struct prof_allocator prof_allocator;

/* In these, 0 and NULL stand for "not given". */
typedef struct prof_allocator_options {
  const char* place;       /* such as "cuda:0"; the host by default */
  uint64_t capacity_bytes; /* the most that it may reserve */
  unsigned max_retries;    /* calls of the OOM callback for one request; 3 by default */
  int stacks;              /* whether a recording gets the call stack of each block */
} prof_allocator_options;

/* Which segments these are, or which of them a request may use. */
typedef struct prof_pool {
  const char* name;
  uint64_t stream;
} prof_pool;

typedef struct prof_block_details {
  uint64_t requested_bytes; /* before rounding */
  uint64_t stream;
  const char* tag;
  prof_mobility mobility;
} prof_block_details;

/* What they are given is valid only during the call. */
typedef void (*prof_block_visitor)(void* context, const prof_block* block);
typedef void (*prof_report_visitor)(void* context, const prof_pool_report* report);
typedef void (*prof_record_visitor)(void* context, const prof_action_record* record);

/* Calls add(list, &block) for each block, used or free, and returns 0 if that was all of them. */
typedef int (*prof_block_lister)(void* context, prof_block_visitor add, void* list);
/* Returns the bytes gained. `bytes` is the request that triggered it, or 0. */
typedef uint64_t (*prof_owner_hook)(void* context, const char* place, uint64_t bytes);

#ifdef __cplusplus
extern "C" {
#endif

/* NULL if there is no memory for it. `options` may be NULL. */
PROF_MEMORY_API prof_allocator* prof_allocator_create(const char* name,
                                                      const prof_allocator_options* options);
PROF_MEMORY_API void prof_allocator_destroy(prof_allocator* allocator);

/* The five hooks. Report memory after it is obtained, and before it is given up. */
PROF_MEMORY_HOOK void prof_allocator_reserved(prof_allocator* allocator, const void* base,
                                              uint64_t bytes);
PROF_MEMORY_HOOK void prof_allocator_released(prof_allocator* allocator, const void* base);
PROF_MEMORY_HOOK void prof_allocator_allocated(prof_allocator* allocator, const void* address,
                                               uint64_t bytes);
PROF_MEMORY_HOOK void prof_allocator_freed(prof_allocator* allocator, const void* address);
PROF_MEMORY_API void prof_allocator_out_of_memory(prof_allocator* allocator, uint64_t bytes);

/* The same with more to tell. */
PROF_MEMORY_HOOK void prof_allocator_reserved_in(prof_allocator* allocator, const void* base,
                                                 uint64_t bytes, const prof_pool* pool);
PROF_MEMORY_HOOK void prof_allocator_resized(prof_allocator* allocator, const void* base,
                                             uint64_t bytes);
PROF_MEMORY_HOOK void prof_allocator_allocated_with(prof_allocator* allocator, const void* address,
                                                    uint64_t bytes,
                                                    const prof_block_details* details);
PROF_MEMORY_API void prof_allocator_freed_all(prof_allocator* allocator);
PROF_MEMORY_API void prof_allocator_out_of_memory_in(prof_allocator* allocator, uint64_t bytes,
                                                     const prof_pool* pool);
PROF_MEMORY_HOOK void prof_allocator_tag(prof_allocator* allocator, const void* address,
                                         const char* tag);
PROF_MEMORY_HOOK void prof_allocator_mark(prof_allocator* allocator, const void* address,
                                          prof_mobility mobility);
PROF_MEMORY_API void prof_allocator_offloaded(prof_allocator* allocator, uint64_t bytes);
PROF_MEMORY_API void prof_allocator_warming_up(prof_allocator* allocator, int is_warming_up);

/* In place of the hooks. NULL clears it. */
PROF_MEMORY_API void prof_allocator_set_lister(prof_allocator* allocator, prof_block_lister lister,
                                               void* context);
PROF_MEMORY_API void prof_allocator_refresh(prof_allocator* allocator);

PROF_MEMORY_API prof_memory_stats prof_allocator_stats(prof_allocator* allocator);
PROF_MEMORY_API void prof_allocator_reset_peak(prof_allocator* allocator);
/* Both return 0, or ENOENT for a place that has never had an allocator. */
PROF_MEMORY_API int prof_place_stats(const char* place, prof_memory_stats* stats);
PROF_MEMORY_API int prof_place_reset_peak(const char* place);

/* Each query copies the blocks, and returns 0, or ENOMEM if it could not. A `pool` may be NULL. */
PROF_MEMORY_API int prof_allocator_blocks(prof_allocator* allocator, prof_block_filter filter,
                                          const prof_pool* pool, prof_block_visitor visit,
                                          void* context);
PROF_MEMORY_API int prof_allocator_report(prof_allocator* allocator, prof_report_visitor visit,
                                          void* context);
PROF_MEMORY_API int prof_allocator_dump(prof_allocator* allocator, prof_text_visitor visit,
                                        void* context);
/* The sum of the `count` largest free blocks. */
PROF_MEMORY_API int prof_allocator_largest_free(prof_allocator* allocator, size_t count,
                                                const prof_pool* pool, uint64_t* bytes);
PROF_MEMORY_API int prof_allocator_would_fit(prof_allocator* allocator, const uint64_t* requests,
                                             size_t count, const prof_pool* pool, int* fits);
/* EINVAL for an action that the blocks say nothing about. */
PROF_MEMORY_API int prof_allocator_predict(prof_allocator* allocator, prof_action action,
                                           uint64_t request, const prof_pool* pool,
                                           prof_prediction* prediction);

/* Sets the hook for an action, or the OOM callback. NULL clears it. */
PROF_MEMORY_API void prof_allocator_set_hook(prof_allocator* allocator, prof_action action,
                                             prof_owner_hook hook, void* context);
/* Calls the hook, records that, and returns the bytes gained: 0 if there is no hook. */
PROF_MEMORY_API uint64_t prof_allocator_act(prof_allocator* allocator, prof_action action,
                                            uint64_t request);
/* The same for the OOM callback, and 0 once `attempt`, which counts from 1, is past the limit. */
PROF_MEMORY_API uint64_t prof_allocator_make_room(prof_allocator* allocator, uint64_t request,
                                                  unsigned attempt);
/* The latest 256 actions, oldest first. */
PROF_MEMORY_API int prof_allocator_history(prof_allocator* allocator, prof_record_visitor visit,
                                           void* context);

#ifdef __cplusplus
}
#endif

#endif
