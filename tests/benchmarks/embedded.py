"""The library inside a program: stopping, scopes, metrics, and reading the tree."""

import shutil
import statistics

from measure import MILLION, floor_ns, megabytes, print_table, record, record_program, run


def timings(what: str, argument: object, runs: int = 3) -> list[float]:
    return [float(run("bench-embedded", what, argument).output) for _ in range(runs)]


def median(what: str, argument: object) -> float:
    return statistics.median(timings(what, argument))


def stopping(scale: int) -> None:
    rows = [("`start()`", timings("start", 0, 9), "")]
    for full, target in [(1000, "20 ms"), (10 * MILLION, "100 ms"), (100 * MILLION, "100 ms")]:
        count = max(full // scale, 1000)
        rows.append((f"`stop()` after {count:,} scopes", timings("stop", count, 9), target))
    print_table(
        ["A Profiler", "Median", "Worst of 9", "Target"],
        [
            [title, f"{statistics.median(ns) / 1e6:.1f} ms", f"{max(ns) / 1e6:.1f} ms", target]
            for title, ns, target in rows
        ],
    )


def updates() -> None:
    floor = floor_ns()
    under_run = statistics.median(
        float(record("burst", "static", 100_000).finished.output) for _ in range(3)
    )
    paused = run(
        "prof",
        "run",
        "-qf",
        "--paused",
        "-o",
        "paused.profdb",
        "--",
        "bench-record",
        "burst",
        "static",
        MILLION,
    )
    rows = [
        ("A scope before `start()`", median("scope", "before"), floor),
        ("A scope while a Profiler records", median("scope", "during"), floor),
        ("A scope under `prof run`", under_run, floor),
        ("A scope after `stop()`", median("scope", "after"), floor),
        ("A scope in a paused `prof run`", float(paused.output), floor),
    ]
    shared_floor = median("metric", "clock")
    for title, sort in [
        ("Counter, two threads on a cell", "counter"),
        ("The same, finding the cell by its label", "labelled"),
        ("Histogram, two threads on a cell", "histogram"),
        ("**`std::atomic`**, two threads on it", "atomic"),
    ]:
        rows.append((title, median("metric", sort), shared_floor))
    print_table(
        ["In the thread", "Time", "To two clock reads"],
        [[title, f"{ns:.1f} ns", f"{ns / base:.2f}x"] for title, ns, base in rows],
    )


def walking(scale: int) -> None:
    traces = [
        (title, record("flat", workload, millions * MILLION // scale).trace)
        for title, workload, millions in [
            ("10 M scopes on three levels", "nested", 10),
            ("100 M of them", "nested", 100),
            ("10 M in recursion 10,000 deep", "deep", 10),
            ("10 M on 5,000 threads", "threads", max(10, 5 * scale)),
            ("5 M operators with inputs", "operator", 5),
        ]
    ]
    traces.append(
        (
            "An allocator's 10 M events",
            record_program(["bench-memory"], "job", 10 * MILLION // scale).trace,
        )
    )
    if shutil.which("stand-in-scenarios"):
        program = ["env", "STAND_IN=paced", "stand-in-scenarios"]
        traces.append(
            (
                "5 M launches and their kernels",
                record_program(program, "launches", 5 * MILLION // scale).trace,
            )
        )
    rows = []
    for title, trace in traces:
        rates = [f"{1000 / median(what, trace):.0f} M/s" for what in ("walk", "c-walk", "account")]
        peak = run("bench-embedded", "walk", trace, watch_memory=True).peak_bytes
        rows.append([title, *rates, megabytes(peak)])
    print_table(["Nodes", "C++", "C", "`account_steps`", "Memory of the walk"], rows)


def embedded(scale: int) -> None:
    stopping(scale)
    updates()
    walking(scale)
