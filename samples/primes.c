/* The C API: counts primes a segment at a time.   prof run -- prof-sample-primes */
#include <prof/prof.h>
#include <stdio.h>

enum { kSegment = 1 << 16, kSegments = 64 };

static int count_primes(int first) {
  PROF_SCOPE("sieve");
  char composite[kSegment] = {0};
  for (int factor = 2; factor * factor < first + kSegment; ++factor) {
    int multiple = (first + factor - 1) / factor * factor;
    if (multiple < factor * factor) multiple = factor * factor;
    for (; multiple < first + kSegment; multiple += factor) composite[multiple - first] = 1;
  }
  int primes = 0;
  for (int index = 0; index < kSegment; ++index) primes += first + index >= 2 && !composite[index];
  return primes;
}

int main(void) {
  prof_thread_name("sieve");
  int primes = 0;
  for (int segment = 0; segment < kSegments; ++segment) {
    const prof_token scope = prof_scope_begin("segment", PROF_KIND_SCOPE, PROF_LEVEL_DEFAULT);
    const int first = segment * kSegment;
    prof_set_arg(scope, prof_int("first", first));
    primes += count_primes(first);
    prof_end(scope);
    prof_counter("primes", primes);
    prof_step();
  }
  printf("%d primes below %d\n", primes, kSegment * kSegments);
  return 0;
}
