/* The device plug-in ABI. A plug-in is a shared library that defines prof_plugin_table(), and links
 * nothing of prof's. docs/plugins.md is the guide.
 *
 * Structs only ever grow at their ends. Zero one before filling it in: 0 and NULL mean "unknown"
 * or "absent" everywhere. */
#ifndef PROF_PLUGIN_H
#define PROF_PLUGIN_H

#include <prof/artifacts.h>
#include <prof/types.h>

#define PROF_PLUGIN_VERSION 1

/* 0 is success. Anything else is the plug-in's own code, which status_text explains. */
typedef int prof_status;

typedef enum prof_work_kind {
  PROF_WORK_KERNEL = 0,
  PROF_WORK_COPY = 1,
  PROF_WORK_FILL = 2,
  PROF_WORK_OVERHEAD = 3, /* time that tracing itself took */
  /* These three are moments: only their start counts. */
  PROF_WORK_WAIT = 4,
  PROF_WORK_ALLOCATE = 5,
  PROF_WORK_FREE = 6
} prof_work_kind;

typedef enum prof_memory_kind {
  PROF_MEMORY_UNKNOWN = 0,
  PROF_MEMORY_PAGEABLE = 1,
  PROF_MEMORY_PINNED = 2,
  PROF_MEMORY_DEVICE = 3,
  PROF_MEMORY_ARRAY = 4,
  PROF_MEMORY_MANAGED = 5,
  PROF_MEMORY_MAPPED = 6 /* the host's view of device memory, for which nothing may move */
} prof_memory_kind;

typedef enum prof_direction {
  PROF_DIRECTION_UNKNOWN = 0,
  PROF_HOST_TO_DEVICE = 1,
  PROF_DEVICE_TO_HOST = 2,
  PROF_DEVICE_TO_DEVICE = 3,
  PROF_HOST_TO_HOST = 4,
  PROF_PEER_TO_PEER = 5
} prof_direction;

/* The part of an activity that tends to repeat. It is sent once for all that share it. */
typedef struct prof_work {
  uint32_t kind; /* prof_work_kind */
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  uint32_t graph; /* that replayed it */
  /* Kernels. */
  uint32_t program;  /* that it was compiled in, as the call that made that names it */
  uint32_t grid[3];  /* in blocks, or in threads where the block size is unknown */
  uint32_t block[3]; /* in threads */
  uint32_t static_shared_bytes;
  uint32_t dynamic_shared_bytes;
  uint32_t registers_per_thread;
  uint32_t local_bytes_per_thread;
  float blocks_per_sm;
  float warps_per_sm;
  float occupancy;            /* theoretical, from 0 to 1 */
  float achievable_occupancy; /* the same, with no more warps than the grid has */
  uint32_t reserved;
  /* Copies; fills and allocations have only a target. */
  uint32_t direction; /* prof_direction */
  uint32_t source;    /* prof_memory_kind */
  uint32_t target;
  uint32_t fill_value;
  uint32_t
      on_host_clock; /* its times are those of CLOCK_MONOTONIC, whatever the device's clock is */
} prof_work;

/* Something that a device did. Times are nanoseconds on the clock of prof_host.sync_clock. */
typedef struct prof_activity {
  prof_work work;
  const char* name;     /* of a kernel (C++ names are demangled), an overhead or a wait */
  uint64_t correlation; /* as given to prof_host.correlate; 0 if it had no call */
  uint64_t start_ns;
  uint64_t end_ns;
  uint64_t queued_ns;
  uint64_t submitted_ns;
  uint64_t completed_ns; /* with its child kernels */
  uint64_t bytes;
  uint64_t handle;     /* the address of an allocation, or the event that a wait is for */
  uint64_t graph_node; /* as given to prof_host.node_captured or node_cloned */
} prof_activity;

