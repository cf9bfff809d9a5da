"""The table for merging: 64 ranks, each as if on a host of its own, beside `cp` of their files."""

import contextlib
import json
import os
import shutil
import sqlite3
import statistics
from pathlib import Path

from measure import MILLION, megabytes, print_table, record, run

RANKS = 64
GPU_TRACE = "kineto-rocm-mi300-ddp.json.gz"
ROUNDS = 5


def make_ranks(seed: Path, folder: Path) -> list[Path]:
    """Each has a clock that is wrong by its own amount, so each must be matched and fitted."""
    folder.mkdir()
    files = [folder / f"rank{rank}.profdb" for rank in range(RANKS)]
    for rank, file in enumerate(files):
        shutil.copy(seed, file)
        with contextlib.closing(sqlite3.connect(file)) as trace, trace:
            trace.execute("update process set rank = ?, host = ?", (rank, f"host{rank}"))
            trace.execute(
                "update property set value = value + ? where key in ('start_unix_ns', 'origin_ns')",
                (rank * 3 * MILLION,),
            )
    os.sync()
    return files


def measure(title: str, seed: Path) -> list[str]:
    files = make_ranks(seed, Path("ranks"))
    merged = Path("merged.profdb")
    copies, merges = [], []
    for _ in range(ROUNDS):
        copies.append(run("cp", "-r", "--reflink=never", "ranks", "copy").seconds)
        shutil.rmtree("copy")
        finished = run("prof", "merge", *files, "-o", merged, "--json", watch_memory=True)
        merges.append(finished.seconds)
        size = merged.stat().st_size
        merged.unlink()
    for rank, placed in enumerate(json.loads(finished.output)["inputs"]):
        if placed["offset_ns"] != rank * 3 * MILLION:
            raise RuntimeError(f"a rank is in the wrong place: {placed}")
    shutil.rmtree("ranks")
    copy, merge = statistics.median(copies), statistics.median(merges)
    return [
        f"{title}, {seed.stat().st_size / 1e6:.1f} MB each",
        f"{copy * 1e3:.0f} ms",
        f"{merge * 1e3:.0f} ms",
        f"{merge / copy:.1f}x",
        megabytes(finished.peak_bytes),
        f"{size / seed.stat().st_size / RANKS:.2f}x",
    ]


def merging(scale: int) -> None:
    rows = []
    public = Path(os.environ.get("PROF_TEST_TRACES", ""), GPU_TRACE)
    if public.exists():
        run("prof", "import", public, "-fo", "imported.profdb")
        rows.append(measure("One step on a GPU, imported", Path("imported.profdb")))
    for spans in (2001 * 1000 // scale, 2001 * 10_000 // scale):
        rows.append(measure(f"{spans:,} spans", record("flat", "training", spans).trace))
    print_table([f"{RANKS} ranks", "`cp`", "`prof merge`", "To `cp`", "Memory", "Size"], rows)
