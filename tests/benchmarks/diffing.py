"""How often `prof diff` is wrong on real runs, and what it costs."""

import json
import subprocess
from pathlib import Path

from measure import MILLION, megabytes, print_table, run

PAIRS = 50
STEPS = 300  # about a second
SCOPES = ["hash", "scan", "sort", "multiply"]


def record_steps(trace: str, *arguments: object) -> str:
    run("prof", "run", "-q", "--force", "-o", trace, "--", "bench-stepped", *arguments)
    return trace


def gate(old: str, new: str) -> str | None:
    """The first regression, if the gate fails."""
    command = ["prof", "diff", old, new, "--fail-above", "10", "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode not in (0, 1):
        raise RuntimeError(result.stderr)
    regressions = json.loads(result.stdout)["regressions"]
    return (regressions[0]["name"] if regressions else "") if result.returncode else None


def verdicts(scale: int) -> None:
    pairs = PAIRS // scale
    false_alarms = caught = 0
    old = record_steps("0.profdb", STEPS)
    for pair in range(1, pairs + 1):
        slower = SCOPES[pair % len(SCOPES)]
        caught += gate(old, record_steps("slower.profdb", STEPS, slower)) == slower
        same = record_steps(f"{pair}.profdb", STEPS)
        false_alarms += gate(old, same) is not None
        old = same
    print_table(
        ["`prof diff --fail-above 10`", "Pairs", "Target, of 50"],
        [
            ["Identical runs that fail", f"{false_alarms} of {pairs}", "At most 1"],
            [
                "20% more in one scope: fails, and names it first",
                f"{caught} of {pairs}",
                "At least 48",
            ],
        ],
    )


def cost(scale: int) -> None:
    rows = []
    for spans in (6 * MILLION // scale, 60 * MILLION // scale):
        trace = record_steps("long.profdb", spans // 6, "", 0)
        finished = run("prof", "diff", trace, trace, watch_memory=True)
        rows.append([f"{spans:,}", f"{finished.seconds:.2f} s", megabytes(finished.peak_bytes)])
        Path(trace).unlink()
    print_table(["Spans in each run, six to a step", "Time", "Memory"], rows)


def diffing(scale: int) -> None:
    verdicts(scale)
    cost(scale)
