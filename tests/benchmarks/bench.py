"""Prints the tables of docs/performance.md. scripts/bench builds the programs and runs this."""

import argparse
import json
import os
import shutil
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import memory
import native
import pytorch
from diffing import diffing
from doctor import doctor
from embedded import embedded
from importing import importing
from lttng_peer import record_with_lttng
from measure import (
    MILLION,
    Finished,
    floor_ns,
    median_seconds,
    megabytes,
    memory_of,
    print_table,
    record,
    record_program,
    run,
)
from merging import merging
from python_package import python_package

import viewer


def in_the_thread(_scale: int) -> None:
    floor = floor_ns()
    idle = float(run("bench-record", "burst", "static", MILLION).output)
    rows = [("Two clock reads", floor, ""), ("`PROF_SCOPE`, nothing recording", idle, "0.1x")]
    for title, workload, target in [
        ("`PROF_SCOPE`", "static", "1.2x"),
        ("`prof::Scope`, run-time name", "named", "2x"),
        ("`prof_scope_begin` and `prof_end`", "c", "2x"),
        ("`prof::Range`", "range", "2x"),
        ("NVTX push and pop", "nvtx", "2.5x"),
        ("NVTX, in a domain, registered name", "nvtx-domain", "2.5x"),
        ("`prof::counter`", "counter", ""),
        ("An operator with two inputs", "operator", ""),
    ]:
        count = 30_000 if workload == "operator" else 100_000
        rows.append((title, float(record("burst", workload, count).finished.output), target))
    print_table(
        ["In the thread", "Time", "To two clock reads", "Target"],
        [[title, f"{ns:.1f} ns", f"{ns / floor:.2f}x", target] for title, ns, target in rows],
    )


def flat_out(scale: int) -> None:
    floor = floor_ns()

    def row(title: str, count: int, seconds: float, size: int, peaks: str) -> list[str]:
        ns = seconds / count * 1e9
        return [
            title,
            f"{count / MILLION:g} M",
            f"{ns:.1f} ns",
            f"{ns / floor:.2f}x",
            f"{size / count:.2f}",
            peaks,
        ]

    rows = []
    for title, workload, millions in [
        ("Empty scopes", "static", 10),
        ("Empty scopes", "static", 100),
        ("Empty scopes", "static", 1000),
        ("Three levels, four names", "nested", 100),
        ("Run-time names", "named", 100),
        ("Random lengths around 140 ns", "random", 20),
        ("NVTX in a domain", "nvtx-domain", 20),
        ("Ranges", "range", 20),
        ("Operators with two inputs", "operator", 10),
        ("5,000 threads at once", "threads", 50),
        ("Recursion 10,000 deep", "deep", 20),
        ("Every name distinct", "distinct", 1),
        ("Every name distinct", "distinct", 10),
    ]:
        count = millions * MILLION // scale
        result = record("flat", workload, count)
        size = result.trace.stat().st_size
        rows.append(row(title, count, result.finished.seconds, size, memory_of(result)))
    if shutil.which("bench-lttng"):
        count = 100 * MILLION // scale
        rows.insert(3, row("Empty scopes, **LTTng-UST**", count, *record_with_lttng(count), ""))
    print_table(
        [
            "Flat out",
            "Spans",
            "Wall time each",
            "To two clock reads",
            "Bytes each",
            "Collector, program",
        ],
        rows,
    )


def existing_or_new(workload: str, count: int) -> Path:
    trace = Path(f"{workload}-{count}.profdb")
    return trace if trace.exists() else record("flat", workload, count).trace


