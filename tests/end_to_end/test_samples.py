import json
import os
from collections import Counter
from pathlib import Path

import pytest
from harness import PROF, TRACE, calls, prof, query, report, run, unsanitized
from native import NATIVE, compile_c, deny_perf, mem, short, stacks

pytestmark = unsanitized

SPIN = """#include <time.h>
__attribute__((noinline)) void spin(void) {
  while (clock() < 100000) for (volatile int turn = 0; turn < 200000;) ++turn;
}
int main(void) { spin(); return 0; }
"""


def skip_if_denied():
    prof("run", "-q", "-o", "probe.profdb", "--", "true")
    if problem := report("summary", "--view", "samples", trace="probe.profdb")["problem"]:
        pytest.skip(problem)


def sample(*command, before=(), flags=(), **options):
    words = [PROF, "run", "-q", "--sample", 1000, *flags, "-o", TRACE, "--", *command]
    return run(*before, *words, **options)


def rows(*arguments, trace=TRACE):
    view = report("summary", "--view", "samples", *arguments, trace=trace)
    return {short(row["name"]): row for row in view["rows"]}


@pytest.fixture(params=["perf_event", "timer"])
def sampler(request):
    """What to put before prof."""
    return deny_perf() if request.param == "timer" else skip_if_denied() or []


def test_samples_find_functions_scopes_threads_and_children(sampler):
    assert sample(NATIVE, "spin", 100, before=sampler).stdout == "1\n"
    info = report("info")
    assert info["properties"]["sampler"] == ("timer" if sampler else "perf_event")
    assert (info["dropped_events"], info["warnings"]) == (0, [])
    functions = rows()
    assert next(iter(functions)) == "spin_long"
    assert functions["spin"]["inlined"]
    assert functions["spin"]["total_samples"] > 0.8 * info["samples"]
    every_row = report("summary", "--view", "samples")["rows"]
    assert sum(row["self_samples"] for row in every_row) == info["samples"]

    names = stacks()
    places = {}
    for stack, *place in query(
        """select stack, s.name, t.name, t.process from sample
           left join span s on s.id = span join track t on t.id = sample.track"""
    ):
        for name in map(short, names[stack]):
            if name.startswith("spin_"):
                places.setdefault(name, Counter())[tuple(place)] += 1
                assert names[stack][-1] != "[cut]"
    assert {name: list(found) for name, found in places.items()} == {
        "spin_short": [("outer", "native", 1)],
        "spin_long": [("inner", "native", 1)],
        "spin_on_thread": [(None, "spinner", 1)],
        "spin_in_child": [(None, "native", 2)],
    }
    # A virtual machine can stop a thread without its knowing, so this is loose.
    assert 150 < places["spin_long"].total() < 900


def test_runs_with_no_spans_are_compared_by_their_samples():
    skip_if_denied()
    for name in ("before", "after"):
        sample(compile_c("program", SPIN.replace("spin", name)))
        Path(TRACE).rename(f"{name}.profdb")
    changes = report("diff", "after.profdb", trace="before.profdb")
    assert "after" in [row["name"] for row in changes["regressions"]]
    assert "before" in [row["name"] for row in changes["improvements"]]


def test_samples_are_exported(sampler):
    sample(NATIVE, "spin", 20, before=sampler)
    for copy in ["copy.profdb", "copy.sqlite", "copy.folded"]:
        prof("export", TRACE, "-o", copy)
    assert rows(trace="copy.profdb") == rows(trace="copy.sqlite") == rows()
    lines = [line.rsplit(" ", 1) for line in Path("copy.folded").read_text().splitlines()]
    assert sum(int(count) for _, count in lines) == report("info")["samples"]
    under_main = sum(int(count) for path, count in lines if ";main;" in path + ";")
    assert under_main == rows()["main"]["total_samples"]

    [(start, duration)] = query("select start_ns, duration_ns from span where name = 'inner'")
    window = rows("--range", f"{start}ns:{start + duration}ns")
    assert "spin_short" not in window
    assert window["spin_long"] == rows()["spin_long"]
    assert "self, total or name" in (
        prof("summary", TRACE, "--view", "samples", "--sort", "p99", status=2).stderr
    )


