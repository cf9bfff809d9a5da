"""The tables for allocator hooks and for `prof mem`."""

import json
import statistics
from pathlib import Path

from measure import MILLION, floor_ns, median_seconds, megabytes, memory_of, print_table, run
from measure import record_program as record


def hooks(scale: int) -> None:
    floor = floor_ns()
    count = 20 * MILLION // scale
    rows = []
    for title, workload, targets in [
        ("1,000 live", "thousand", "1.5x, 4x"),
        ("The same in C", "c", "1.5x, 4x"),
        ("With a requested size and a stream", "details", ""),
        ("No address used twice", "fresh", ""),
        ("A million live", "million", ""),
        ("Two threads at once, 1,000 live each", "threads", ""),
    ]:
        idle = [run("bench-memory", workload, count).output for _ in range(3)]
        recorded = [record(["bench-memory"], workload, count) for _ in range(3)]
        cells = [title]
        for outputs in (idle, [one.finished.output for one in recorded]):
            ns = statistics.median(map(float, outputs))
            cells.append(f"{ns:.0f} ns, {ns / floor:.2f}x")
        size = recorded[0].trace.stat().st_size
        rows.append([*cells, targets, f"{size / count:.1f}", memory_of(recorded[0])])
    titles = ["Allocate and free", "Not recording", "Recording", "Targets", "Bytes each"]
    print_table([*titles, "Collector, program"], rows)


def torch_cache(scale: int) -> None:
    count = 100_000 // scale  # in a burst, which the pool holds without waiting for the collector
    rows = []
    for pool in ["small", "large"]:
        idle = [run("bench-torch_cache", pool, count) for _ in range(3)]
        recorded = [record(["bench-torch_cache"], pool, count).finished for _ in range(3)]
        medians = [
            statistics.median(float(one.output) for one in runs) for runs in (idle, recorded)
        ]
        rows.append([f"The {pool} pool, 1,000 live", *(f"{ns:.0f} ns" for ns in medians)])
    print_table(["PyTorch's CUDA allocator: allocate and free", "Not recording", "Recording"], rows)


def slowest_instant(trace: Path) -> str:
    """Of twenty across the run, since the distance to a checkpoint varies."""
    duration = json.loads(run("prof", "info", trace, "--json").output)["duration_ns"]
    instants = [f"{duration * part // 21}ns" for part in range(1, 21)]
    return max(instants, key=lambda at: run("prof", "mem", "blocks", trace, "--at", at).seconds)


def reports(scale: int) -> None:
    counts = [2 * MILLION, 100 * MILLION // scale]
    recorded = [record(["bench-memory"], "job", count) for count in counts]
    rows = [["Recording: collector, program", *map(memory_of, recorded), ""]]
    for command in ["stats", "peak", "leaks", "oom", "blocks"]:
        cells, times = [], []
        for one in recorded:
            words: list[object] = ["prof", "mem", command, one.trace]
            words += ["--at", slowest_instant(one.trace)] if command == "blocks" else []
            times.append(median_seconds(*words, runs=5))
            peak = run(*words, watch_memory=True).peak_bytes
            cells.append(f"{times[-1] * 1e3:.0f} ms" + (f", {megabytes(peak)}" if peak else ""))
        title = "blocks --at`, the slowest of 20" if command == "blocks" else f"{command}`"
        rows.append([f"`prof mem {title}", *cells, f"{times[1] / times[0]:.1f}x"])
    print_table(["A million live", *(f"{count:,} allocations" for count in counts), "Ratio"], rows)

    small = recorded[0].trace
    rows = []
    for title, *words in [
        ("`prof mem whatif`, four policies", "mem", "whatif", small),
        ("SQL scan of `allocation`", "query", small, "select sum(free_ns) from allocation"),
        ("SQL scan of `memory_event`", "query", small, "select sum(bytes) from memory_event"),
    ]:
        rows.append([title, f"{counts[0] / run('prof', *words).seconds / MILLION:.1f} M/s"])
    print_table(["Reading every event", "Allocations"], rows)
