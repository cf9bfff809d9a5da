"""The public trace-event files, against their expected figures."""

import json
import os
from pathlib import Path

import pytest
from harness import TRACE, prof, query, report

FOLDER = Path(os.environ.get("PROF_TEST_TRACES", "missing"))
if not FOLDER.is_dir():
    pytest.skip("PROF_TEST_TRACES does not name the public traces", allow_module_level=True)
EXPECTED = json.loads((FOLDER / "expected.json").read_text())["files"]
FILES = [name for name, facts in EXPECTED.items() if facts["format"] == "chrome"]
NOT_ASYNC = "x join track t on t.id = x.track where t.kind != 'async'"


def one(sql):
    return query(sql)[0]


@pytest.mark.parametrize("name", FILES)
def test_every_count_and_total(name):
    expected = EXPECTED[name]
    prof("import", FOLDER / name, "-o", TRACE)
    info = report("info", "--check")
    assert (info["warnings"], info["dropped_events"]) == ([], expected["unmatched_e"])
    assert one(f"select total(finished), total(not finished) from span {NOT_ASYNC}") == (
        expected["spans"],
        expected["unmatched_b"],
    )
    assert one(f"select count(*) from instant {NOT_ASYNC}") == (expected["instants"],)
    misplaced = (
        "select count(*) from span c join span p on p.id = c.parent and p.track = c.track where"
        " c.start_ns < p.start_ns or c.start_ns + c.duration_ns > p.start_ns + p.duration_ns"
        " or c.depth != p.depth + 1 or p.self_ns not between 0 and p.duration_ns - c.duration_ns"
    )
    assert one(misplaced) == (0,)
    peaks = [
        one["peak_allocated_bytes"]
        for one in json.loads(prof("mem", "stats", TRACE, "--json").stdout)["allocators"]
    ]
    assert bool(peaks) == bool(expected["memory_events"]["count"])
    if expected["memory_events"]["peak_total_allocated"]:
        assert max(peaks) == expected["memory_events"]["peak_total_allocated"]
    if expected.get("device_work_in_other_categories"):
        assert info["device_spans"] > 0
        return

    kernels = expected["kernels"]
    assert one(
        "select count(*), ifnull(sum(duration_ns), 0), count(parent)"
        " from span where kind = 'kernel'"
    ) == (kernels["count"], kernels["total_ns"], kernels["with_launch"])
    rows = report("summary", "--view", "kernels")["rows"]
    rows.sort(key=lambda row: (-row["total_ns"], row["name"]))
    assert [
        {key: row[key] for key in ("name", "calls", "total_ns")} for row in rows[:3]
    ] == kernels["top3"]
    assert one(
        "select count(*), ifnull(sum(bytes), 0), ifnull(sum(duration_ns), 0) from transfer"
        " where kind = 'memcpy'"
    ) == tuple(expected["memcpy"].values())
    assert one("select count(*) from transfer where kind = 'memset'") == (
        expected["memset"]["count"],
    )


def operator_times(name):
    return EXPECTED[name].get("published", {}).get("operator_gpu_time", {})


@pytest.mark.parametrize("name", [name for name in FILES if operator_times(name).get("reproduced")])
def test_device_time_reaches_the_operators_that_published_figures_name(name):
    published = operator_times(name)
    if published.get("flow_linked_only"):
        pytest.skip("the published figures leave out work that has a launch but no arrow")
    found = query(
        "with recursive up(ns, id) as (select duration_ns, parent from span"
        " where kind in ('kernel', 'memcpy', 'memset') union all"
        " select ns, parent from up join span using (id) where kind != 'operator')"
        " select name, sum(ns) from up join span using (id) where kind = 'operator' group by 1",
        FOLDER / name,
    )
    [rows] = [value for value in published.values() if isinstance(value, list)]
    for row in rows:
        assert abs(dict(found)[row["name"]] - row["gpu_ns"]) <= published["tolerance_ns"]
