/* What the shim for PyTorch's CUDA caching allocator tells prof. It is plain C, since the shim is
 * compiled against the installed torch, whose C++ ABI may not be prof's. */
#ifndef PROF_TORCH_CUDA_HOST_H
#define PROF_TORCH_CUDA_HOST_H

#include <stddef.h>
#include <stdint.h>

typedef enum prof_torch_cuda_action {
  PROF_TORCH_ALLOC,
  PROF_TORCH_FREE_REQUESTED,
  PROF_TORCH_FREE_COMPLETED,
  PROF_TORCH_SEGMENT_ALLOC,
  PROF_TORCH_SEGMENT_FREE,
  PROF_TORCH_SEGMENT_MAP,
  PROF_TORCH_SEGMENT_UNMAP,
  PROF_TORCH_OOM
} prof_torch_cuda_action;

typedef struct prof_torch_cuda_entry {
  prof_torch_cuda_action action;
  int32_t device;
  uint64_t address; /* of PROF_TORCH_OOM, the bytes that the device had free */
  uint64_t bytes;   /* of a block, as they were requested */
  uint64_t stream;
  uint64_t private_pool[2]; /* zero for none, and where PyTorch does not say */
} prof_torch_cuda_entry;

/* A block in use. */
typedef struct prof_torch_cuda_block {
  uint64_t address;
  uint64_t bytes;
  uint64_t requested_bytes;
  int awaits_free;
} prof_torch_cuda_block;

typedef struct prof_torch_cuda_segment {
  int32_t device;
  uint64_t address;
  uint64_t bytes;
  uint64_t stream;
  uint64_t private_pool[2];
  int is_small;
  int is_expandable;
  const prof_torch_cuda_block* blocks;
  size_t block_count;
} prof_torch_cuda_segment;

/* The allocator at one moment. A size of 0 among the settings is PyTorch's default. */
typedef struct prof_torch_cuda_listing {
  int has_expandable_segments;
  uint64_t max_split_bytes;
  uint64_t max_non_split_rounding_bytes;
  uint64_t large_segment_bytes;
  uint64_t roundup_power2_divisions[16];
  const prof_torch_cuda_segment* segments;
  size_t segment_count;
} prof_torch_cuda_listing;

/* Neither function throws. */
typedef struct prof_torch_cuda_host {
  /* Under the lock of the entry's device. Entries count once a listing has been accepted. */
  void (*trace)(const prof_torch_cuda_entry* entry);
  /* Returns 0 if an entry has come since the last call, so that the listing may be out of date:
   * take another. With `insists` it is accepted all the same. */
  int (*list)(const prof_torch_cuda_listing* listing, int insists);
} prof_torch_cuda_host;

#ifdef __cplusplus
extern "C" {
#endif

/* The shim's entry point. Call it once, after CUDA is initialised. Returns null, or the reason that
 * it could not attach, which stays valid. */
__attribute__((visibility("default"))) const char* prof_torch_attach_cuda(
    const prof_torch_cuda_host* host);

#ifdef __cplusplus
}
#endif

#endif
