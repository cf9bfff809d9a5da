"""Reading a trace from Python: nodes, reports and exports."""

import json
import os
import shutil
import types
import typing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import pytest
from package import prof, script

EXECUTOR = harness.BIN / "prof-sample-executor"
VIEWS = ["spans", "kernels", "samples", "processes", "transfers", "devices", "executor"]
VIEWS += ["precision", "artifacts", "scopes", "kinds", "phases", "overlap", "operators", "memory"]
MEMORY_REPORTS = ["stats", "peak", "leaks", "sites", "blocks", "log", "oom", "whatif"]


@pytest.fixture(scope="module")
def executor_trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("executor") / "run.profdb"
    harness.prof("run", "-o", path, "--", EXECUTOR, 2, cwd=path.parent)
    return path


@pytest.fixture
def trace():
    pool = prof.Allocator("tensors", "cuda:0", stacks=True)
    with prof.profile("run.profdb") as recording:
        pool.reserved(0x1000, 1 << 20)
        for step in range(12):
            with prof.scope("matmul", kind="operator", op_id=7) as op:
                op.input("weight", "float16", [64, 32])
                with prof.scope("infer", kind="shape_inference"):
                    pass
                pool.allocated(0x1000 + 4096 * step, 4096, tag="kept")
            prof.step()
        pool.freed(0x10)
        pool.out_of_memory(1 << 20)
    return recording.trace


def check_type(value, expected, where):
    """Also refuses a key that the type does not have."""
    origin, parts = typing.get_origin(expected), typing.get_args(expected)
    if typing.is_typeddict(expected):
        fields = typing.get_type_hints(expected)
        assert expected.__required_keys__ <= set(value) <= set(fields), where
        for key, item in value.items():
            check_type(item, fields[key], f"{where}.{key}")
    elif origin in (types.UnionType, typing.Union):
        if value is not None:
            check_type(value, parts[0], where)
    elif origin is typing.Literal:
        assert value in parts, where
    elif origin in (list, dict):
        assert type(value) is origin, where
        for item in value.values() if origin is dict else value:
            check_type(item, parts[-1], f"{where}[]")
    elif expected is not typing.Any:
        assert type(value) is expected or (expected, type(value)) == (float, int), where


def check_reports(trace):
    def check(report, expected, *command):
        assert report == json.loads(harness.prof(*command, trace.path, "--json").stdout)
        check_type(report, expected, expected.__name__)

    names = ["", "", "Sample", "Process", "Transfer", "Device", "Executor", "Precision", "Artifact"]
    names += ["", "Kind", "Phase", "Overlap", "Operator", "ScopeMemory"]
    for view, name in zip(VIEWS, names, strict=True):
        expected = getattr(prof.reports, f"{name}Summary")
        check(trace.summary(view), expected, "summary", "--view", view)
    check(trace.doctor(), prof.reports.Diagnosis, "doctor")
    for command in [["info"], ["tree"], *(["mem", name] for name in MEMORY_REPORTS)]:
        method = getattr(trace, "_".join(command))
        check(method(), typing.get_type_hints(method)["return"], *command)


@pytest.mark.filterwarnings("ignore::prof.TraceWarning")
def test_reports_equal_the_commands_and_their_types(trace, executor_trace):
    check_reports(trace)
    check_reports(prof.load(executor_trace))
    check_type(prof.devices(), prof.reports.Machine, "devices")


@pytest.mark.filterwarnings("ignore::prof.TraceWarning")
@pytest.mark.parametrize("name", ["kineto-h100-bert-memory.json.gz", "snapshot-windows.pickle"])
def test_other_tools_traces_are_imported_once(name):
    if "PROF_TEST_TRACES" not in os.environ:
        pytest.skip("PROF_TEST_TRACES names no folder of traces")
    check_reports(prof.load(Path(os.environ["PROF_TEST_TRACES"], name)))
    assert len(list(Path(os.environ["XDG_CACHE_HOME"]).glob("prof/imports/*"))) <= 1


@pytest.mark.filterwarnings("ignore::prof.TraceWarning")
def test_a_diff_has_its_type_and_a_failed_gate_is_no_error(trace, executor_trace):
    report = trace.diff(prof.load(executor_trace), fail_above=10, whole=True)
    check_type(report, prof.reports.Diff, "diff")
    early = trace.window(None, list(trace.roots())[2].end_ns)
    report = early.diff(trace, fail_above=0, whole=True)
    check_type(report, prof.reports.Diff, "diff")
    assert report["failed"]
    assert report["time"]["old_ns"] == early.end_ns - early.start_ns


