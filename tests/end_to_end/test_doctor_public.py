"""`prof doctor` on the public traces, against the figures that other tools publish."""

import gzip
import json
import math
from pathlib import Path

import pytest
from harness import query
from test_doctor import examine, ids, times
from test_import_public import EXPECTED, FOLDER

KEYS = {
    "computation_ns": "compute_ns",
    "exposed_comm_ns": "exposed_communication_ns",
    "exposed_memcpy_ns": "exposed_transfer_ns",
    "idle_ns": "idle_ns",
    "total_ns": "window_ns",
    "total_comm_ns": "communication_ns",
    "total_memcpy_ns": "transfer_ns",
}
TIMELINES = [
    (name, definition)
    for name, facts in EXPECTED.items()
    for definition, figures in facts.get("published", {}).items()
    if definition.startswith("gpu_timeline") and figures["reproduced"]
]
WORK = ("kernel", "gpu_memcpy", "gpu_memset")


def events_of(name):
    return json.loads(gzip.decompress((FOLDER / name).read_bytes()))["traceEvents"]


def saved(events):
    Path("cut.json").write_text(json.dumps({"traceEvents": events}))
    return "cut.json"


def without_recompute(events):
    """The device work that this definition keeps."""
    linked = {one["id"] for one in events if one["ph"] == "s" and one.get("cat") == "ac2g"}
    spans = [one for one in events if one["ph"] == "X"]
    again = [one for one in spans if "recompute_fn" in one["name"]]
    for call in (one for one in spans if one["cat"] == "cuda_runtime"):
        if any(
            one["tid"] == call["tid"] and 0 <= call["ts"] - one["ts"] <= one["dur"] for one in again
        ):
            linked.discard(call["args"]["correlation"])
    return [one for one in spans if one["cat"] in WORK and one["args"]["correlation"] in linked]


@pytest.mark.parametrize(("name", "definition"), TIMELINES)
def test_the_timelines_of_tracelens(name, definition):
    published = EXPECTED[name]["published"][definition]
    trace = FOLDER / name
    if definition.endswith("without_recompute"):
        trace = saved(without_recompute(events_of(name)))
    [device] = examine(trace, *["--launched-only"] * definition.endswith("launched_only"))[
        "devices"
    ]
    for theirs in KEYS.keys() & published.keys():
        assert abs(device[KEYS[theirs]] - published[theirs]) <= published["tolerance_ns"], theirs


def test_the_temporal_breakdown_of_holistic_trace_analysis():
    """It counts only events that name a stream, each rounded inwards to microseconds."""
    name = "kineto-mtia.json.gz"
    published = EXPECTED[name]["published"]["temporal_breakdown"]
    events = [one for one in events_of(name) if "stream" in one.get("args", {})]
    for one in events:
        start, end = math.ceil(one["ts"]), math.floor(one["ts"] + one["dur"])
        one |= {"ts": start, "dur": max(end - start, 0)}
    [device] = examine(saved(events))["devices"]
    for theirs, ours in [
        ("idle", "idle"),
        ("compute", "compute"),
        ("non_compute", "exposed_transfer"),
    ]:
        assert 100 * device[f"{ours}_ns"] / device["window_ns"] == pytest.approx(
            100 * published[f"{theirs}_us"] / published["total_us"],
            abs=published["tolerance_percentage_points"],
        )


def test_the_edges_of_holistic_trace_analysis():
    trace = FOLDER / "kineto-a100-alexnet.json.gz"
    published = EXPECTED[trace.name]["published"]

    def kernel(correlation):
        return query(
            "select k.start_ns - l.start_ns, k.start_ns, k.start_ns + k.duration_ns"
            " from span k join span l on l.id = k.parent"
            f" where k.kind = 'kernel' and k.args ->> 'correlation' = {correlation}",
            trace,
        )[0]

    delay, gap = published["launch_delay"], published["kernel_gap"]
    assert kernel(delay["correlation"])[0] == delay["delay_ns"]
    start, end = kernel(gap["from_correlation"])[2], kernel(gap["to_correlation"])[1]
    [device] = examine(trace, "--range", f"{start - 1}ns:{end + 1}ns")["devices"]
    assert device["idle_ns"] == gap["gap_ns"]


def test_the_path_goes_from_a_wait_for_an_event_to_its_kernel():
    path = examine(FOLDER / "kineto-a100-event-sync.json.gz", "--top", 0)["critical_path"]
    assert times(path["owners"])["at::cuda::(anonymous namespace)::spin_kernel(long)"] == 36_000


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("kineto-2021-resnet50.json.gz", "launch_bound"),
        ("kineto-a100-cuda-graphs.json.gz", "graph_gaps"),
        ("nsys-2025-many-kernels.sqlite.gz", "blocking_sync"),
        ("nsys-h100-two-gpus.sqlite.gz", "exposed_transfers"),
        ("kineto-a100-alexnet.json.gz", "start_up"),
        ("kineto-h100-bert-memory.json.gz", "launch_bound"),
        ("kineto-rocm-mi300-ddp.json.gz", "exposed_communication"),
        ("nsys-2023-unified-memory.sqlite.gz", "page_migration"),
    ],
)
def test_the_first_finding(name, first):
    assert ids(examine(FOLDER / name))[0] == first
