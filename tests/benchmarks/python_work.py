"""python_work.py WORK ROUNDS [viztracer]: prints the nanoseconds of the median round."""

import ast
import difflib
import importlib
import os
import statistics
import sys
import time
from pathlib import Path

SOURCE = Path(difflib.__file__).read_text()


def recursion(depth: int = 25) -> int:
    return depth if depth < 2 else recursion(depth - 1) + recursion(depth - 2)


def library() -> None:
    rewritten = ast.unparse(ast.parse(SOURCE))
    list(difflib.unified_diff(SOURCE.splitlines(), rewritten.splitlines()))
    difflib.SequenceMatcher(None, SOURCE[:1500], rewritten[:1500]).ratio()


def main(name: str, rounds: str, peer: str = "") -> None:
    if peer:
        importlib.import_module(peer).VizTracer(verbose=0).start()
    times = []
    for _ in range(int(rounds)):
        start = time.perf_counter_ns()
        globals()[name]()
        times.append(time.perf_counter_ns() - start)
    print(statistics.median(times), flush=True)
    os._exit(0)  # Saving is left out of the peer's time.


if __name__ == "__main__":
    main(*sys.argv[1:])
