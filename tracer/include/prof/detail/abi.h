/* What the headers compile into a program: the enabled test, the thread's cursor, and the begin
 * and end records. This is the frozen ABI of libprof-tracer. Programs include <prof/prof.h>. */
#ifndef PROF_DETAIL_ABI_H
#define PROF_DETAIL_ABI_H

#include <prof/types.h>

#define PROF_DETAIL_API __attribute__((visibility("default"), nothrow))
#define PROF_DETAIL_INLINE static inline __attribute__((always_inline, unused))
#define PROF_DETAIL_LIKELY(condition) __builtin_expect(!!(condition), 1)

/* A record starts with one word: | ticks since the chunk began: 40 | payload: 22 | tag: 2 |. */
enum {
  PROF_DETAIL_TAG_BITS = 2,
  PROF_DETAIL_PAYLOAD_BITS = 22,
  PROF_DETAIL_TIME_SHIFT = 24,
  PROF_DETAIL_TIME_BITS = 40,
  PROF_DETAIL_TAG_BEGIN = 1, /* payload: the name */
  PROF_DETAIL_TAG_END = 2    /* payload: how many spans began after the one that ends */
};

/* What is being recorded. The lowest three bits are the levels. */
enum {
  PROF_DETAIL_STEPS = 8, /* and data loading; on in every recording that is not paused */
  PROF_DETAIL_DEVICES = 16,
  PROF_DETAIL_MEMORY = 32,
  PROF_DETAIL_DETAILS = 64,
  PROF_DETAIL_MIRROR = 128, /* scopes go to NVTX, recorded or not */
  PROF_DETAIL_STALE = 256   /* the others are out of date: prof_detail_refresh() has them */
};

typedef struct prof_detail_cursor {
  uint64_t* words; /* words[-1] tells the collector how many are complete */
  uint32_t used;
  uint32_t inline_capacity; /* 0 sends every record through the library */
  uint64_t base_ticks;
  prof_token last_token;
} prof_detail_cursor;

#ifdef __cplusplus
extern "C" {
#endif

/* Under `prof run` they are in shared memory, so that a paused program needs no thread to resume.
 */
extern __attribute__((visibility("default"))) const uint32_t* prof_detail_switches;
extern __attribute__((visibility("default"),
                      tls_model("initial-exec"))) __thread prof_detail_cursor prof_detail_thread;

PROF_DETAIL_API uint32_t prof_detail_refresh(void);

/* These two look at the switches themselves. `site` caches the number of `name`, and starts as 0.
 */
PROF_DETAIL_API prof_token prof_detail_begin_static(uint32_t* site, const char* name,
                                                    prof_kind kind, prof_level level);
PROF_DETAIL_API prof_token prof_detail_begin_named(const char* name, size_t size, prof_kind kind,
                                                   prof_level level);

/* The calls behind <prof/prof.h>, for bindings too. Text need not end in NUL. */
PROF_DETAIL_API prof_token prof_record_scope(const char* name, size_t size, prof_kind kind);
PROF_DETAIL_API prof_token prof_record_range(const char* name, size_t size, prof_kind kind);
PROF_DETAIL_API void prof_record_end(prof_token token);
PROF_DETAIL_API void prof_record_arg(prof_token token, const prof_arg* arg);
PROF_DETAIL_API void prof_record_instant(const char* name, size_t size, const prof_arg* args,
                                         size_t count);
PROF_DETAIL_API void prof_record_counter(const char* name, size_t size, double value);
PROF_DETAIL_API void prof_record_stack(prof_token token);
PROF_DETAIL_API void prof_record_step(void);
PROF_DETAIL_API void prof_record_trigger(const char* reason, size_t size);
PROF_DETAIL_API void prof_record_switch(int on);
/* `tid` is a thread id of the kernel, or 0 for the calling thread. */
PROF_DETAIL_API void prof_record_thread_name(uint32_t tid, const char* name, size_t size);
/* For bindings of push and pop APIs: counts a pop that had nothing to end. */
PROF_DETAIL_API void prof_record_unmatched_end(void);

#ifdef __cplusplus
}
#endif

PROF_DETAIL_INLINE uint64_t prof_detail_cycles(void) {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  uint64_t cycles;
  __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(cycles));
  return cycles;
#else
#error "prof supports x86-64 and AArch64. Define PROF_DISABLE to build for another processor."
#endif
}

/* Returns 0 if the record has to go through the library. */
PROF_DETAIL_INLINE int prof_detail_write(uint64_t payload_and_tag) {
  const uint32_t used = prof_detail_thread.used;
  if (PROF_DETAIL_LIKELY(used < prof_detail_thread.inline_capacity)) {
    uint64_t* const words = prof_detail_thread.words;
    const uint64_t ticks = prof_detail_cycles() - prof_detail_thread.base_ticks;
    if (PROF_DETAIL_LIKELY(ticks >> PROF_DETAIL_TIME_BITS == 0)) {
      words[used] = ticks << PROF_DETAIL_TIME_SHIFT | payload_and_tag;
      prof_detail_thread.used = used + 1;
      __atomic_store_n(words - 1, used + 1, __ATOMIC_RELEASE);
      return 1;
    }
  }
  return 0;
}

PROF_DETAIL_INLINE uint32_t prof_detail_read_switches(void) {
  return __atomic_load_n(__atomic_load_n(&prof_detail_switches, __ATOMIC_ACQUIRE),
                         __ATOMIC_RELAXED);
}

/* Whether any of `switches` is on. */
PROF_DETAIL_INLINE int prof_detail_is_on(uint32_t switches) {
  const uint32_t now = prof_detail_read_switches() & (switches | PROF_DETAIL_STALE);
  return now != 0 &&
         (PROF_DETAIL_LIKELY(now < PROF_DETAIL_STALE) || (prof_detail_refresh() & switches) != 0);
}

/* Any of them makes such a scope a matter for the recorder. */
PROF_DETAIL_INLINE uint32_t prof_detail_switches_for(prof_kind kind, prof_level level) {
  return 1U << level | (kind == PROF_KIND_DATA_LOAD ? PROF_DETAIL_STEPS : 0) | PROF_DETAIL_MIRROR |
         PROF_DETAIL_STALE;
}

PROF_DETAIL_INLINE prof_token prof_detail_begin(uint32_t* site, const char* name, prof_kind kind,
                                                prof_level level) {
  const uint32_t now = prof_detail_read_switches() & prof_detail_switches_for(kind, level);
  if (now == 0) return 0;
  const uint32_t record = __atomic_load_n(site, __ATOMIC_ACQUIRE);
  if (PROF_DETAIL_LIKELY(now < PROF_DETAIL_MIRROR && record != 0 && prof_detail_write(record))) {
    return ++prof_detail_thread.last_token;
  }
  return prof_detail_begin_static(site, name, kind, level);
}

PROF_DETAIL_INLINE void prof_detail_end(prof_token token) {
  const uint64_t later = prof_detail_thread.last_token - token;
  if (PROF_DETAIL_LIKELY(later >> PROF_DETAIL_PAYLOAD_BITS == 0 &&
                         prof_detail_write(later << PROF_DETAIL_TAG_BITS | PROF_DETAIL_TAG_END))) {
    return;
  }
  prof_record_end(token);
}

#endif
