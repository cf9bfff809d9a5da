import gzip
import json
import os
import re
import signal
import sqlite3
import stat
from pathlib import Path

import pytest
from harness import BIN, SCENARIOS, TRACE, Running, prof, query, record, report, run, unsanitized

EXECUTOR = [BIN / "prof-sample-executor", "--cpu"]
REPORTS = ["stats", "peak", "leaks", "blocks", "log", "oom", "whatif"]
POLICIES = ["best_fit", "size_classes", "split_limit"]


def mem(command, *arguments, trace=TRACE):
    return json.loads(prof("mem", command, trace, *arguments, "--json").stdout)


@pytest.fixture(autouse=True)
def snapshots_stay_here(monkeypatch, tmp_path):
    monkeypatch.setenv("PROF_OOM_DIR", str(tmp_path))


@pytest.mark.parametrize(
    ("cause", "culprit", "remedy"),
    [
        ("fragmentation", "keep scores", "compact"),
        ("leak", "keep predictions", "fix_leak"),
        ("capacity", "evaluate in one batch", "more_memory"),
    ],
)
def test_each_cause_gets_its_verdict(cause, culprit, remedy):
    closing = record(*EXECUTOR, "--oom", cause, 300, 1, status=1).stderr
    assert re.search(rf"Verdict +{cause}\.", closing)
    assert culprit in closing
    [failure] = mem("oom")["failures"]
    assert (failure["allocator"], failure["verdict"]) == ("tensors", cause)
    assert failure["blamed"][0]["scope"] == culprit
    assert next(one["name"] for one in failure["remedies"] if one["advice"]) == remedy
    assert [one["name"] for one in failure["remedies"] if one["in_effect"]] == ["release_cache"]
    [blocks] = mem("blocks", "--at", "oom", "--show", "free", "--sort", "size")["allocators"]
    assert blocks["blocks"][0]["bytes"] == failure["largest_free_bytes"]
    assert sum(block["bytes"] for block in blocks["blocks"]) == failure["free_bytes"]
    assert not list(Path().glob("prof-oom-*"))


def test_a_healthy_run_through_every_report():
    live_peak = int(record(*EXECUTOR, 30).stdout.split()[-2])
    [stats] = mem("stats")["allocators"]
    assert (stats["peak_reserved_bytes"], stats["allocated_bytes"]) == (live_peak, 0)
    assert [pool["name"] for pool in stats["pools_at_peak"]] == ["large", "small"]
    sites = mem("peak")["sites"]
    assert sum(site["bytes"] for site in sites) == stats["peak_allocated_bytes"]
    assert sites == sorted(sites, key=lambda site: -site["bytes"])
    [blocks] = mem("blocks", "--at", f"{stats['peak_ns']}ns", "--show", "small")["allocators"]
    assert {block["pool"] for block in blocks["blocks"]} == {"small"}
    assert (mem("leaks")["sites"], mem("oom")["failures"]) == ([], [])
    assert len(mem("log")["events"]) == report("info")["memory_events"]

    roots = [node for node in report("tree")["nodes"] if node["parent"] is None]
    assert sum(node["allocations"] for node in roots) == stats["allocations"]
    for command in REPORTS:
        text = prof("mem", command, TRACE, env={**os.environ, "COLUMNS": "72"}).stdout
        assert 0 < max(map(len, text.splitlines())) <= 72, text


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("capacity", [13, 16, 64])
@pytest.mark.parametrize("mistake", ["fragmentation", "leak"])
def test_whatif_equals_a_real_rerun(policy, capacity, mistake):
    job = [*EXECUTOR, "--oom", mistake, 55, 1]
    record(*job, "--capacity", 100)
    [replay] = mem("whatif", "--policy", policy, "--capacity", f"{capacity}MiB")["allocators"]
    [predicted] = replay["policies"]

    rerun = [*job, "--policy", policy, "--capacity", capacity]
    prof("run", "-o", "rerun.profdb", "--", *rerun, status=int(predicted["fails"]))
    [real] = mem("stats", trace="rerun.profdb")["allocators"]
    if predicted["fails"]:
        failure = mem("oom", trace="rerun.profdb")["failures"][0]
        assert failure["requested_bytes"] == predicted["first_failure_bytes"]
        steps = "select count(*) from span where kind = 'step' and start_ns + duration_ns < {}"
        assert query(steps.format(failure["time_ns"]), "rerun.profdb") == query(
            steps.format(predicted["first_failure_ns"])
        )
    else:
        assert real["peak_reserved_bytes"] == predicted["peak_reserved_bytes"]
        assert replay["lower_bound_bytes"] <= real["peak_allocated_bytes"]


def test_whatif_finds_the_policies_that_avoid_a_failure():
    record(*EXECUTOR, "--oom", "fragmentation", 300, 1, status=1)
    [replay] = mem("whatif")["allocators"]
    fits = [one["policy"] for one in replay["policies"] if not one["fails"]]
    assert (replay["recorded"]["fails"], fits) == (True, ["split_limit", "expandable"])


def test_leaks_of_a_killed_run():
    record(SCENARIOS, "leak_until_killed", 20_000, status=137)
    leaks = mem("leaks")
    found = [(one["scope"], one["count"], one["bytes_per_step"]) for one in leaks["sites"]]
    assert found == [("history", 20_000, 100)]
    held = [(one["scope"], one["state"]) for one in leaks["steady"]]
    assert held == [("weights", "steady"), ("activations", "in_use")]
    text = prof("mem", "leaks", TRACE).stdout
    assert text.index("+100 B a step") < text.index("weights")


