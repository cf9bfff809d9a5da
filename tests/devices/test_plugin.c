/* A plug-in that goes wrong in the way that TEST_PLUGIN names, or else reports made-up work. */
#include <prof/plugin.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const prof_host* host;

static int is(const char* way) {
  const char* chosen = getenv("TEST_PLUGIN");
  return chosen != NULL && strcmp(chosen, way) == 0;
}

static uint64_t now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* It runs a hundredth fast. */
static uint64_t device_ns(uint64_t ns) { return ns + ns / 100 + 12345; }

static prof_status count(uint32_t* number) { return *number = 2, is("cannot_count") ? 5 : 0; }
static prof_status list(uint32_t* devices, uint32_t room) {
  return devices[0] = 0, devices[room - 1] = 3, 0;
}
static prof_status get(uint32_t* device) { return *device = 3, 0; }
static prof_status set(uint32_t device) { return (prof_status)device; }
static prof_status create(void** event) { return *event = NULL, 0; }
static prof_status record(void* event, void* stream) { return event != stream; }
static prof_status use(void* event) { return event != NULL; }
static prof_status describe(uint32_t device, prof_device_info* info) {
  return info->is_gpu = device == 3, 0;
}
static prof_status initialize(const prof_host* given, void** state) {
  return host = given, *state = NULL, 0;
}

enum { kCalls = 700000, kIds = 10000 };
static uint64_t called_ns[kCalls];
static int is_stopped;

/* Far more calls than the collector keeps in memory, with ids that come again and again. */
static prof_status start(void* state) {
  if (state != NULL || is("cannot_start")) return 7;
  for (int call = 0; call < (is("late") ? kCalls : 0); ++call) {
    const prof_token token = host->call_begin("launch", 6);
    const prof_arg number = {"call", 4, PROF_ARG_INT, 0, (uint64_t)call, NULL, 0};
    host->call_arg(token, &number);
    host->correlate(host, (uint64_t)(call % kIds) + 1);
    called_ns[call] = now_ns();
    if (call == 0) host->sync_clock(host, 3, device_ns(called_ns[0]), called_ns[0]);
    host->call_end(token);
  }
  return 0;
}

static prof_status stop(void* state) { return is_stopped = 1, state != NULL; }

/* All of it at the very end, in a shuffled order. `bytes` says which call each belongs to. */
static prof_status collect(void* state, uint64_t start_ns) {
  if (state != NULL || start_ns > now_ns() || is("cannot_collect")) return 9;
  if (!is("late") || !is_stopped) return 0;
  const uint64_t end_ns = now_ns();
  host->sync_clock(host, 3, device_ns(end_ns), end_ns);
  for (uint64_t step = 0; step < kCalls; step += 70) {
    const uint64_t call = step * 7919 % kCalls;
    prof_activity copy = {.work = {.kind = PROF_WORK_COPY, .device = 3},
                          .correlation = call % kIds + 1,
                          .bytes = call + 1};
    copy.start_ns = device_ns(called_ns[call] + 50000);
    copy.end_ns = copy.start_ns + 10100;
    host->submit(host, &copy);
  }
  return 0;
}

const prof_plugin* prof_plugin_table(void) {
  static prof_plugin table = {.version = PROF_PLUGIN_VERSION,
                              .size = sizeof(prof_plugin),
                              .device_type = "test",
                              .count_devices = count,
                              .list_devices = list,
                              .get_device = get,
                              .set_device = set,
                              .create_event = create,
                              .record_event = record,
                              .wait_for_event = use,
                              .destroy_event = use,
                              .describe_device = describe,
                              .trace_initialize = initialize,
                              .trace_start = start,
                              .trace_collect = collect,
                              .trace_stop = stop};
  if (is("crashes")) abort();
  if (is("old")) table.version = 0;
  if (is("incomplete")) table.record_event = NULL;
  if (is("duplicate")) table.device_type = "opencl";
  if (is("short_table")) table.size = offsetof(prof_plugin, status_text);
  return &table;
}
