"""The sample executor and its like, with the library inside."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import BIN, BUILD, SCENARIOS, TRACE, calls, prof, query, record, report, run

EXECUTOR = BIN / "prof-sample-executor"
PRINTER = BUILD / "lib/libnvtx-printer.so"
needs_opencl = pytest.mark.skipif(
    not (BIN / "opencl-user").exists(), reason="this build found no OpenCL"
)
needs_nvtx = pytest.mark.skipif(not PRINTER.exists(), reason="this build found no NVTX headers")


def test_the_parts_of_a_step_add_up_in_the_cli_json_and_sql():
    prof(
        "run", "--level", "operator", "-o", TRACE, "--", EXECUTOR, "--cpu", "--micro-batches", 2, 10
    )
    view = report("summary", "--view", "executor")
    rows = {row["name"]: row for row in view["rows"]}
    ((steps_ns,),) = query("select sum(duration_ns) from span where kind = 'step'")
    assert (
        sum(row["normalized_ns"] or 0 for row in rows.values())
        == rows["step"]["total_ns"]
        == steps_ns
    )
    assert (
        rows["launch"]["total_ns"]
        == rows["compute"]["total_ns"] - rows["device_allocate"]["total_ns"]
    )
    for name in ("executor", "operator", "compute", "shape_inference", "scheduling", "data_load"):
        assert rows[name]["normalized_ns"] > 0, name
    assert query("select class, count, total_ns, normalized_ns from executor") == [
        (name, row["count"], row["total_ns"], row["normalized_ns"]) for name, row in rows.items()
    ]
    assert {one["op_id"]: one["host_ns"] for one in view["operators"]} == dict(
        query(
            "select json_extract(args, '$.op_id'), sum(duration_ns) from span"
            " where kind = 'operator' group by 1"
        )
    )
    assert [(job["type"], job["micro_batch"]) for job in view["jobs"]] == 10 * [
        (name, batch) for batch in (0, 1) for name in ("forward job", "backward job")
    ]
    text = prof("summary", TRACE, "--view", "executor").stdout
    assert "10 steps of" in text and "Micro-batch" in text and "matmul" in text
    assert report("summary", "--view", "precision")["rows"][0]["fp32"] == calls()["matmul"]

    moved = report("summary", "--view", "executor", "--class", "load batch=Data_Transform")["rows"]
    assert {row["name"]: row["count"] for row in moved}["data_transform"] == 20
    assert (
        "NAME=CLASS"
        in prof("summary", TRACE, "--view", "executor", "--class", "a=step", status=2).stderr
    )


@needs_opencl
@pytest.mark.parametrize("under_run", [False, True])
def test_the_executor_profiles_itself_with_kernels_metrics_and_artifacts(under_run):
    command = [EXECUTOR, "--profile", "own.profdb", "--metrics", 12]
    output = (record(*command) if under_run else run(*command)).stdout
    assert 'operators_total{op="matmul"} 180' in output and "step_seconds_count 12" in output
    assert re.search(r'kernel_seconds\{kernel="relu_kernel"\} [0-9]', output)
    assert "longest operator" in output and "all steps" in output
    for trace, steps in [("own.profdb", 5), *([(TRACE, 12)] if under_run else [])]:
        assert calls(trace)["step"] == steps and calls(trace)["relu_kernel"] == 3 * steps
        info = report("info", trace=trace)
        assert (info["dropped_events"], info["warnings"]) == (0, [])
        assert query("select max(value) from counter where name = 'step_seconds_count'", trace) == [
            (12 if steps == 12 else 8,)
        ]
        view = report("summary", "--view", "executor", trace=trace)
        assert {one["placement"] for one in view["operators"]} == {"host", "opencl:0"}
        assert view["tuning_caches"][0]["size"] == 6
        assert len(report("summary", "--view", "artifacts", trace=trace)["rows"]) == 12

    assert "wrote" in prof("export", "own.profdb", "-o", "kernels/").stderr
    group = Path("kernels/opencl_0/matmul_96_kernel")
    assert sorted(os.listdir(group)) == [
        "group.json",
        "ir.input.txt",
        "ir.optimized.txt",
        "source.cl",
    ]
    assert "i < 96" in (group / "source.cl").read_text()
    assert json.loads((group / "group.json").read_text())["cache"] == "miss"
    assert (
        "--force" in prof("export", "own.profdb", "--artifacts", "-o", "kernels", status=2).stderr
    )


@needs_opencl
def test_a_run_chooses_its_artifacts_and_no_device_holds_for_a_program_with_the_library():
    prof("run", "--artifacts", "IR", "-o", TRACE, "--", EXECUTOR, 1)
    assert query("select distinct kind from artifact") == [("ir",)]
    prof("run", "--no-device", "--force", "-o", TRACE, "--", EXECUTOR, 1)
    assert query("select count(*) from span where kind in ('kernel', 'runtime')") == [(0,)]


def test_metrics_reach_their_last_values_in_a_process_and_its_child():
    record(SCENARIOS, "metrics", 10)
    assert query(
        "select max(value) from counter where name = 'done' group by process order by process"
    ) == [(20,), (11,)]


@needs_nvtx
def test_scopes_are_mirrored_to_another_tool_recorded_or_not():
    environment = {**os.environ, "NVTX_INJECTION64_PATH": str(PRINTER)}
    expected = "push outer\n" + 2 * "push work\npop\n" + "pop\npush by hand ff00ff00\npop\n"
    assert run(SCENARIOS, "mirror", env=environment).stdout == expected
    assert record(SCENARIOS, "mirror", env=environment).stdout == expected
    assert calls() == {"before": 1, "outer": 1, "work": 3}
    assert query("select args, finished from span where name = 'outer'") == [('{"n":1}', 1)]


@needs_nvtx
def test_a_mirrored_scope_is_recorded_once():
    record(SCENARIOS, "mirror")
    assert calls() == {"before": 1, "outer": 1, "work": 3, "by hand": 1}
    assert report("info")["dropped_events"] == 0
