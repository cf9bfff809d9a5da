import ctypes.util
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import PROF, TRACE, prof, query, record, report, run, unsanitized
from native import NATIVE, compile_c, leaked_stacks, mem, record_heap, short, stacks

pytestmark = unsanitized

ONE_BYTE = ("--heap-sample", "1")  # It takes every block, by the way of sampling.


@pytest.fixture(params=["glibc", "jemalloc", "mimalloc"])
def allocator(request, monkeypatch):
    """Only the program gets it."""
    if request.param == "glibc":
        return []
    library = ctypes.util.find_library(request.param)
    if library is None:
        pytest.skip(f"lib{request.param} is not installed")
    return ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{library}" exec "$@"', "sh"]


def made_in(function):
    """The allocations of each process that the function made itself, as (bytes, is freed)."""
    names = stacks()
    found = {}
    sql = "select process, stack, bytes, free_ns is not null from allocation where allocator='heap'"
    for process, stack, *block in query(sql):
        if names[stack] and short(names[stack][0]) == function:
            found.setdefault(process, []).append(tuple(block))
    return [sorted(found[process]) for process in sorted(found)]


def site_in(function, sites):
    return next(one for one in sites if short(one["stack"][0]["function"]) == function)


@pytest.mark.parametrize("flags", [("--heap",), ONE_BYTE])
def test_every_function_is_recorded_once(allocator, flags):
    record_heap(*allocator, NATIVE, "every_function", flags=flags)
    sizes = [*range(1, 15), *range(24, 65, 8)]
    [blocks] = made_in("run_every_function")
    assert [block for block in blocks if block[0] >= 1000] == [
        *((1000 + size, 0) for size in sizes),
        *((2000 + size, 1) for size in sizes),
    ]


def test_failures_are_the_programs_own(allocator):
    # A mimalloc that was compiled as C cannot throw, and aborts.
    plain = subprocess.run([*allocator, NATIVE, "failures"], capture_output=True, check=False)
    status = 0 if plain.returncode == 0 else 128 + signal.SIGABRT
    said = record_heap(*allocator, NATIVE, "failures", status=status).stdout.split()
    assert said == (["handler", "caught"] if status == 0 else plain.stdout.decode().split())
    live = "select bytes from allocation where free_ns is null and bytes in (1001, 1002)"
    assert query(live) == [(1001,)]
    failure = mem("oom")["failures"][0]
    assert failure["requested_bytes"] == 1 << 60
    assert short(failure["stack"][0]["function"]) == "run_failures"


@pytest.mark.parametrize("flags", [("--heap",), ONE_BYTE])
def test_threads_trade_blocks_while_another_forks(allocator, flags):
    live = int(record_heap(*allocator, NATIVE, "trading", 20_000, flags=flags).stdout)
    parent, *children = made_in("trade")
    assert len(parent) == 80_000
    assert sum(not is_freed for _, is_freed in parent) == live
    assert [len(child) for child in children] == [100] * 10
    assert report("info")["dropped_events"] == 0


def test_a_free_at_the_very_end_of_a_thread_counts():
    record_heap(NATIVE, "late_free")
    assert query("select free_ns is not null from allocation where bytes = 1001") == [(1,)]


def test_every_allocation_outlives_sigkill():
    record_heap(NATIVE, "allocate_until_killed", 100_000, status=128 + signal.SIGKILL)
    assert site_in("run_allocate_until_killed", mem("leaks")["sites"])["count"] == 100_000


def test_a_child_has_its_own_heap_and_an_exec_frees_it():
    record_heap(NATIVE, "fork_and_exec")
    assert query(
        """select process, bytes, free_ns is not null from allocation
           where bytes in (1001, 1002, 100001) order by bytes"""
    ) == [(1, 1001, 0), (2, 1002, 1), (2, 100001, 0)]
    assert sorted(one["process"] for one in mem("stats")["allocators"]) == [1, 2]
    assert report("info")["warnings"] == []


def test_any_range_can_be_unmapped_or_moved():
    left = int(record_heap(NATIVE, "random_mappings", 2000).stdout)
    assert mem("stats", allocator="mmap")["allocators"][0]["allocated_bytes"] == left > 0


def test_sites_count_allocations_and_temporary_blocks():
    record_heap(NATIVE, "mixture", 1000)
    sites = mem("sites", "--sort", "temporary")["sites"]
    figures = [
        [site_in(name, sites)[key] for key in ("allocations", "bytes", "temporary")]
        for name in ("make_temporary", "make_small", "make_medium")
    ]
    assert figures == [[1000, 100_000, 1000], [1000, 40_000, 0], [10, 30_000, 0]]
    assert short(sites[0]["stack"][0]["function"]) == "make_temporary"
    for command in ["peak", "leaks"]:
        assert mem(command, "--top", 3)["sites"] == mem(command)["sites"][:3]
    for command in ["stats", "peak", "leaks", "sites", "blocks", "whatif"]:
        assert "heap" in prof("mem", command, TRACE).stdout