def test_a_failure_with_no_recording_leaves_a_private_snapshot():
    result = run(SCENARIOS, "fail_fragmented", 1, errors="replace")
    [path] = Path.cwd().glob("prof-oom-*")
    assert (result.stdout, result.stderr.count("\n")) == ("went on\n", 1)
    assert result.stderr.endswith(f"prof mem oom {path}\n")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert json.loads(path.read_text())["pools"][0]["free"]["bytes"] == 890

    [failure] = mem("oom", trace=path)["failures"]
    keys = ["allocator", "device", "verdict", "free_bytes", "largest_free_bytes"]
    assert [failure[key] for key in keys] == ['a "pool"\n\ufffd', 3, "fragmentation", 890, 490]
    assert [(one["bytes"], one["tag"]) for one in failure["blamed"]] == [(10, "pin\x1b[31m")]
    assert all("\x1b" not in prof("mem", command, path).stdout for command in REPORTS)

    saved = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")
    Path("saved.gz").write_bytes(gzip.compress(saved))
    assert mem("oom", trace="saved.gz")["failures"] == [failure]
    Path("cut").write_bytes(path.read_bytes()[:-20])
    assert "cut: the snapshot is damaged" in prof("mem", "oom", "cut", status=2).stderr


def test_snapshots_are_limited_and_never_hide_the_failure(monkeypatch):
    result = run(SCENARIOS, "fail_fragmented", 100, errors="replace")
    assert (len(list(Path().glob("prof-oom-*"))), result.stderr.count("\n")) == (16, 17)

    Path("small").mkdir()
    for folder, limit in [("missing", "unlimited"), ("small", "0")]:
        monkeypatch.setenv("PROF_OOM_DIR", folder)
        script = f'ulimit -f {limit}; exec "$0" fail_fragmented 1'
        result = run("sh", "-c", script, SCENARIOS, errors="replace")
        assert result.stdout == "went on\n"
        assert f"600 bytes, with 890 free. No snapshot could be saved in {folder}" in result.stderr
    assert not list(Path("small").iterdir())


@unsanitized
def test_a_snapshot_needs_no_memory():
    path = run(SCENARIOS, "fail_with_no_memory_left").stderr.split()[-1]
    assert mem("oom", trace=path)["failures"][0]["blamed"][0]["count"] == 5000


@unsanitized
def test_forked_children_begin_from_what_they_inherit():
    record(SCENARIOS, "fork_while_allocating", 20)
    found = [(one["allocated_bytes"], one["anomaly_count"]) for one in mem("stats")["allocators"]]
    assert found == [(100, 0)] + [(300, 0)] * 20


def test_the_blocks_are_right_again_after_events_were_dropped():
    with Running(SCENARIOS, "allocate_through_a_gap") as running:
        assert running.line() == "before"
        os.kill(running.pid, signal.SIGSTOP)
        assert running.proceed() == "during"
        os.kill(running.pid, signal.SIGCONT)
        running.proceed()
        assert running.wait() == 0
    assert report("info")["dropped_events"] > 0
    [stats] = mem("stats")["allocators"]
    assert (stats["allocated_bytes"], stats["anomaly_count"]) == (107, 0)


@unsanitized
def test_an_allocator_that_is_malloc():
    assert record(BIN / "hooked-malloc").stdout == "1\n"
    for trace in (TRACE, "own.profdb"):
        assert query("select scope from allocation where bytes = 123456", trace) == [("keep",)]


def test_exports_have_the_memory():
    record(*EXECUTOR, "--oom", "capacity", 300, 1, status=1)
    [stats] = mem("stats")["allocators"]
    prof("export", TRACE, "-o", "run.sqlite")
    for table in ["allocation", "segment", "memory_event", "memory_incident", "allocator"]:
        rows = sqlite3.connect("run.sqlite").execute(f"select * from {table}").fetchall()
        assert rows == query(f"select * from {table}") != []

    prof("export", TRACE, "-o", "run.json")
    events = json.loads(Path("run.json").read_text())["traceEvents"]
    blocks = [event["args"] for event in events if event["name"] == "[memory]"]
    assert sum(block["Bytes"] > 0 for block in blocks) == stats["allocations"]
    assert max(block["Total Allocated"] for block in blocks) == stats["peak_allocated_bytes"]
    assert sum(event["name"] == "[OutOfMemory]" for event in events) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["stats", "--allocator", "cuda:1"], "no allocator has the name or place 'cuda:1'"),
        (["blocks", "--at", "1h"], "outside the trace"),
        (["blocks", "--at", "soon"], "'soon' is not a time"),
        (["blocks", "--at", "oom"], "none did"),
        (["whatif", "--capacity", "2 parsecs"], "is not a size"),
        (["whatif", "--segment", "0"], "must be more than 0"),
        (["whatif", "--policy", "magic"], "it takes best_fit"),
        (["nothing"], "see prof mem --help"),
    ],
)
def test_bad_usage_names_its_cause(arguments, cause):
    record(*EXECUTOR, 1)
    result = prof("mem", arguments[0], TRACE, *arguments[1:], status=2)
    assert (cause in result.stderr, result.stdout) == (True, "")


def test_a_trace_with_no_allocators_says_so():
    record("true")
    for command in REPORTS:
        result = prof("mem", command, TRACE, "--json")
        assert "no allocators" in result.stderr
        assert not any(json.loads(result.stdout).values())