typedef struct prof_device_info {
  char name[128];
  char driver_version[64];
  char runtime_version[64];
  char library_version[64]; /* of what does the tracing */
  int64_t is_gpu;
  int64_t compute_major;
  int64_t compute_minor;
  int64_t memory_bytes;
  int64_t sm_count;
  int64_t is_integrated;
  int64_t is_multi_gpu_board;
  int64_t warp_size;
  int64_t max_threads_per_block;
  int64_t max_threads_per_sm;
  int64_t max_blocks_per_sm;
  int64_t max_registers_per_block;
  int64_t max_registers_per_sm;
  int64_t max_shared_bytes_per_block;
  int64_t max_shared_bytes_per_block_opt_in;
  int64_t max_shared_bytes_per_sm;
  int64_t reserved_shared_bytes_per_block;
  int64_t max_grid[3];
  int64_t has_fp16;
  int64_t has_bf16;
  /* How an allocator should use the device. */
  int64_t min_chunk_bytes;
  int64_t max_chunk_bytes;
  int64_t padding_bytes;
  int64_t first_allocation_bytes;
  int64_t growth_allocation_bytes;
  int64_t max_allocation_bytes;
} prof_device_info;

/* Of the whole device, other processes included. Each field starts as -1, for "unknown". */
typedef struct prof_device_usage {
  int64_t used_bytes;
  int64_t free_bytes;
  int64_t busy_percent;
} prof_device_usage;

typedef enum prof_device_loss {
  PROF_LOSS_DROPPED = 0,   /* the vendor's buffers overflowed */
  PROF_LOSS_UNFINISHED = 1 /* it had not finished when tracing stopped, or it failed */
} prof_device_loss;

#define PROF_ALL_DEVICES UINT32_MAX

/* What prof offers a plug-in. It stays valid for ever, any thread may call, and text is copied. */
typedef struct prof_host prof_host;
struct prof_host {
  size_t size;

  /* A runtime call, on the calling thread, as it happens. The token is 0 while nothing records. */
  prof_token (*call_begin)(const char* name, size_t name_size);
  void (*call_arg)(prof_token call, const prof_arg* arg);
  void (*call_end)(prof_token call);
  /* Work with this id belongs to the call that is open on this thread. Say so before the work can
   * be submitted. Only the low 40 bits count, and an id that comes again means its latest call. */
  void (*correlate)(const prof_host* host, uint64_t correlation);

  /* In any order, however late. Work with an impossible time is counted as lost. */
  void (*submit)(const prof_host* host, const prof_activity* activity);
  /* The device's clock read `device_ns` when CLOCK_MONOTONIC read `monotonic_ns`. Repeat it to
   * follow drift: times between two readings are interpolated. Without it, a device's times are
   * those of CLOCK_MONOTONIC. */
  void (*sync_clock)(const prof_host* host, uint32_t device, uint64_t device_ns,
                     uint64_t monotonic_ns);

  /* The scope that is open on this thread is capturing a graph node; a node is a copy of another.
   */
  void (*node_captured)(const prof_host* host, uint64_t node);
  void (*node_cloned)(const prof_host* host, uint64_t node, uint64_t original);

  /* The program asked its vendor's profiler to start or stop. Only `prof run --paused` obeys. */
  void (*set_recording)(int on);
  void (*lose)(prof_device_loss cause, uint64_t count);
  void (*warn)(const prof_host* host, const char* text);
  /* 0 in a pause and between recordings, when work need not be traced. */
  int (*is_recording)(void);

  /* As in <prof/artifacts.h>, for the code that the vendor's runtime compiles or loads. */
  void (*describe_kernel_group)(const prof_kernel_group* group);
  void (*attach_artifact)(const char* device, const char* group, const prof_artifact* artifact);
  /* Whether one of this size would be kept. By default a plug-in's binaries and PTX are only while
   * they are small, since a framework loads hundreds of megabytes. */
  int (*wants_artifact)(prof_artifact_kind kind, size_t size);
};

