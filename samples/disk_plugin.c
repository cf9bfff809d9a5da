/* A device plug-in that shows pread64 and pwrite64 calls as transfers to the device disk:0.
 *
 *   prof run --plugin libprof-sample-disk.so -- sqlite3 new.db "create table t(x)"
 *
 * prof preloads a plug-in, so this one can stand in front of libc. A real one would do that to its
 * vendor's library, or register callbacks with it. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <errno.h>
#include <prof/plugin.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const prof_host* _Atomic host;
static _Atomic uint64_t calls;

/* With no sync_clock(), a device's clock is CLOCK_MONOTONIC. */
static uint64_t now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static ssize_t transfer(const char* name, prof_direction direction, int file, void* data,
                        size_t size, off64_t offset) {
  ssize_t (*real)(int, void*, size_t, off64_t) = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, name);
  const prof_host* prof = host;
  if (prof == NULL) return real(file, data, size, offset);

  prof_activity copy = {
      .work = {.kind = PROF_WORK_COPY, .stream = (uint32_t)file, .direction = direction}};
  copy.work.source = direction == PROF_HOST_TO_DEVICE ? PROF_MEMORY_PAGEABLE : PROF_MEMORY_DEVICE;
  copy.work.target = direction == PROF_HOST_TO_DEVICE ? PROF_MEMORY_DEVICE : PROF_MEMORY_PAGEABLE;
  const prof_token call = prof->call_begin(name, strlen(name));
  prof->correlate(prof, copy.correlation = ++calls);
  copy.start_ns = now_ns();
  const ssize_t result = real(file, data, size, offset);
  copy.end_ns = now_ns();
  prof->call_end(call);

  /* A device that finishes later would keep this, and submit it from trace_collect. */
  copy.bytes = (uint64_t)result;
  if (result > 0) prof->submit(prof, &copy);
  return result;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t pread64(int file, void* data, size_t size, off64_t offset) {
  return transfer("pread64", PROF_DEVICE_TO_HOST, file, data, size, offset);
}
ssize_t pwrite64(int file, const void* data, size_t size, off64_t offset) {
  return transfer("pwrite64", PROF_HOST_TO_DEVICE, file, (void*)data, size, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static prof_status count_devices(uint32_t* count) { return *count = 1, 0; }
static prof_status list_devices(uint32_t* devices, uint32_t count) {
  return count > 0 ? (devices[0] = 0, 0) : EINVAL;
}
static prof_status get_device(uint32_t* device) { return *device = 0, 0; }
static prof_status set_device(uint32_t device) { return device == 0 ? 0 : ENODEV; }
static const char* status_text(prof_status status) { return strerror(status); }

/* This device finishes its work within each call, so an event is just a time. */
static prof_status create_event(void** event) {
  return (*event = calloc(1, sizeof(uint64_t))) ? 0 : ENOMEM;
}
static prof_status record_event(void* event, void* stream) {
  return (void)stream, *(uint64_t*)event = now_ns(), 0;
}
static prof_status wait_for_event(void* event) { return event != NULL ? 0 : EINVAL; }
static prof_status destroy_event(void* event) { return free(event), 0; }

static prof_status trace_initialize(const prof_host* given, void** state) {
  *state = NULL;
  host = given;
  return 0;
}

const prof_plugin* prof_plugin_table(void) {
  static const prof_plugin table = {
      .version = PROF_PLUGIN_VERSION,
      .size = sizeof(prof_plugin),
      .device_type = "disk",
      .count_devices = count_devices,
      .list_devices = list_devices,
      .get_device = get_device,
      .set_device = set_device,
      .create_event = create_event,
      .record_event = record_event,
      .wait_for_event = wait_for_event,
      .destroy_event = destroy_event,
      .status_text = status_text,
      .trace_initialize = trace_initialize,
  };
  return &table;
}
