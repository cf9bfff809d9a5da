"""Runs that are large in one direction, or that misuse the API."""

import json
import os
import sys
from pathlib import Path

from harness import PROF, SCENARIOS, TRACE, calls, prof, query, record, report, run, unsanitized

MEASURE = """
import os, sys
pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(pid, 0)
print(status, usage.ru_maxrss * 1024)
"""


def peak_bytes(*command):
    status, peak = run(sys.executable, "-c", MEASURE, *command).stdout.split()[-2:]
    assert status == "0"
    return int(peak)


def test_ten_thousand_short_threads():
    record(SCENARIOS, "short_threads", 10_000)
    assert calls() == {"thread": 10_000, "work": 30_000}
    assert query("select count(distinct track), min(finished) from span") == [(10_000, 1)]
    assert report("info")["dropped_events"] == 0


@unsanitized
def test_idle_threads_do_not_exhaust_the_pool():
    record(SCENARIOS, "idle_threads", 5000)
    assert calls() == {"thread": 5000, "work": 6_000_000}
    assert report("info")["dropped_events"] == 0


@unsanitized
def test_a_million_distinct_names_in_bounded_memory():
    assert peak_bytes(PROF, "run", "-o", TRACE, SCENARIOS, "distinct_names", 1_000_000) < 150e6
    assert query("select count(distinct name) from span where name like 'name %'") == [(1_000_000,)]
    assert query("select depth from span where name = 'name 765432'") == [(1,)]
    summary = report("summary", "--sort", "name", "--top", 2)
    assert [row["name"] for row in summary["rows"]] == ["name 0", "name 1"]
    tree = report("tree", "--top", 3)
    assert tree["paths"] == summary["names"] > 1_000_000
    assert [node["depth"] for node in tree["nodes"]] == [0, 1, 1]


@unsanitized
def test_memory_does_not_follow_the_length_of_the_run():
    assert peak_bytes(PROF, "run", "-o", TRACE, SCENARIOS, "work", 50_000_000) < 60e6
    assert calls() == {"work": 50_000_000}
    assert peak_bytes(PROF, "export", TRACE, "-o", "out.json.gz", "--range", ":200ms") < 60e6


def test_ten_thousand_levels_of_nesting():
    record(SCENARIOS, "nesting", 10_000)
    assert query(
        "select count(*), max(c.depth) from span c join span p on p.id = c.parent"
        " where c.depth = p.depth + 1"
    ) == [(9_999, 9_999)]
    # A recursive name counts once.
    ((outermost,),) = query("select duration_ns from span where name = 'level' and depth = 0")
    row = report("summary", "--sort", "calls")["rows"][0]
    assert (row["calls"], row["total_ns"], row["self_ns"]) == (10_000, outermost, outermost)
    assert len(report("tree")["nodes"]) == 10_001
    assert max(map(len, prof("tree", TRACE, "--top", 0).stdout.splitlines())) < 100
    prof("export", TRACE, "-o", "out.json")
    events = json.loads(Path("out.json").read_text())["traceEvents"]
    assert sum(event["ph"] == "X" for event in events) == 10_001


def test_nesting_past_the_limit_is_counted():
    record(SCENARIOS, "nesting", 65_010)
    assert calls() == {"level": 65_000, "after": 1}
    assert query("select cause, sum(count) from loss group by 1") == [("too_deep", 10)]
    assert query("select depth from span where name = 'after'") == [(0,)]


def test_open_ranges_past_the_limit_are_counted():
    record(SCENARIOS, "open_ranges", 100_010)
    assert calls() == {"range": 100_000}
    assert query("select cause, sum(count) from loss group by 1") == [("too_many_open", 10)]


def test_an_end_with_no_begin_is_counted_and_ends_nothing():
    assert "2 events lost: an end had no begin" in record(SCENARIOS, "unmatched_end").stderr
    assert query("select name, depth, finished from span order by start_ns, depth") == [
        ("outer", 0, 1),
        ("once", 1, 1),
        ("work", 1, 1),
    ]
    assert report("info")["dropped_events"] == 2


def test_the_monotonic_clock_records_the_same():
    record(SCENARIOS, "phases", 200_000, env={**os.environ, "PROF_CLOCK": "monotonic"})
    assert report("info")["properties"]["clock"] == "monotonic"
    assert calls() == {"outer": 1, "phase": 3, "work": 600_000}
