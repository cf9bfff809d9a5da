import os
import platform
import re
import shutil
from pathlib import Path

import pytest
from harness import SOURCE, TRACE, prof, query, record, report, run, unsanitized
from native import NATIVE, compile_c, leaked_stacks, mem, record_heap, short

pytestmark = unsanitized

LEAK = """#include <stdlib.h>
void* volatile block;
static inline __attribute__((always_inline)) void inner(void) {
  block = malloc(100001);
}
static __attribute__((noinline)) void outer(void) {
  inner();
}
int main(void) {
  outer();
  return 0;
}
"""
LINES = [("inner", "leak.c", 4), ("outer", "leak.c", 7), ("main", "leak.c", 10)]


def leak_site():
    return next(site for site in mem("leaks")["sites"] if site["bytes"] == 100001)


def lines_of(site):
    return [(one["function"], Path(one["file"]).name, one["line"]) for one in site["stack"][:3]]


def test_random_stacks_are_those_that_the_program_knows():
    printed = record_heap(NATIVE, "random_stacks", 5000).stdout.splitlines()
    expected = {int(size): rest for size, *rest in map(str.split, printed)}
    found = leaked_stacks(100_001)
    assert len(expected) >= 5000
    assert {
        size: [name for name in map(short, reversed(stack)) if name.startswith("via_")]
        for size, stack in found.items()
    } == expected
    assert {(short(stack[0]), stack[-1]) for stack in found.values()} == {("walk", "_start")}


@pytest.mark.parametrize("flags", [["-g"], ["-gdwarf-4", "-no-pie"], ["-g", "-gz"]])
def test_inlined_frames_have_files_and_lines(flags):
    record_heap(compile_c("leak", LEAK, *flags))
    site = leak_site()
    assert lines_of(site) == LINES
    assert [one.get("inlined", False) for one in site["stack"][:3]] == [True, False, False]
    assert Path(site["stack"][0]["file"]) == Path("leak.c").resolve()
    assert re.search(r"leak\.c:4 \(inner\) +outer < main", prof("mem", "leaks", TRACE).stdout)


@pytest.mark.parametrize("found_by", ["build id", "link"])
def test_a_separate_debug_file_is_found(found_by):
    program = compile_c("leak", LEAK, "-g", "-Wl,--build-id=0xabcdef01")
    debug = Path("debug/.build-id/ab/cdef01.debug" if found_by == "build id" else "leak.debug")
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    link = [f"--add-gnu-debuglink={debug}"] if found_by == "link" else []
    run("objcopy", "--strip-all", *link, program)
    record_heap(program, env={**os.environ, "PROF_DEBUG_PATH": "debug"})
    assert lines_of(leak_site()) == LINES


def test_a_stripped_program_gives_its_module_and_offsets():
    program = compile_c("leak", LEAK, "-g")
    shutil.copy(program, "with-symbols")
    run("strip", program)
    record_heap(program)
    frame = leak_site()["stack"][0]
    symbols = run("nm", "with-symbols").stdout
    start = int(re.search(r"(\w+) t outer", symbols)[1], 16)
    assert (frame["function"], frame["module"]) == (f"leak+{start:#x}", str(program))
    assert "leak.c:4" in run("addr2line", "-e", "with-symbols", hex(frame["offset"])).stdout


def test_rows_of_one_stripped_function_are_told_apart():
    source = "#include <stdlib.h>\nint main(void) { return !malloc(2048) || !malloc(2048); }"
    record_heap(compile_c("twice", source, "-s"))
    rows = [line for line in prof("mem", "leaks", TRACE).stdout.splitlines() if "twice+" in line]
    offsets = {hex(site["stack"][0]["offset"]) for site in mem("leaks")["sites"]}
    assert {row.split()[-1] for row in rows} == offsets
    assert len(offsets) == 2


def test_a_program_that_was_replaced_lends_no_names():
    compile_c("other", LEAK.replace("outer", "wrong"), "-g")
    replace_self = 'int rename(const char*, const char*); rename("other", "leak"); outer();'
    result = record_heap(compile_c("leak", LEAK.replace("  outer();", replace_self), "-g"))
    assert "wrong" not in str(leak_site()["stack"])
    assert "was removed, replaced or unreadable" in result.stderr


@pytest.mark.parametrize("flags", [["--heap"], ["--heap-sample", "64KiB"]])
def test_libraries_that_take_each_others_place(flags):
    source = """#include <stdlib.h>
    static __attribute__((noinline)) void* in_NAME(void) { return malloc(SIZE); }
    void* volatile block;
    void enter(void) { block = in_NAME(); }"""
    for name, size in [("first", "100001"), ("other", "100002")]:
        text = source.replace("NAME", name).replace("SIZE", size)
        compile_c(f"lib{name}.so", text, "-shared", "-fPIC")
    record_heap(NATIVE, "libraries", 1200, flags=flags)
    assert query(
        """select bytes, function, count(*) from allocation join frame on id = stack
           where bytes in (100001, 100002) group by 1, 2"""
    ) == [(100001, "in_first", 600), (100002, "in_other", 600)]


def test_a_library_keeps_its_names_when_the_program_changes_folder():
    compile_c("libleak.so", LEAK.replace("main", "enter"), "-g", "-shared", "-fPIC")
    host = """#include <dlfcn.h>
    #include <unistd.h>
    int main(void) {
      int (*enter)(void) = dlsym(dlopen("./libleak.so", RTLD_NOW), "enter");
      return chdir("/") || enter();
    }"""
    assert record_heap(compile_c("host", host)).stderr == ""
    assert leaked_stacks(100_001)[100_001][:3] == ["inner", "outer", "enter"]


@pytest.mark.parametrize(("depth", "outermost"), [(900, "_start"), (3000, "[cut]")])
def test_a_stack_that_is_too_deep_is_marked(depth, outermost):
    record_heap(NATIVE, "deep", depth)
    [stack] = leaked_stacks(100_001).values()
    assert stack[-1] == outermost
    assert [short(name) for name in stack].count("descend") == min(depth + 1, 1024)


def test_a_fiber_has_its_own_stack():
    record_heap(NATIVE, "fiber")
    found = leaked_stacks(100_001)
    assert short(found[100_001][0]) == "in_fiber"
    assert "main" not in found[100_001]
    assert "main" in found[100_002]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the function is in x86-64 assembly")
def test_a_wrong_table_cuts_the_stack_and_harms_nothing():
    record_heap(NATIVE, "wrong_table")
    [stack] = leaked_stacks(100_001).values()
    assert list(map(short, stack)) == ["in_fiber", "with_wrong_table", "[cut]"]


def test_hooks_can_ask_for_stacks():
    record(NATIVE, "hooks_with_stacks")
    assert mem("leaks", allocator="plain")["sites"][0]["stack"] == []
    [site] = mem("leaks", allocator="pool")["sites"]
    assert (site["scope"], short(site["stack"][0]["function"])) == ("fill", "take_from")
    source = (SOURCE / "tests/end_to_end/programs/stacks.cpp").read_text().splitlines()
    assert "pool.allocated(address" in source[site["stack"][0]["line"] - 1]
    assert report("info")["dropped_events"] == 0