def reading(scale: int) -> None:
    large = 1000 * MILLION // scale
    traces = [existing_or_new("static", count) for count in (1000, large)]
    rows = []
    for title, command, *rest in [
        ("`prof info`", "info"),
        ("`prof summary`", "summary"),
        ("`prof tree`", "tree"),
        ("`prof summary --range`, 1 ms", "summary", "--range", "1ms:2ms"),
        ("`prof query`, one id", "query", "select * from span where id = 8200"),
    ]:
        small_s, large_s = (median_seconds("prof", command, trace, *rest) for trace in traces)
        rows.append(
            [
                title,
                f"{small_s * 1e3:.1f} ms",
                f"{large_s * 1e3:.1f} ms",
                f"{large_s / small_s:.2f}x",
            ]
        )
    print_table(["Reading", "1,000 spans", f"{large:,} spans", "Ratio"], rows)

    rows = []
    for workload, count in (("static", large), ("nested", large // 10)):
        figures = json.loads(run("bench-read", existing_or_new(workload, count)).output)
        zoom = f"{figures['zoom_median_ms']:.1f} ms, {figures['zoom_worst_ms']:.0f} ms"
        rates = (f"{1e3 / figures[key]:.0f} M/s" for key in ("scan_ns", "walk_ns"))
        rows.append([f"{count:,} spans, {workload}", zoom, *rates])
    print_table(["`prof::Trace`", "`zoom`: median, worst", "`for_each_span`", "`walk`"], rows)


def exporting(scale: int) -> None:
    rows = []
    for workload, count in (
        ("nested", 2 * MILLION),
        ("nested", 20 * MILLION),
        ("operator", 10 * MILLION),
    ):
        trace = existing_or_new(workload, count // scale)
        cells = [f"{count // scale:,} spans, {workload}"]
        for output in map(Path, ("out.json", "out.json.gz", "out.sqlite", "out.profdb")):
            finished = run("prof", "export", trace, "-o", output, watch_memory=True)
            output.unlink()
            rate = count / scale / finished.seconds / MILLION
            cells.append(f"{rate:.1f} M/s, {megabytes(finished.peak_bytes)}")
        seconds = run("prof", "query", trace, "select sum(self_ns) from span").seconds
        rows.append([*cells, f"{count / scale / seconds / MILLION:.0f} M/s"])
    print_table(["Export", "`.json`", "`.json.gz`", "`.sqlite`", "`.profdb`", "SQL scan"], rows)


def cuda(scale: int) -> None:
    if not shutil.which("stand-in-scenarios"):
        print("CUDA is left out: this build found no CUPTI 13.\n")
        return
    rows = []
    for title, workload, size, millions in [
        ("One launch each", "launches", 1, 1),
        ("One launch each", "launches", 1, 5),
        ("One launch each", "launches", 1, 50),
        ("One launch each", "launches", 1, 200),
        ("Graphs of 100", "replays", 100, 1),
        ("Graphs of 100", "replays", 100, 50),
    ]:
        count = millions * MILLION // scale
        result = record_program(
            ["env", "STAND_IN=paced", "stand-in-scenarios"], workload, count // size
        )
        if result.info["device_spans"] < count:
            raise RuntimeError(f"{workload} lost device work: {result.info}")
        rate = f"{count / result.finished.seconds / MILLION:.1f} M/s"
        size_each = f"{result.trace.stat().st_size / count:.1f}"
        rows.append([title, f"{count / MILLION:g} M", rate, size_each, memory_of(result)])
    print_table(["CUPTI buffers", "Kernels", "Rate", "Bytes each", "Collector, program"], rows)


def opencl(scale: int) -> None:
    count = 100_000 // scale
    ways: dict[str, Callable[[], Finished]] = {
        "With no profiling": lambda: run("opencl-user", "loop", count),
        "With its own event profiling": lambda: run("opencl-user", "profiled_loop", count),
        "Under `prof run`": lambda: record_program(["opencl-user"], "loop", count).finished,
    }
    # They take turns, since the time that PoCL's threads take to wake wanders.
    rounds = [[float(way().output.split()[0]) for way in ways.values()] for _ in range(9)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print_table(
        ["OpenCL launch loop", "Time each", "To its own profiling"],
        [
            [title, f"{ns:.0f} ns", f"{ns / medians[1]:.2f}x"]
            for title, ns in zip(ways, medians, strict=True)
        ],
    )


GROUPS: dict[str, Callable[[int], None]] = {
    "thread": in_the_thread,
    "flat": flat_out,
    "read": reading,
    "export": exporting,
    "import": importing,
    "merge": merging,
    "diff": diffing,
    "doctor": doctor,
    "embedded": embedded,
    "python": python_package,
    "torch": pytorch.operators,
    "torch_long": pytorch.long_run,
    "python_calls": pytorch.python_calls,
    "hooks": memory.hooks,
    "torch_cache": memory.torch_cache,
    "mem": memory.reports,
    "view": viewer.viewing,
    "heap": native.heap,
    "samples": native.samples,
    "cuda": cuda,
    "opencl": opencl,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; by default all")
    parser.add_argument("--quick", action="store_true", help="a tenth of the events")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}")
    with tempfile.TemporaryDirectory(prefix="prof-bench-") as folder:
        os.chdir(folder)
        for group in arguments.groups or GROUPS:
            GROUPS[group](10 if arguments.quick else 1)


if __name__ == "__main__":
    main()