def test_a_sampled_heap_gives_estimates_and_says_so():
    result = record_heap(NATIVE, "mixture", 500_000, flags=("--heap-sample", "4KiB"))
    assert "estimates" in result.stderr
    assert report("info")["memory_events"] < 50_000
    for copy in ["copy.profdb", "copy.sqlite"]:
        prof("export", TRACE, "-o", copy)
    for trace in [TRACE, "copy.profdb", "copy.sqlite"]:
        sites = mem("leaks", trace=trace)["sites"]
        # Each has thousands of samples, so this is over six standard deviations.
        for name, count, size in [("make_small", 500_000, 40), ("make_medium", 5000, 3000)]:
            site = site_in(name, sites)
            assert site["count"] == pytest.approx(count, rel=0.1)
            assert (site["bytes"], site["estimated"]) == (site["count"] * size, True)
        assert site_in("run_mixture", sites)["bytes"] == 1_000_001
        assert not any(short(one["stack"][0]["function"]) == "make_temporary" for one in sites)


def test_a_sampled_peak_comes_with_its_error():
    record_heap(NATIVE, "mixture", 500_000, flags=("--heap-sample", "64KiB"))
    [peak] = mem("peak")["peaks"]
    assert abs(peak["allocated_bytes"] - 36_000_000) < 5 * peak["error_bytes"] < 9_000_000
    assert "highest of many estimates" in prof("mem", "peak", TRACE).stdout


def test_folded_stacks_add_up_to_the_reports():
    record_heap(NATIVE, "mixture", 1000)
    [stats] = mem("stats")["allocators"]
    for measure, total in [
        ("peak", stats["peak_allocated_bytes"]),
        ("leaked", stats["allocated_bytes"]),
        ("allocated", mem("sites")["allocators"][0]["bytes"]),
    ]:
        prof("export", TRACE, "-f", "-o", "m.folded", "--stacks", measure, "--allocator", "heap")
        lines = [line.rsplit(" ", 1) for line in Path("m.folded").read_text().splitlines()]
        assert sum(int(size) for _, size in lines) == total
    assert ["heap", "_start"] in [path.split(";")[:2] for path, _ in lines]
    refusal = prof("export", TRACE, "-o", "m.json", "--stacks", "peak", status=2).stderr
    assert ".folded" in refusal


def test_a_replaced_new_still_gets_every_form():
    Path("own.cpp").write_text("""
        #include <cstddef>
        extern "C" int puts(const char*);
        alignas(16) char arena[64];
        void* operator new(std::size_t) { puts("new"); return arena; }
        void operator delete(void*) noexcept { puts("delete"); }
        int main() { int* volatile block = new int[2]; delete[] block; }""")
    run("c++", "own.cpp", "-o", "own")
    assert record_heap("./own").stdout.split() == ["new", "delete"]


def test_a_c_program_can_load_cpp_locally():
    Path("local.cpp").write_text("""
        #include <new>
        extern "C" int enter() {
          char* volatile block = new char[100001];
          try { block = new char[1UL << 60]; } catch (const std::bad_alloc&) { return 0; }
          return 1;
        }""")
    run("c++", "-shared", "-fPIC", "local.cpp", "-o", "liblocal.so")
    host = """#include <dlfcn.h>
    int main(void) {
      if (dlerror()) return 2;
      return ((int (*)(void))dlsym(dlopen("./liblocal.so", RTLD_NOW), "enter"))();
    }"""
    record_heap(compile_c("host", host))
    assert leaked_stacks(100_001)[100_001][:2] == ["enter", "main"]


HOST = """#include <dlfcn.h>
int enter(void) { return ((int (*)(void))dlsym(dlopen("./liblocal.so", RTLD_NOW), "enter"))(); }
"""


@pytest.mark.parametrize("when", ["main", "constructor"])
def test_a_library_that_is_loaded_locally_keeps_its_own_new(when):
    Path("local.cpp").write_text("""
        #include <cstdlib>
        static int calls;
        void* operator new(std::size_t n) { ++calls; return (char*)std::malloc(n + 16) + 16; }
        void operator delete(void* p, std::size_t) noexcept { ++calls; std::free((char*)p - 16); }
        extern "C" int enter() { int* volatile block = new int; delete block; return calls; }""")
    run("c++", "-shared", "-fPIC", "local.cpp", "-o", "liblocal.so")
    if when == "main":
        host = compile_c("host", HOST + "int main(void) { return enter(); }")
    else:
        early = HOST + "int got; __attribute__((constructor)) void load(void) { got = enter(); }"
        library = compile_c("libearly.so", early, "-shared", "-fPIC")
        host = compile_c("host", "extern int got; int main(void) { return got; }", library)
    record_heap(host, status=2)


