#include <prof/memory.h>
#include <stdlib.h>

static void add_bytes(void* sum, const prof_block* block) { *(uint64_t*)sum += block->bytes; }

/* Returns the free bytes that it is left with, and its statistics. */
uint64_t use_an_allocator_from_c(prof_memory_stats* stats) {
  const prof_allocator_options options = {.place = "test:9"};
  const prof_block_details details = {.requested_bytes = 90, .tag = "from C"};
  prof_allocator* pool = prof_allocator_create("c", &options);
  char* base = malloc(1000);
  uint64_t free_bytes = 0;
  prof_allocator_reserved(pool, base, 1000);
  prof_allocator_allocated(pool, base, 300);
  prof_allocator_allocated_with(pool, base + 300, 100, &details);
  prof_allocator_freed(pool, base);
  prof_allocator_blocks(pool, PROF_BLOCKS_FREE, NULL, add_bytes, &free_bytes);
  *stats = prof_allocator_stats(pool);
  prof_allocator_destroy(pool);
  prof_allocator_allocated(NULL, base, 1);
  free(base);
  return free_bytes;
}
