import json
import os
import sys
from pathlib import Path

import pytest
from harness import BIN, TRACE, calls, prof, query, record, report, unsanitized

pytestmark = pytest.mark.skipif(
    not (BIN / "nvtx-user").exists(), reason="this build found no NVTX headers"
)
EVENT = {"domain": "io", "category": "disk", "color": "#00a0ff", "payload": -7}


def test_every_kind_of_nvtx_call():
    record(BIN / "nvtx-user")
    spans = query(
        "select s.name, p.name, t.name, s.finished, s.args from span s"
        " join track t on t.id = s.track"
        " left join span p on p.id = s.parent order by s.start_ns, s.depth"
    )
    assert [(*span[:4], json.loads(span[4])) for span in spans] == [
        ("outer", None, "nvtx main", 1, {}),
        ("wide \u00e9\u6f22\U0001f600", "outer", "nvtx main", 1, {}),
        ("registered", None, "nvtx main", 1, EVENT),
        ("request", None, "ranges", 1, {}),
        ("transfer", None, "ranges", 1, {"domain": "io"}),
        ("c++ range", None, "named by another", 1, {"domain": "library"}),
    ]
    ends = dict(query("select name, start_ns + duration_ns from span"))
    assert ends["outer"] < ends["registered"]
    instants = [(name, json.loads(args)) for name, args in query("select name, args from instant")]
    assert instants == [("mark", {}), ("wide mark", {}), ("registered", EVENT)]
    assert query("select cause, count from loss") == [("unmatched_end", 1)]


def test_another_nvtx_tool_keeps_its_place():
    environment = {**os.environ, "NVTX_INJECTION64_PATH": "/elsewhere/tool.so"}
    result = record("sh", "-c", "echo $NVTX_INJECTION64_PATH", env=environment)
    assert result.stdout == "/elsewhere/tool.so\n"
    assert "NVTX ranges were not recorded" in report("info")["warnings"][0]


@unsanitized
def test_a_python_script_under_the_nvtx_package():
    Path("script.py").write_text("""
import time
import nvtx

def nap():
    time.sleep(0.02)

with nvtx.annotate("epoch"):
    for _ in range(5):
        nap()
""")
    record(sys.executable, "-m", "nvtx", "script.py")
    (nap,) = [name for name in calls() if "(nap)" in name or name.endswith("nap")]
    assert (calls()["epoch"], calls()[nap]) == (1, 5)
    assert query(
        f"select min(duration_ns) >= 20e6, min(depth) > 0 from span where name = '{nap}'"
    ) == [(1, 1)]
    # The range begins inside __enter__ and ends inside __exit__, and is inside neither.
    parents = dict(query("select c.name, p.name from span c join span p on p.id = c.parent"))
    assert parents[nap] == "epoch" and "<module>" in parents["epoch"]
    assert query("select sum(self_ns) = sum(duration_ns * (depth = 0)) from span") == [(1,)]
    assert "epoch" in prof("tree", TRACE).stdout


@unsanitized
def test_an_allocator_and_a_fork_handler_that_use_nvtx():
    record(BIN / "nvtx-allocator")
    assert (calls()["thread"], report("info")["dropped_events"]) == (100, 0)
    assert query("select count(*) <= 101, count(distinct tid) = count(*) from track") == [(1, 1)]
