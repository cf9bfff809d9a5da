"""The Python package: marks beside NVTX's, reading, and starting."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from measure import MILLION, print_table, record, run

TIMINGS = Path(__file__).resolve().with_name("package_timings.py")


def timing(what: str, argument: object, *, recorded: bool = False) -> float:
    under = ["prof", "run", "-qf", "--sample", "0", "-o", "marks.profdb", "--"] if recorded else []
    return float(run(*under, sys.executable, "-B", TIMINGS, what, argument).output)


def marking() -> None:
    rows = []
    for title, text in [
        ("An empty `with` on a C object (a lock)", "with lock: pass"),
        ("`with prof.scope(name)`", "with prof.scope('work'): pass"),
        ("`with nvtx.annotate(name)`, **NVTX**", "with nvtx.annotate('work'): pass"),
        ("A scope that is kept", "with kept: pass"),
        ("An annotation that is kept, **NVTX**", "with annotation: pass"),
        (
            "A scope with a kind and an argument",
            "with prof.scope('op', kind='operator', n=1): pass",
        ),
        ("A decorated call", "decorated()"),
        ("A decorated call, **NVTX**", "annotated()"),
        ("`prof.counter`", "prof.counter('depth', 3)"),
        ("A metric's `add()`", "cell.add()"),
    ]:
        times = (timing("statement", text, recorded=recorded) for recorded in (True, False))
        rows.append([title, *(f"{ns:.0f} ns" for ns in times)])
    print_table(["Python", "Under `prof run`", "Nothing recording"], rows)


def reading(scale: int) -> None:
    count = 2 * MILLION // scale
    trace = record("flat", "nested", count).trace
    figures = [
        ("A query's rows in C++", float(run("bench-embedded", "query", trace).output)),
        ("As an Arrow stream", timing("arrow", trace)),
        ("As tuples", timing("rows", trace)),
    ]
    if find_spec("pandas") and find_spec("pyarrow"):
        run("prof", "export", "-f", trace, "-o", "plain.sqlite")
        figures.append(("As a pandas frame", timing("pandas", trace)))
        figures.append(("The same from plain rows, **sqlite3**", timing("sqlite3", trace)))
    figures.append(("A walk of the nodes", timing("walk", trace)))
    print_table([f"{count:,} spans", "Each"], [[title, f"{ns:.0f} ns"] for title, ns in figures])

    def added(before: str, source: str) -> float:
        timed = f"import time; {before}; now = time.perf_counter; start = now(); {source}"
        command = [sys.executable, "-c", f"{timed}; print(now() - start)"]
        return min(float(run(*command).output) for _ in range(15))

    seconds = [
        ("`import prof`", added("pass", "import prof")),
        ("And the rest, at its first use", added("import prof", "prof.load")),
        ("`trace.summary()`", timing("report", trace) / 1e9),
    ]
    print_table(["Python", "Time"], [[title, f"{time * 1e3:.1f} ms"] for title, time in seconds])


def python_package(scale: int) -> None:
    folder = Path(shutil.which("prof") or "prof").parent.with_name("python")
    if not any(folder.glob("prof/_native*.so")):
        print("Python is left out: this build has no package.\n")
        return
    os.environ["PYTHONPATH"] = str(folder)
    marking()
    reading(scale)
