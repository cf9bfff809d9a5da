"""What the tests of stacks, of the heap and of CPU samples share."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import BIN, TRACE, prof, query, run

NATIVE = BIN / "native"
WITHOUT_PERF = BIN / "without-perf"


def deny_perf():
    if subprocess.run([WITHOUT_PERF, "true"], check=False).returncode != 0:
        pytest.skip("there is no seccomp to deny perf_event with")
    return [WITHOUT_PERF]


def record_heap(*command, flags=("--heap",), **options):
    return prof("run", "-q", "-f", "--sample", 0, *flags, "-o", TRACE, "--", *command, **options)


def mem(command, *arguments, trace=TRACE, allocator="heap"):
    return json.loads(
        prof("mem", command, trace, "--allocator", allocator, *arguments, "--json").stdout
    )


def stacks(trace=TRACE):
    """The functions of each stack, innermost first, by its id."""
    found = {None: []}
    for frame, parent, function in query("select id, parent, function from frame", trace):
        found[frame] = [function, *found[parent]]
    return found


def leaked_stacks(least_bytes):
    """By the size of the block."""
    names = stacks()
    sql = f"select bytes, stack from allocation where free_ns is null and bytes >= {least_bytes}"
    return {size: names[stack] for size, stack in query(sql)}


def short(function):
    return function.removeprefix("(anonymous namespace)::").split("(")[0]


def compile_c(name, source, *flags):
    Path(f"{name}.c").write_text(source)
    run("cc", "-O1", "-fno-builtin", "-fno-optimize-sibling-calls", f"{name}.c", "-o", name, *flags)
    return Path(name).resolve()