def test_chrome_json_has_the_samples(sampler):
    sample(NATIVE, "spin", 20, before=sampler)
    prof("export", TRACE, "-o", "copy.json")
    exported = json.loads(Path("copy.json").read_text())

    def stack_of(frame_id):
        frame = exported["stackFrames"][str(frame_id)]
        return [frame["name"], *(stack_of(frame["parent"]) if "parent" in frame else [])]

    names = stacks()
    stored = query("select time_ns, t.tid, stack from sample join track t on t.id = sample.track")
    assert len(stored) > 20
    assert sorted(
        (round(one["ts"] * 1000), one["tid"], stack_of(one["sf"])) for one in exported["samples"]
    ) == sorted((time, tid, names[stack]) for time, tid, stack in stored)


def test_sampling_loses_no_scope_or_block(sampler):
    sample(NATIVE, "busy_recording", 500_000, before=sampler, flags=["--heap"])
    assert calls() == {"work": 500_000}
    assert mem("sites")["sites"][0]["allocations"] == 500_000
    assert report("info")["dropped_events"] == 0
    functions = report("summary", "--view", "samples")["rows"]
    assert {row["name"] for row in functions if "libprof-" in row["module"]} == {"[prof]"}
    assert rows()["run_busy_recording"]["total_samples"] > 0


def test_it_is_on_by_default_and_sees_a_static_program():
    skip_if_denied()
    prof("run", "-o", TRACE, "--", compile_c("static", SPIN, "-static"))
    assert rows()["spin"]["total_samples"] == rows()["main"]["total_samples"] > 0
    prof("run", "-o", "off.profdb", "--sample", 0, "--", "./static")
    assert rows(trace="off.profdb") == {}


def test_where_perf_event_is_denied_one_line_says_so():
    result = run(*deny_perf(), PROF, "run", "-o", TRACE, "--", NATIVE, "spin", 5)
    [line] = [line for line in result.stderr.splitlines() if "perf_event" in line]
    assert "--sample HZ" in line
    assert (calls(), rows()) == ({"outer": 1, "inner": 1}, {})
    assert line in prof("summary", TRACE, "--view", "samples").stderr


PRELUDE = """#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
volatile int handled;
void handle(int number) { ++handled; }
void spin(void) { for (volatile int turn = 0; turn < 100000000;) ++turn; }
void* idle(void* unused) { return 0; }
void* spin_deep(void* unused) { volatile char used[8000]; used[0] = 0; spin(); return 0; }
void run_thread(void* (*work)(void*), pthread_attr_t* attributes) {
  pthread_t thread;
  if (pthread_create(&thread, attributes, work, 0) == 0) pthread_join(thread, 0);
}
stack_t guarded(size_t bytes) {
  char* memory = mmap(0, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory + 65536, bytes, PROT_READ | PROT_WRITE);
  return (stack_t){.ss_sp = memory + 65536, .ss_size = bytes};
}
"""

UNCHANGED = {
    "dlerror": 'dlopen("./absent.so", RTLD_NOW); run_thread(idle, 0); assert(dlerror());',
    "small_signal_stack": """
        stack_t own = guarded(4096), seen;
        assert(sigaltstack(0, &seen) == 0 && seen.ss_flags == SS_DISABLE);
        if (sigaltstack(&own, 0) == 0) {
          assert(sigaltstack(0, &seen) == 0 && seen.ss_sp == own.ss_sp && seen.ss_size == 4096);
        }""",
    "small_fiber": """
        ucontext_t fiber, back;
        getcontext(&fiber);
        fiber.uc_stack = guarded(1024);
        fiber.uc_link = &back;
        makecontext(&fiber, spin, 0);
        swapcontext(&back, &fiber);""",
    "small_thread": """
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 16384);
        run_thread(spin_deep, &small);""",
    "interrupted_read": """
        sigaction(SIGURG, &(struct sigaction){.sa_handler = handle}, 0);
        int ends[2];
        assert(pipe(ends) == 0);
        pid_t parent = getpid(), child = fork();
        while (child == 0) if (usleep(20000), kill(parent, SIGURG) != 0) _exit(0);
        assert(read(ends[0], ends, 1) == -1 && errno == EINTR);
        kill(child, SIGKILL);""",
    "iso_c_signal": """
        __sysv_signal(SIGURG, handle);
        spin();
        assert(handled == 0);
        raise(SIGURG);
        raise(SIGURG);
        assert(handled == 1);""",
    "ignored_across_exec": """
        if (count == 1) signal(SIGURG, SIG_IGN), execl(words[0], words[0], "again", NULL);
        assert(signal(SIGURG, SIG_DFL) == SIG_IGN);""",
    "wait_for_any": """
        sigset_t all, before;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, &before);
        spin();
        ualarm(10000, 0);
        assert(sigwait(&all, &count) == 0 && count == SIGALRM);
        sigprocmask(SIG_SETMASK, &before, 0);""",
}