typedef struct prof_plugin {
  uint32_t version; /* PROF_PLUGIN_VERSION */
  uint32_t size;    /* sizeof(prof_plugin) */
  const char*
      device_type; /* up to 31 of a-z, 0-9 and _. Its devices are TYPE:0, TYPE:1 and so on */

  /* Required. Streams and events are the vendor's own handles; a null stream is the default one. */
  prof_status (*count_devices)(uint32_t* count);
  prof_status (*list_devices)(uint32_t* devices, uint32_t count);
  prof_status (*get_device)(uint32_t* device); /* the calling thread's */
  prof_status (*set_device)(uint32_t device);
  prof_status (*create_event)(void** event);
  prof_status (*record_event)(void* event, void* stream);
  prof_status (*wait_for_event)(void* event);
  prof_status (*destroy_event)(void* event);

  /* Optional from here on. An absent step is skipped, and an absent question is unsupported. */
  const char* (*status_text)(prof_status status);
  /* Around any use of the device entries. Tracing may begin before setup. */
  prof_status (*setup)(void);
  void (*teardown)(void);
  prof_status (*elapsed_ns)(void* start_event, void* end_event, int64_t* ns);
  prof_status (*wait_for_stream)(void* stream);
  prof_status (*query_stream)(void* stream, int* is_idle);
  prof_status (*query_capture)(void* stream, int* is_capturing);
  prof_status (*wait_for_device)(uint32_t device);
  /* Neither changes the calling thread's device. */
  prof_status (*describe_device)(uint32_t device, prof_device_info* info);
  prof_status (*measure_device)(uint32_t device, prof_device_usage* usage);
  /* Fails, with the reason, if tracing could not work on this machine. */
  prof_status (*check_tracing)(void);

  /* Tracing, in this order. After a failure, only those that clean up are called. trace_collect
   * submits what is ready; a thread of prof's calls it about ten times a second, and it is called
   * once more after trace_stop. `start_ns` is when tracing started, on CLOCK_MONOTONIC. A Profiler
   * repeats the steps from trace_start to trace_stop for each of its recordings. */
  prof_status (*trace_initialize)(const prof_host* host, void** state);
  prof_status (*trace_prepare)(void* state);
  prof_status (*trace_start)(void* state);
  prof_status (*trace_collect)(void* state, uint64_t start_ns);
  prof_status (*trace_stop)(void* state);
  void (*trace_finalize)(void* state);
  /* A Profiler is stopping. Submits the work so far, waiting for it up to the timeout, and counts
   * what is still to come. Without it there is no wait. */
  prof_status (*trace_flush)(void* state, uint64_t timeout_ns, uint64_t* pending);
  /* For a plug-in that its vendor's runtime loads: a Profiler wants it, so see to it that
   * prof_plugin_start() is called, now or when that runtime starts. It is called before each
   * recording. With `is_early` the program is still being loaded, and the runtime must not start.
   */
  prof_status (*trace_attach)(int is_early);

  /* The vendor's own switches for its profilers, such as cuProfilerStart(). */
  prof_status (*start_vendor_profiler)(void);
  prof_status (*stop_vendor_profiler)(void);
} prof_plugin;

#ifdef __cplusplus
extern "C" {
#endif

/* The plug-in defines this. It must do nothing but return the table. */
__attribute__((visibility("default"))) const prof_plugin* prof_plugin_table(void);

/* In libprof-devices, for a plug-in that its vendor's runtime loads in place of `--plugin`: starts
 * tracing with it, if something records or a Profiler may. A failure becomes a warning in the
 * trace. Returns 1 if its hooks are wanted. */
__attribute__((visibility("default"))) int prof_plugin_start(const prof_plugin* plugin);
/* Ends that tracing now and not at exit, for a runtime that is about to be unloaded. */
__attribute__((visibility("default"))) void prof_plugin_stop(const prof_plugin* plugin);

#ifdef __cplusplus
}
#endif

#endif
