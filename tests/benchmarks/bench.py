"""Prints the tables of docs/performance.md. scripts/bench builds the programs and runs this."""

import argparse
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from lttng_peer import record_with_lttng
from measure import median_seconds, print_table, record, run

MILLION = 1_000_000


def floor_ns() -> float:
    return float(run("bench-record", "burst", "clock", 100_000).output)


def megabytes(size: float) -> str:
    return f"{size / 1e6:.0f} MB"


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

    def row(title: str, count: int, seconds: float, size: int, memory: str) -> list[str]:
        ns = seconds / count * 1e9
        return [
            title,
            f"{count / MILLION:g} M",
            f"{ns:.1f} ns",
            f"{ns / floor:.2f}x",
            f"{size / count:.2f}",
            memory,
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
        program = result.info["processes"][0]["peak_resident_bytes"]
        memory = f"{megabytes(result.finished.peak_bytes)}, {megabytes(program)}"
        rows.append(row(title, count, result.finished.seconds, result.trace.stat().st_size, memory))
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


GROUPS: dict[str, Callable[[int], None]] = {
    "thread": in_the_thread,
    "flat": flat_out,
    "read": reading,
    "export": exporting,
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
