/* Devices, their properties and stream timers, through the plug-ins. Link prof::devices.
 * <prof/devices.hpp> is the same in C++.
 *
 * None of it needs a recording, and any thread may call. A stream is the vendor's own handle, such
 * as a cudaStream_t or a cl_command_queue, and NULL is the device's default one. */
#ifndef PROF_DEVICES_H
#define PROF_DEVICES_H

#include <prof/plugin.h>

typedef enum prof_device_status {
  PROF_DEVICE_OK = 0,
  PROF_DEVICE_MALFORMED_NAME = 1,
  PROF_DEVICE_UNKNOWN_NAME = 2,
  PROF_DEVICE_AMBIGUOUS_NAME = 3,
  PROF_DEVICE_UNSUPPORTED = 4, /* the plug-in has no entry for it */
  PROF_DEVICE_FAILED = 5,
  PROF_DEVICE_MISUSE = 6 /* such as stopping a timer that was not started */
} prof_device_status;

typedef struct prof_device_error {
  prof_device_status status;
  prof_status plugin_status; /* of PROF_DEVICE_FAILED */
  char text[504];
} prof_device_error;

typedef struct prof_device {
  char type[32];
  uint32_t ordinal;
} prof_device;

typedef struct prof_timer prof_timer;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

const char* prof_device_status_text(prof_device_status status);
/* The calling thread's last failure in these functions. Taking it also clears it. */
prof_device_error prof_peek_device_error(void);
prof_device_error prof_take_device_error(void);

/* Adds to the built-in ones, for these functions and for Profilers. */
prof_device_status prof_load_plugin(const char* path);
/* The types whose devices can be traced here. It starts their runtimes, as the next three do.
 * `count` gets how many there are, which may be more than `room`. Only `type` is filled in. */
prof_device_status prof_list_tracers(prof_device* types, size_t room, size_t* count);
prof_device_status prof_list_devices(prof_device* devices, size_t room, size_t* count);
/* "cuda:1"; "cuda" for the calling thread's; "gpu:0" where only one type has GPUs. */
prof_device_status prof_find_device(const char* name, prof_device* device);
/* The calling thread's, of the first type that has any: CUDA, OpenCL, and then the loaded ones. */
prof_device_status prof_current_device(prof_device* device);
prof_device_status prof_set_current_device(const prof_device* device);

/* From here on, each leaves the calling thread's device as it was. */
prof_device_status prof_describe_device(const prof_device* device, prof_device_info* info);
prof_device_status prof_measure_device(const prof_device* device, prof_device_usage* usage);
prof_device_status prof_wait_for_device(const prof_device* device);
prof_device_status prof_wait_for_stream(const prof_device* device, void* stream);
prof_device_status prof_stream_is_idle(const prof_device* device, void* stream, int* is_idle);
/* Into a graph. Never, on a device that has none. */
prof_device_status prof_stream_is_capturing(const prof_device* device, void* stream,
                                            int* is_capturing);

/* Tell the vendor's profilers, if it has such calls, and do prof_resume() or prof_pause(). */
prof_device_status prof_start_vendor_profiler(const prof_device* device);
prof_device_status prof_stop_vendor_profiler(const prof_device* device);

/* Times pairs of a start and a stop as the device ran them. It belongs to one thread at a time. */
prof_device_status prof_timer_create(const prof_device* device, prof_timer** timer);
void prof_timer_destroy(prof_timer* timer);
/* Neither waits for the device. The stop goes on the stream of the start. */
prof_device_status prof_timer_start(prof_timer* timer, void* stream);
prof_device_status prof_timer_stop(prof_timer* timer);
/* Waits for the pairs. `each_ns` is NULL, or has room for prof_timer_size() values. */
prof_device_status prof_timer_read(prof_timer* timer, int64_t* total_ns, int64_t* each_ns);
/* Forgets the pairs, and keeps their events for the next. */
void prof_timer_reset(prof_timer* timer);
/* Makes the events of this many pairs now, or destroys those that are not in use. */
prof_device_status prof_timer_reserve(prof_timer* timer, size_t pairs);
void prof_timer_shrink(prof_timer* timer);
size_t prof_timer_size(const prof_timer* timer);
size_t prof_timer_capacity(const prof_timer* timer);

/* For whichever tool NVTX has, such as Nsight Systems. A colour is 0xAARRGGBB, or 0 for none. All
 * three are unsupported in a build without NVTX's headers. */
prof_device_status prof_nvtx_push(const char* name, uint32_t color);
prof_device_status prof_nvtx_pop(void);
/* Pushes and pops the scopes up to `level`, recorded or not. Where prof is itself that tool, it has
 * them already, and nothing is pushed. */
prof_device_status prof_mirror_to_nvtx(int on, prof_level level);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
