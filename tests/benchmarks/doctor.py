"""The tables for prof doctor: beside Holistic Trace Analysis, and on 100 million spans."""

import gzip
import os
import shutil
import statistics
from pathlib import Path

from importing import repeat
from measure import MILLION, megabytes, print_table, record, record_program, run

PUBLIC = ["v100-epoch-ns", "rocm-mi300-ddp", "a100-cuda-graphs", "mtia"]
SEED = f"kineto-{PUBLIC[0]}.json.gz"
RUNS = 3
# It prints its time without Python's start and the imports.
PEER = """
import sys, time
from hta.trace_analysis import TraceAnalysis
start = time.perf_counter()
analysis = TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir=".")
analysis.get_temporal_breakdown(visualize=False)
print(time.perf_counter() - start)
"""


def beside_the_peer(path: Path, title: str, python: str) -> list[str]:
    ours, theirs, whole = [], [], []
    for _ in range(RUNS):
        shutil.rmtree("cache", ignore_errors=True)
        ours.append(run("prof", "doctor", path, "--json").seconds)
        finished = run(python, "-c", PEER, path)
        theirs.append(float(finished.output.split()[-1]))
        whole.append(finished.seconds)
    our_time, *peer_times = map(statistics.median, (ours, theirs, whole))
    return [
        title,
        f"{our_time:.3f} s",
        *(f"{one:.2f} s, {one / our_time:.0f}x" for one in peer_times),
    ]


def on_kineto_files(scale: int) -> None:
    folder = Path(os.environ.get("PROF_TEST_TRACES", ""))
    if not (folder / SEED).exists():
        print("The peer is left out: PROF_TEST_TRACES does not name the public traces.\n")
        return
    os.environ["XDG_CACHE_HOME"] = str(Path("cache").absolute())
    python = os.environ.get("PROF_BENCH_HTA", "")
    if not shutil.which(python):
        print("The peer is left out: scripts/setup hta installs it.\n")
        return
    path = Path("kineto.json").absolute()
    rows = []
    for name in PUBLIC:
        path.write_bytes(gzip.decompress((folder / f"kineto-{name}.json.gz").read_bytes()))
        rows.append(beside_the_peer(path, f"`{name}`, {megabytes(path.stat().st_size)}", python))
    repeat(gzip.decompress((folder / SEED).read_bytes()), 100 * MILLION // scale, path, False)
    rows.append(
        beside_the_peer(path, f"The first repeated,  {megabytes(path.stat().st_size)}", python)
    )
    print_table(["Kineto file", "`prof doctor`", "Holistic Trace Analysis", "With its start"], rows)


def trace_of(workload: str, spans: int) -> Path:
    if workload == "nested":
        return record("flat", workload, spans).trace
    if workload == "launches":
        program = ["env", "STAND_IN=paced", "stand-in-scenarios"]
        return record_program(program, workload, spans // 2).trace
    run("bench-dense", "dense.profdb", 500, spans)
    return Path("dense.profdb")


def on_long_runs(scale: int) -> None:
    rows = []
    for title, workload, program in [
        ("Scopes, three deep", "nested", "bench-record"),
        ("Kernels and their launches", "launches", "stand-in-scenarios"),
        ("500 busy threads", "dense", "bench-dense"),
    ]:
        for millions in (10, 100) if shutil.which(program) else ():
            spans = millions * MILLION // scale
            trace = trace_of(workload, spans)
            finished = run("prof", "doctor", trace, "--json", watch_memory=True)
            trace.unlink()
            each = f"{finished.seconds / spans * 1e9:.0f} ns"
            cells = [f"{finished.seconds:.1f} s", each, megabytes(finished.peak_bytes)]
            rows.append([title, f"{spans / MILLION:g} M", *cells])
    print_table(["`prof doctor`", "Spans", "Time", "Each", "Memory"], rows)


def doctor(scale: int) -> None:
    on_kineto_files(scale)
    on_long_runs(scale)
