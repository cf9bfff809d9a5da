"""The viewer's start, and a scripted pan and zoom, on a virtual X server."""

import json
import shutil
import statistics
import time
from pathlib import Path
from typing import Any

from measure import MILLION, megabytes, print_table, record, record_program, run

SUMMARY_TAB = 0
MEMORY_TAB = 3


def view(trace: Path, tab: int, *rest: str) -> dict[str, Any]:
    """Python's monotonic clock is the one that the program reports."""
    start = time.monotonic()
    finished = run("bench-view", trace, tab, *rest, watch_memory=True)
    figures: dict[str, Any] = json.loads(finished.output)
    return figures | {
        "first_s": figures["first_frame_at"] - start,
        "settled_s": figures["settled_at"] - start,
        "peak": finished.peak_bytes,
    }


def dense(tracks: int, spans: int) -> Path:
    trace = Path(f"dense-{tracks}.profdb")
    run("bench-dense", trace, tracks, spans)
    return trace


def traces(scale: int) -> list[tuple[str, Path, int]]:
    def recorded(title: str, workload: str, count: int) -> tuple[str, Path, int]:
        return f"{count:,} spans, {title}", record("flat", workload, count).trace, SUMMARY_TAB

    billion = 1000 * MILLION // scale
    allocations = 100 * MILLION // scale
    return [
        recorded("one thread", "nested", 10_000),
        recorded("one thread", "nested", billion),
        (f"{billion // 5:,} spans, 8 busy tracks", dense(8, billion // 5), SUMMARY_TAB),
        (f"{billion:,} spans, 500 busy tracks", dense(500, billion), SUMMARY_TAB),
        recorded("5,000 threads", "threads", 50 * MILLION // scale),
        recorded("10,000 deep", "deep", 20 * MILLION // scale),
        recorded("every name distinct", "distinct", 4 * MILLION // scale),
        (
            f"{allocations:,} allocations, a million live, in the memory tab",
            record_program(["bench-memory"], "job", allocations).trace,
            MEMORY_TAB,
        ),
    ]


def rows_for(all_traces: list[tuple[str, Path, int]]) -> list[list[str]]:
    rows = []
    smallest = None
    for title, trace, tab in all_traces:
        starts = [view(trace, tab, "first") for _ in range(5)]
        first, settled = (
            statistics.median(one[key] for one in starts) for key in ("first_s", "settled_s")
        )
        smallest = smallest or first
        figures = view(trace, tab)
        frame, jump = figures["frame_ms"], figures["jump_ms"]
        rows.append(
            [
                title,
                f"{first * 1e3:.0f} ms, {first / smallest:.1f}x",
                f"{settled * 1e3:.0f} ms",
                f"{frame['median']:.1f}, {frame['p99']:.1f}, {frame['worst']:.0f} ms",
                f"{figures['sharp_share']:.1%}",
                f"{jump['median']:.0f}, {jump['p99']:.0f} ms",
                megabytes(figures["peak"]),
            ]
        )
    return rows


def viewing(scale: int) -> None:
    if not shutil.which("bench-view"):
        print("The viewer is left out: this build found no Qt 6.\n")
        return
    titles = ["Viewer", "First full frame", "All done", "Frame: median, p99, worst"]
    titles += ["Exact frames", "Jump: median, p99", "Memory"]
    print_table(titles, rows_for(traces(scale)))
