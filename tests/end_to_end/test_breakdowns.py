"""The views of `prof summary` by kind, phase, operator and scope."""

import collections
import os
from pathlib import Path

import pytest
from harness import BIN, TRACE, prof, query, record, report
from timelines import Timeline


def rows(trace, view, *keys, options=()):
    """With times in microseconds."""
    found = report("summary", "--view", view, *options, trace=trace)["rows"]
    return [
        tuple(row[key] / 1000 if key.endswith("_ns") else row[key] for key in keys) for row in found
    ]


@pytest.fixture
def training():
    timeline = Timeline()
    for now in (0, 1000):
        timeline.step(now, 1000)
        timeline.span("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", now, 100)
        timeline.operator("aten::stack", now + 10, 50)
        timeline.span("model", now + 140, 280)
        timeline.operator("aten::linear", now + 150, 100)
        timeline.operator("aten::addmm", now + 160, 80)
        timeline.kernel("gemm", now + 170, now + 500, 200)
        timeline.memory(now + 180, 4096 + now, 512)
        timeline.operator("aten::relu", now + 300, 100)
        timeline.memory(now + 310, 65536, 256)
        timeline.memory(now + 900, 65536, -256)
        timeline.operator(
            "autograd::engine::evaluate_function: ReluBackward0", now + 450, 50, tid=2
        )
        timeline.operator("autograd::engine::evaluate_function: MmBackward0", now + 600, 100, tid=2)
        timeline.operator("aten::mm", now + 610, 50, tid=2)
        timeline.kernel("ncclKernel_AllReduce", now + 620, now + 650, 150, stream=9)
        timeline.span("Optimizer.step#SGD.step", now + 800, 150)
        timeline.operator("aten::add_", now + 810, 100)
        timeline.kernel("add", now + 820, now + 830, 30)
    return timeline.save("training.json")


def test_phases_add_up_to_the_steps_and_own_what_they_launched(training):
    assert rows(training, "phases", "name", "steps", "host_ns", "device_ns", "inferred") == [
        ("data_load", 2, 200, 0, False),
        ("forward", 2, 500, 400, True),
        ("backward", 2, 500, 300, True),
        ("optimize", 2, 300, 60, False),
        ("other", 2, 500, 0, False),
    ]
    clipped = rows(training, "phases", "host_ns", options=["--range", "50us:200us"])
    assert clipped == [(50,), (50,), (0,), (0,), (50,)]


def test_marked_phases_are_taken_as_they_are():
    timeline = Timeline()
    timeline.span("Forward", 0, 100)
    timeline.operator("aten::mm", 100, 100)
    timeline.span("backward", 200, 300)
    assert rows(timeline.save("marked.json"), "phases", "host_ns", "steps", "inferred") == [
        (time, 0, False) for time in (0, 100, 300, 0, 100)
    ]


def test_overlap_on_a_device(training):
    keys = "place", "compute_ns", "communication_ns", "overlap_ns", "exposed_ns"
    assert rows(training, "overlap", *keys) == [("cuda:0", 460, 300, 100, 200)]


def test_an_operator_that_waits_for_a_collective_hides_none_of_it():
    timeline = Timeline()
    timeline.operator("blocking", 0, 100)
    timeline.span("gloo:all_reduce", 10, 80)
    timeline.operator("aten::mm", 200, 100)
    timeline.span("gloo:all_reduce", 260, 100, tid=2)
    keys = "place", "compute_ns", "communication_ns", "overlap_ns"
    assert rows(timeline.save("gloo.json"), "overlap", *keys) == [("host", 120, 180, 40)]


def test_kinds_count_nested_spans_once(training):
    kinds = {
        name: rest
        for name, *rest in rows(training, "kinds", "name", "calls", "total_ns", "device_ns")
    }
    assert kinds["operator"] == [16, 1000, 460]
    assert kinds["kernel"] == [6, 760, 760]
    assert rows(training, "scopes", "name", "total_ns") == [("model", 560)]


def test_operators_have_the_kernels_under_them(training):
    gemm = [{"name": "gemm", "kind": "kernel", "calls": 2, "total_ns": 400_000}]
    assert rows(training, "operators", "name", "kernels", options=["--sort=device", "--top=2"]) == [
        ("aten::addmm", gemm),
        ("aten::linear", gemm),
    ]


def test_memory_is_charged_to_every_scope_around_it(training):
    keys = "name", "place", "allocations", "allocated_bytes", "kept_bytes"
    assert sorted(rows(training, "memory", *keys)) == [
        ("aten::addmm", "cuda:0", 2, 1024, 1024),
        ("aten::linear", "cuda:0", 2, 1024, 1024),
        ("aten::relu", "cuda:0", 2, 512, 0),
        ("model", "cuda:0", 4, 1536, 1024),
    ]
    freeing = rows(training, "memory", *keys, options=["--range", "800us:950us"])
    assert ("aten::relu", "cuda:0", 0, 0, -256) in freeing


def test_an_executors_operators_have_their_phases():
    prof("run", "--level=operator", "-o", TRACE, "--", BIN / "prof-sample-executor", "--cpu", 3)
    operators = report("summary", "--view", "operators")["rows"]
    computing = sum(
        part["total_ns"] for row in operators for part in row["phases"] if part["kind"] == "compute"
    )
    assert 0 < computing / 1000 == dict(rows(TRACE, "kinds", "name", "total_ns"))["compute"]


@pytest.mark.parametrize("view", ["scopes", "kinds", "phases", "overlap", "operators", "memory"])
def test_each_view_has_a_table_or_says_why_not(view, training):
    assert len(prof("summary", training, "--view", view).stdout.splitlines()) > 1
    record("true")
    assert prof("summary", TRACE, "--view", view).stdout.startswith("There ")


@pytest.mark.skipif("PROF_TEST_TRACES" not in os.environ, reason="PROF_TEST_TRACES names no folder")
def test_overlap_of_a_real_job_equals_a_plain_count():
    trace = Path(os.environ["PROF_TEST_TRACES"], "kineto-nccl-rank0.json.gz")
    work = query(
        "select name, start_ns, duration_ns from span where kind in ('kernel', 'memset')", trace
    )
    edges = [
        (time, "nccl" in name, by)
        for name, start, length in work
        for time, by in ((start, 1), (start + length, -1))
    ]
    running, last, times = [0, 0], 0, collections.Counter()
    for time, is_collective, by in sorted(edges):
        times[running[0] > 0, running[1] > 0] += time - last
        running[is_collective] += by
        last = time
    [row] = report("summary", "--view", "overlap", trace=trace)["rows"]
    assert row["overlap_ns"] == times[True, True] > 0
    assert row["exposed_ns"] == times[False, True] > 0