@pytest.mark.filterwarnings("ignore::prof.TraceWarning")
def test_keywords_are_the_commands_flags(trace):
    assert [row["name"] for row in trace.summary(sort="name", top=2)["rows"]] == ["infer", "matmul"]
    assert {node["depth"] for node in trace.tree(depth=1, bottom_up=True)["nodes"]} == {0}
    rows = trace.summary("executor", classes={"infer": "compute"})["rows"]
    assert [row["count"] for row in rows if row["name"] == "compute"] == [12]
    [replay] = trace.mem_whatif(capacity=4096, split_limit="2MiB")["allocators"]
    assert replay["capacity_bytes"] == 4096
    with pytest.raises(prof.Error, match=r"^sort is for the spans"):
        trace.summary("devices", sort="self")
    with pytest.raises(prof.Error, match="tensors"):
        trace.mem_peak(allocator="--help")


@pytest.mark.filterwarnings("ignore::prof.TraceWarning")
def test_a_window_holds_for_queries_and_reports(trace):
    starts = sorted(node.start_ns for node in trace.roots() if node.name == "matmul")
    for window, calls in [
        (trace.window(starts[2], starts[5]), 3),
        (trace.window(end_ns=starts[5]).window(starts[1]), 4),
        (trace.window(-5), 12),
    ]:
        assert list(window.query("select count(*) from span where name = 'matmul'")) == [(calls,)]
        assert {row["name"]: row["calls"] for row in window.summary()["rows"]}["matmul"] == calls
        assert window.info()["duration_ns"] == window.end_ns - window.start_ns


@pytest.mark.filterwarnings("ignore::prof.TraceWarning")
def test_reports_follow_the_trace_and_not_its_name(trace):
    before = trace.summary()["rows"]
    os.mkdir("elsewhere")
    relative = prof.load("run.profdb")
    os.chdir("elsewhere")
    assert relative.summary()["rows"] == before
    with prof.profile(trace.path, replace=True):
        pass
    assert trace.summary()["rows"] == before


def test_caveats_are_warnings():
    script("prof.profile('run.profdb').start(); import os; os._exit(0)")
    with pytest.warns(prof.TraceWarning, match="cut short") as caught:
        prof.load("run.profdb").tree()
    assert caught[0].filename == __file__


def test_the_node_tree(trace):
    op = next(node for node in trace.roots() if node.name == "matmul")
    del trace
    assert (op.type, op.kind, op.operator_id, op.pid) == ("host", "operator", 7, os.getpid())
    assert (op.parent_id, op.memory_event, op.device_work, op.finished) == (None, None, None, True)
    assert [(one.dtype, one.shape) for one in op.inputs] == [("float16", [64, 32])]
    assert op.args["shapes"] == [[64, 32]] and "matmul" in repr(op)
    infer, block = op.children()
    assert (infer.parent_id, op.self_ns) == (op.id, op.duration_ns - infer.duration_ns)
    event = block.memory_event
    assert (block.name, event.allocator, event.bytes, event.label) == (
        "allocate",
        "tensors",
        4096,
        "kept",
    )


def test_a_walk_has_every_span_after_its_parent(executor_trace):
    trace = prof.load(executor_trace)
    seen = {None}
    for node in trace.nodes():
        assert node.parent_id in seen
        seen.add(node.id)
    assert seen - {None} == {span for (span,) in trace.query("select id from span")}
    root = max(trace.roots(), key=lambda node: len(list(node.descendants())))
    assert len(list(root.descendants())) > len(list(root.children()))
    assert trace.node(root.id).start_ns == root.start_ns and trace.node(2**50) is None
    assert {node.track for node in trace.roots(root.track)} == {root.track}


def test_threads_share_a_trace(executor_trace):
    trace = prof.load(executor_trace)

    def read(job):
        if job % 2:
            return sum(node.self_ns for node in trace.nodes() if node.id)
        next(iter(trace.query("select a.* from span a, span")))
        return sum(time for (time,) in trace.window(0).query("select self_ns from span"))

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(read, range(64)))) == 1


def test_export(trace):
    trace.check()
    trace.export(Path("out.json.gz"))
    count = "select count(*) from span"
    assert list(prof.load("out.json.gz").query(count)) == list(trace.query(count))
    with pytest.raises(prof.Error, match="replace=True"):
        trace.export("out.json.gz")
    shutil.copy("out.json.gz", "out.folded")
    trace.export("out.folded", stacks="leaked", replace=True)
    assert Path("out.folded").read_text().endswith(f" {12 * 4096}\n")
    with pytest.raises(prof.Error, match="no kernel artifacts"):
        trace.export_artifacts("kernels")
    with pytest.raises(prof.Error, match="missing"):
        prof.load("missing\udcff.profdb")
