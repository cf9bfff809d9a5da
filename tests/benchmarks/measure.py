"""Runs programs and takes their time and memory."""

import json
import re
import statistics
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MILLION = 1_000_000


@dataclass
class Finished:
    seconds: float
    output: str
    peak_bytes: int


def run(*command: object, watch_memory: bool = False) -> Finished:
    """The peak is read from /proc, since wait4() would mix in the children's."""
    peak_kib = 0

    def watch(pid: int) -> None:
        nonlocal peak_kib
        while watch_memory and not done.wait(0.01):
            try:
                status = Path(f"/proc/{pid}/status").read_text()
            except OSError:
                return
            peak_kib = max([peak_kib, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])

    done = threading.Event()
    words = [str(word) for word in command]
    start = time.perf_counter()
    process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    watcher = threading.Thread(target=watch, args=[process.pid])
    watcher.start()
    output, errors = process.communicate()
    seconds = time.perf_counter() - start
    done.set()
    watcher.join()
    if process.returncode != 0:
        raise RuntimeError(f"{words} failed: {errors}")
    return Finished(seconds, output, peak_kib * 1024)


def median_seconds(*command: object, runs: int = 15) -> float:
    return statistics.median(run(*command).seconds for _ in range(runs))


@dataclass
class Recorded:
    trace: Path
    finished: Finished
    info: dict[str, Any]


def record(mode: str, workload: str, count: int) -> Recorded:
    return record_program(["bench-record", mode], workload, count)


def record_program(program: list[str], workload: str, count: int) -> Recorded:
    """A run that drops events is not a result."""
    trace = Path(f"{workload}-{count}.profdb")
    trace.unlink(missing_ok=True)
    finished = run(
        "prof", "run", "-q", "-o", trace, "--", *program, workload, count, watch_memory=True
    )
    info = json.loads(run("prof", "info", trace, "--json").output)
    events = max(info[kind] for kind in ("spans", "counter_samples", "memory_events"))
    if info["dropped_events"] or events < count:
        raise RuntimeError(f"{workload} lost events: {info}")
    return Recorded(trace, finished, info)


def floor_ns() -> float:
    return float(run("bench-record", "burst", "clock", 100_000).output)


def megabytes(size: float) -> str:
    return f"{size / 1e6:.0f} MB"


def memory_of(result: Recorded) -> str:
    program = result.info["processes"][0]["peak_resident_bytes"]
    return f"{megabytes(result.finished.peak_bytes)}, {megabytes(program)}"


def print_table(titles: list[str], rows: list[list[str]]) -> None:
    for cells in [titles, ["---"] * len(titles), *rows]:
        print("|", " | ".join(cells), "|")
    print(flush=True)
