"""PyTorch beside torch.profiler, and Python's calls beside VizTracer."""

import json
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from measure import MILLION, megabytes, print_table, run

HERE = Path(__file__).resolve().parent
PYTHON = os.environ.get("PROF_BENCH_TORCH", "")
WORK = [PYTHON, "-B", HERE / "torch_work.py"]
TRACE = Path("torch.profdb")
RECORD = ["prof", "run", "-f", "-o", TRACE]


def needs_torch(group: Callable[[int], None]) -> Callable[[int], None]:
    def run_or_skip(scale: int) -> None:
        if os.access(PYTHON, os.X_OK):
            group(scale)
        else:
            print("PyTorch is left out: scripts/setup torch installs it.\n")

    return run_or_skip


def figures(*command: object) -> list[float]:
    return [float(word) for word in run(*command).output.split()]


def best_of(turns: int, commands: Sequence[Sequence[object]]) -> list[float]:
    """They take turns, since the machine's speed wanders."""
    times = [[figures(*command)[0] for command in commands] for _ in range(turns)]
    return [min(column) for column in zip(*times, strict=True)]


def recorded() -> tuple[int, int]:
    """The operators, and all events. A run that drops any is not a result."""
    info = json.loads(run("prof", "info", TRACE, "--json").output)
    if info["dropped_events"] or info["warnings"]:
        raise RuntimeError(f"the recording is not whole: {info}")
    rows = json.loads(run("prof", "summary", TRACE, "--json").output)["rows"]
    operator_count = sum(row["calls"] for row in rows if row["kind"] == "operator")
    return operator_count, info["spans"] + info["memory_events"]


def cost_row(title: str, alone: float, ours: float, theirs: float, unit: str) -> list[str]:
    size = {"ns": 1, "us": 1e3}[unit]
    added = (f"+{(one - alone) / size:,.0f} {unit}" for one in (ours, theirs))
    ratio = (ours - alone) / (theirs - alone)
    return [title, f"{alone / size:,.0f} {unit}", *added, f"{ratio:.2f}x"]


@needs_torch
def operators(scale: int) -> None:
    rows = []
    for title, work, rounds, unit in [
        ("A tiny operator, with its block", "tiny", 200, "ns"),
        ("A small transformer's step", "transformer", 40, "us"),
        ("The same, with 40 lengths", "ragged", 6, "us"),
    ]:
        command = [*WORK, work, max(rounds // scale, 1)]
        alone, ours, theirs = best_of(3, [command, [*RECORD, "--", *command], [*command, "timed"]])
        size = f"{TRACE.stat().st_size / recorded()[0]:.1f}"
        rows.append([*cost_row(title, alone, ours, theirs, unit), size])
    print_table(["PyTorch", "Alone", "prof", "**torch.profiler**", "Ratio", "Bytes each"], rows)

    run(*RECORD, "--", *WORK, "transformer", 20)
    command = [*WORK, "transformer", max(20 * MILLION // scale // recorded()[1], 1)]
    ours = -figures(*RECORD, "--", *command)[2] + time.time()
    python_exit = -figures(*command)[2] + time.time()
    _, _, ended, printed, peak = figures(*command, "table")
    theirs = printed - ended
    print_table(
        ["Events", "To prof's summary", "Of that, Python's exit", "To **torch.profiler**'s table"],
        [
            [
                f"{recorded()[1]:,}",
                f"{ours:.2f} s",
                f"{python_exit:.2f} s",
                f"{theirs:.0f} s in {megabytes(peak)}: {theirs / ours:.0f}x",
            ]
        ],
    )


@needs_torch
def long_run(scale: int) -> None:
    step_ns = figures(*RECORD, "--", *WORK, "ragged", 3)[0]
    rows = []
    for seconds in (60 / scale, 600 / scale):
        rounds = max(int(seconds * 1e9 / step_ns / 40), 1)
        finished = run(*RECORD, "--", *WORK, "ragged", rounds, watch_memory=True)
        info = json.loads(run("prof", "info", TRACE, "--json").output)
        count = recorded()[0]
        rows.append(
            [
                f"{finished.seconds:.0f} s",
                f"{count / MILLION:.1f} M",
                f"{TRACE.stat().st_size / count:.1f}",
                megabytes(finished.peak_bytes),
                megabytes(info["processes"][0]["peak_resident_bytes"]),
            ]
        )
    print_table(["Training for", "Operators", "Bytes each", "Collector", "Program"], rows)


@needs_torch
def python_calls(scale: int) -> None:
    rows = []
    for title, work in [("Recursion", "recursion"), ("`difflib` and `ast`", "library")]:
        command = [PYTHON, "-B", HERE / "python_work.py", work, max(10 // scale, 1)]
        times = best_of(
            3, [command, [*RECORD, "--python-calls", "--", *command], [*command, "viztracer"]]
        )
        recorded()
        rows.append(cost_row(title, times[0], times[1], times[2], "us"))
    print_table(["Python's calls", "Alone", "prof", "**VizTracer**", "Ratio"], rows)