def test_the_first_new_can_come_from_a_thread_that_a_constructor_waits_for():
    Path("local.cpp").write_text("""
        #include <pthread.h>
        static void* block;
        static void* work(void*) { return new int; }
        __attribute__((constructor)) static void load() {
          pthread_t thread;
          pthread_create(&thread, nullptr, work, nullptr);
          pthread_join(thread, &block);
        }
        extern "C" int enter() { return block == nullptr; }""")
    run("c++", "-shared", "-fPIC", "local.cpp", "-o", "liblocal.so")
    record_heap("timeout", 20, compile_c("host", HOST + "int main(void) { return enter(); }"))


@pytest.mark.parametrize(("pause_us", "is_growth"), [(0, False), (4000, True)])
def test_a_brief_small_rise_is_no_growth(pause_us, is_growth):
    source = f"""#include <stdlib.h>
    #include <unistd.h>
    int main(void) {{
      for (int turn = 0; turn < 400; ++turn) {{
        free(malloc(10));
        if (!malloc(100) || ({pause_us} && usleep({pause_us}))) return 1;
      }}
      return 0;
    }}"""
    record_heap(compile_c("rise", source))
    assert ("a second" in prof("mem", "leaks", TRACE).stdout) == is_growth


def test_a_munmap_that_fails_frees_nothing():
    source = """#include <sys/mman.h>
    int main(void) {
      void* block = mmap(0, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      return munmap(block, 1UL << 60) != -1 || munmap(block, -1UL) != -1;
    }"""
    record_heap(compile_c("unmap", source))
    assert query("select bytes, free_ns from allocation") == [(1 << 20, None)]


@pytest.mark.parametrize("call", ["_Fork()", "syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)"])
def test_a_child_that_runs_no_fork_handlers_has_its_own_heap(call):
    source = """#define _GNU_SOURCE
    #include <stdlib.h>
    #include <sys/syscall.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(void) {
      int status = !malloc(1);
      if (FORK == 0) {
        for (int turn = 0; turn < 1000; ++turn) status |= !malloc(777);
        _exit(status);
      }
      wait(&status);
      for (int turn = 0; turn < 5000; ++turn) status |= !malloc(111);
      return status;
    }"""
    record_heap(compile_c("forks", source, f"-DFORK={call}"))
    assert made_in("main") == [[(1, 0)] + [(111, 0)] * 5000, [(777, 0)] * 1000]
    assert report("info")["warnings"] == []


def test_what_cannot_be_seen_gets_one_line():
    static = compile_c("static", "int main(void) { return 3; }", "-static")
    [line] = record_heap(static, status=3).stderr.splitlines()
    assert "linked statically" in line
    own = """#include <stddef.h>
    void* malloc(size_t n) { static _Alignas(16) char a[1 << 20]; static size_t at;
      return a + (at += (n + 15) / 16 * 16) - (n + 15) / 16 * 16; }
    void free(void* block) {}
    int main(void) { return 0; }"""
    [line] = record_heap(compile_c("own", own)).stderr.splitlines()
    assert "a malloc of its own" in line


def test_a_static_child_gets_one_line():
    source = "#include <unistd.h>\nint main(void) { return usleep(700000); }"
    compile_c("static", source, "-static")
    [line] = record_heap("sh", "-c", "./static; ./static; true").stderr.splitlines()
    assert "static is linked statically, so its heap" in line


def test_a_program_with_address_sanitizer_runs():
    source = "#include <stdlib.h>\nint main(void) { free(malloc(1001)); return 0; }"
    program = compile_c("checked", source, "-fsanitize=address")
    record_heap(program, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    assert made_in("main") == [[(1001, 1)]]


def test_prof_adds_no_block_of_its_own():
    program = "void* malloc(unsigned long); int main(void) { return !malloc(7); }"
    record_heap(compile_c("one", program))
    assert query("select allocator, bytes from allocation") == [("heap", 7)]


def test_only_heap_preloads():
    assert record("sh", "-c", 'printf %s "$LD_PRELOAD"').stdout == os.environ.get("LD_PRELOAD", "")


@pytest.mark.parametrize("flags", [["--heap-sample", "0"], ["--sample", "20000"]])
def test_a_bad_rate_is_refused(flags):
    assert flags[0] in run(PROF, "run", *flags, "--", "true", status=125).stderr