@pytest.mark.parametrize("case", UNCHANGED)
def test_the_timer_leaves_the_program_as_it_is(case):
    main = f"int main(int count, char** words) {{ {UNCHANGED[case]} spin(); return 0; }}"
    program = compile_c("program", PRELUDE + main)
    run(program)
    sample("timeout", 20, program, before=deny_perf())
    assert rows()["spin"]["total_samples"] > 0


def test_a_thread_that_a_constructor_waits_for_can_start_another():
    nested = """void* start_another(void* unused) { run_thread(idle, 0); return 0; }
    __attribute__((constructor)) void load(void) { run_thread(start_another, 0); }"""
    compile_c("libnested.so", PRELUDE + nested, "-shared", "-fPIC")
    host = '#include <dlfcn.h>\nint main(void) { return !dlopen("./libnested.so", RTLD_NOW); }'
    sample("timeout", 20, compile_c("host", host), before=deny_perf())


BRIEF = """
static inline __attribute__((always_inline)) void spend(long ns) {
  for (struct timespec used = {0}; used.tv_sec * 1000000000 + used.tv_nsec < ns;) {
    for (volatile int turn = 0; turn < 20000;) ++turn;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  }
}
void* brief(void* unused) { spend(3000000); return 0; }
void* lasting(void* unused) { spend(600000000); return 0; }
int main(void) { for (int turn = 0; turn < 300; ++turn) START; run_thread(lasting, 0); return 0; }
"""


@pytest.mark.parametrize(
    "start", ["run_thread(brief, 0)", "fork() ? wait(0) : (brief(0), _exit(0))"]
)
def test_brief_threads_and_processes_get_their_share(start):
    skip_if_denied()
    program = compile_c("brief", PRELUDE + BRIEF, f"-DSTART={start}", "-fno-inline")
    prof("run", "-o", TRACE, "--", program)
    functions = rows()
    # A virtual machine can stop a thread without its knowing, so this is loose.
    assert functions["brief"]["total_samples"] == pytest.approx(90, rel=0.4)
    assert functions["lasting"]["total_samples"] == pytest.approx(60, rel=0.4)
    assert query("select distinct name from process") == [("brief",)]


@pytest.mark.parametrize("attempt", range(6))
def test_a_shell_that_does_little_but_fork_is_sampled(attempt):
    """It depends on which processor each child starts on."""
    skip_if_denied()
    prof("run", "-o", TRACE, "--", "sh", "-c", "for turn in $(seq 1000); do /bin/true; done")
    assert report("info")["samples"] > 3


def test_cpu_time_with_no_samples_is_a_caveat():
    skip_if_denied()
    source = "int main(void) { for (int n = 0; n < 30000; ++n) run_thread(idle, 0); return 0; }"
    result = prof("run", "-o", TRACE, "--", compile_c("briefest", PRELUDE + source))
    percent = int(report("info")["properties"]["unsampled_cpu_percent"])
    assert percent >= 10
    for text in [result.stderr, prof("summary", TRACE).stderr, prof("info", TRACE).stdout]:
        assert f"{percent}% of the run's CPU time has no samples" in text


def test_an_untouched_page_of_the_stack_cuts_only_the_first_samples():
    skip_if_denied()
    source = """void roomy(void) { volatile char unused[40000]; unused[0] = 0; spin(); }
    int main(void) { for (int turn = 0; turn < 10; ++turn) roomy(); return 0; }"""
    sample(compile_c("roomy", PRELUDE + source, "-fno-stack-clash-protection", "-fno-inline"))
    view = report("summary", "--view", "samples")
    assert view["cut_samples"] < view["samples"] / 2


def test_a_program_that_ignores_the_timers_signal_gets_one_line():
    source = "int main(void) { signal(SIGURG, SIG_IGN); signal(SIGURG, SIG_IGN); return 0; }"
    [line] = sample(compile_c("deaf", PRELUDE + source), before=deny_perf()).stderr.splitlines()
    assert "deaf ignores SIGURG" in line


def test_the_timer_cannot_reach_a_static_program():
    [line] = sample(compile_c("static", SPIN, "-static"), before=deny_perf()).stderr.splitlines()
    assert "linked statically, so its CPU samples" in line


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_a_setuid_program_gets_one_line():
    program = compile_c("setuid", "int main(void) { return 0; }")
    os.chown(program, 65534, -1)
    program.chmod(0o4755)
    [line] = sample(program, flags=["--heap"]).stderr.splitlines()
    assert "setuid" in line
    assert "heap" in line
