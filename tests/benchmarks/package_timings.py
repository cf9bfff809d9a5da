"""package_timings.py WHAT [ARGUMENT]: prints the nanoseconds that one thing takes in Python."""

import importlib
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any

import prof

SQL = "select id, name, start_ns, duration_ns from span"


def statement(text: str) -> float:
    """The best of some bursts, which are short enough for the collector to keep up."""
    setup = """if True:
        import prof, nvtx, threading
        kept, annotation, lock = prof.scope("work"), nvtx.annotate("work"), threading.Lock()
        cell = metric()
        def plain(): pass
        decorated, annotated = prof.scope(plain), nvtx.annotate("work")(plain)
    """
    names = {"metric": prof.metrics.Counter("calls_total")}
    count = 20_000
    return min(timeit.repeat(text, setup, repeat=25, number=count, globals=names)) / count * 1e9


def elapsed_ns(work: Callable[[], object]) -> int:
    start = time.perf_counter_ns()
    work()
    return time.perf_counter_ns() - start


def per_span(what: str, path: str) -> float:
    trace = prof.load(path)
    query = trace.query(SQL)
    library: Any = importlib.import_module(
        "nanoarrow" if what in ("arrow", "rows", "walk") else "pandas"
    )
    ways: dict[str, Callable[[], object]] = {
        "arrow": lambda: sum(len(batch) for batch in library.ArrayStream(query)),
        "rows": lambda: sum(1 for _ in query),
        "walk": lambda: sum(node.self_ns for node in trace.nodes()),
        "pandas": lambda: library.DataFrame.from_arrow(query),
        "sqlite3": lambda: library.read_sql_query(
            SQL, importlib.import_module("sqlite3").connect("plain.sqlite")
        ),
    }
    return min(elapsed_ns(ways[what]) for _ in range(3)) / trace.info()["spans"]


def report(path: str) -> float:
    trace = prof.load(path)
    return min(elapsed_ns(trace.summary) for _ in range(15))


if __name__ == "__main__":
    what, argument = sys.argv[1:]
    if what == "statement":
        print(statement(argument))
    else:
        print(report(argument) if what == "report" else per_span(what, argument))
