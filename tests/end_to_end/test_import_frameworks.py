"""Chrome JSON from Paddle, JAX, TensorFlow and ONNX Runtime.

The fixtures were recorded on a CPU. The GPU's events here follow each producer's source.
"""

import gzip
import json
import os
import re
from pathlib import Path

import pytest
from harness import SOURCE, prof, query, report

FIXTURES = SOURCE / "tests/import/fixtures"
PADDLE = FIXTURES / "paddle.json.gz"
JAX = FIXTURES / "jax.json.gz"
ONNX = FIXTURES / "onnx-runtime.json.gz"
MADE = "made.json"
WORK = (
    "select s.name, s.kind, p.name, t.name from span s join track t on t.id = s.track "
    "left join span p on p.id = s.parent where t.kind = 'stream' order by s.start_ns, s.kind"
)


def public(name):
    folder = os.environ.get("PROF_TEST_TRACES")
    if not folder:
        pytest.skip("PROF_TEST_TRACES does not name a folder of public traces")
    path = Path(folder) / f"{name}.json.gz"
    return path, json.loads((path.parent / "expected.json").read_text())["files"][path.name]


def write(*events, **header):
    Path(MADE).write_text(json.dumps({**header, "traceEvents": events}))


def span(name, pid, tid, start, duration, category="", /, **args):
    place = {"pid": pid, "tid": tid, "ts": start, "dur": duration}
    return {"ph": "X", "name": name, "cat": category, **place, "args": args}


def named(name, pid, tid=None):
    what = {"name": "process_name"} if tid is None else {"name": "thread_name", "tid": tid}
    return {"ph": "M", "pid": pid, "args": {"name": name}, **what}


def args_of(name, trace=MADE):
    return json.loads(query(f"select args from span where name = '{name}'", trace)[0][0])


def summary(trace):
    return {row["name"]: row for row in report("summary", trace=trace)["rows"]}


def devices(trace):
    return report("summary", "--view", "devices", trace=trace)["rows"]


@pytest.mark.parametrize("path", [PADDLE, JAX, ONNX], ids=lambda path: path.name)
def test_each_complete_event_is_a_span(path):
    document = json.loads(gzip.decompress(path.read_bytes()))
    events = document["traceEvents"] if isinstance(document, dict) else document
    durations = [round(event["dur"] * 1000) for event in events if event.get("ph") == "X"]
    assert query("select count(*), sum(duration_ns) from span", path) == [
        (len(durations), sum(durations))
    ]
    info = report("info", trace=path)
    assert (len(info["processes"]), info["warnings"]) == (1, [])


def paddle_table(title):
    """Its rows as (indent, name, calls, total in ns)."""
    text = (FIXTURES / "paddle-summary.txt").read_text()
    table = re.split(r"-[A-Za-z]+ Summary", text.split(f"-{title} Summary-")[1])[0]
    rows = re.findall(r"^( *)(\S.*?) {2,}(\d+) +([\d.]+) ", table, re.MULTILINE)
    return [(len(indent), name, int(calls), float(us) * 1000) for indent, name, calls, us in rows]


def test_paddles_operators_are_as_in_its_own_summary():
    ours = {
        (parent, name): (calls, total)
        for parent, name, calls, total in query(
            "select iif(s.kind = 'operator', null, p.name), s.name, count(*), sum(s.duration_ns) "
            "from span s left join span p on p.id = s.parent "
            "where 'operator' in (s.kind, p.kind) group by 1, 2",
            PADDLE,
        )
    }
    theirs, operator = {}, None
    for indent, name, calls, total in paddle_table("Operator"):
        theirs[operator if indent else None, name] = (calls, pytest.approx(total, abs=20))
        operator = operator if indent else name
    assert len(theirs) > 30
    assert ours == theirs


def test_paddles_phases_are_as_in_its_own_summary():
    kinds = {"ProfileStep": "step", "Dataloader": "data_load", "Forward": "forward"}
    kinds |= {"Backward": "backward", "Optimization": "optimize"}
    theirs = {
        kinds[name]: (calls, pytest.approx(total, abs=20))
        for _, name, calls, total in paddle_table("Model")
    }
    outermost = query(
        "select s.kind, count(*), sum(s.duration_ns) from span s left join span p "
        f"on p.id = s.parent where s.kind in {tuple(kinds.values())} and p.kind is not s.kind "
        "group by 1",
        PADDLE,
    )
    assert {kind: (calls, total) for kind, calls, total in outermost} == theirs
    ((_, name, calls, total),) = paddle_table("UserDefined")
    row = summary(PADDLE)[name]
    assert (row["kind"], row["calls"]) == ("python_scope", calls)
    assert row["total_ns"] == pytest.approx(total, abs=20)


def test_paddles_python_and_native_spans_are_one_thread():
    assert query(
        "select distinct p.name, t.name from span s join span p on p.id = s.parent "
        "join track t on t.id = s.track where s.name = 'backward'",
        PADDLE,
    ) == [("Gradient Backward", "MainThread")]


def test_paddles_peak_memory_is_as_in_its_own_summary():
    text = (FIXTURES / "paddle-summary.txt").read_text()
    (allocator,) = json.loads(prof("mem", "stats", PADDLE, "--json").stdout)["allocators"]
    assert f"Peak Allocated Memory: {allocator['peak_allocated_bytes']}\n" in text
    count, size = re.search(r"matmul_grad kernel launch +Allocated +(\d+) +0 +(\d+)", text).groups()
    assert query(
        "select count(*), sum(bytes) from allocation where scope = 'matmul_grad kernel launch'",
        PADDLE,
    ) == [(int(count), int(size))]


def test_paddle_on_a_gpu():
    def paddle(name, pid, tid, start, duration, category, **args):
        times = {"start_time": f"{start - 100:.3f} us", "end_time": ""}
        name = f"{name}[{duration:.3f} us]"
        return span(name, pid, tid, int(start), duration, category, **times, **args)

    def memory(category, change, allocated, reserved):
        totals = {"current_allocated": allocated, "current_reserved": reserved}
        args = {"place": "Place(gpu:1)", "addr": "4096", "increase_bytes": change, **totals}
        where = {"pid": 9, "tid": "9(C++)", "ts": 100}
        return {"ph": "i", "name": "[memory]", "cat": category, **where, "args": args}

    inputs = {"input_shapes": {"X": [[8, 64]], "Y": [[64, 32]]}}
    inputs["input_dtypes"] = {"X": ["FP32"], "Y": ["FP16"]}
    launch, copy = {"correlation id": 5}, {"correlation id": 6}
    write(
        paddle("matmul", 9, "9(C++)", 100.5, 9.2, "Operator", **inputs),
        memory("ReservedAllocate", 1024, 0, 1024),
        memory("Allocate", 256, 256, 1024),
        paddle("cudaLaunchKernel", 9, "9(C++)", 101.9, 2, "CudaRuntime", **launch),
        paddle("gemm<a[2]>", 1, 7, 105, 30, "Kernel", grid=[4, 1, 1], stream=7, **launch),
        paddle("cudaMemcpy", 9, "9(C++)", 109.1, 0.5, "CudaRuntime", **copy),
        paddle("MEMCPY_DtoH", 1, 7, 140, 2, "Memcpy", bytes=64, stream=7, **copy),
        deviceProperties=[{"id": 1, "name": "V100", "smCount": 80, "warpSize": 32}],
    )
    assert query(WORK, MADE) == [
        ("gemm<a[2]>", "kernel", "cudaLaunchKernel", "cuda:1 stream 7"),
        ("MEMCPY_DtoH", "memcpy", "cudaMemcpy", "cuda:1 stream 7"),
    ]
    assert args_of("matmul") == {"shapes": [[8, 64], [64, 32]], "dtypes": ["FP32", "FP16"]}
    assert summary(MADE)["matmul"]["device_ns"] == 32_000
    assert query("select device, grid_x from kernel", MADE) == [(1, 4)]
    assert query("select direction, bytes from transfer", MADE) == [("DtoH", 64)]
    assert query("select name, json_extract(properties, '$.sm_count') from device", MADE) == [
        ("V100", 80)
    ]
    assert query("select device, bytes, scope from allocation", MADE) == [(1, 256, "matmul")]
    assert query("select max(reserved_bytes) from memory_event", MADE) == [(1024,)]


def steps(trace):
    return query(
        "select s.name, json_extract(args, '$.step') from span s join track t on t.id = s.track "
        "where s.kind = 'step' and t.kind = 'step' order by start_ns",
        trace,
    )


def test_jax_has_steps_operators_and_python_calls():
    assert steps(JAX) == [("train", 0), ("train", 1), ("train", 2)]
    rows = summary(JAX)
    assert (rows["dot"]["kind"], rows["dot"]["calls"]) == ("operator", 3)
    assert rows["update"]["kind"] == "scope"
    assert rows["profiler.py:271 stop_trace"]["kind"] == "python"


def test_xla_on_a_gpu():
    kernel = "regs:16 static_shared:0 dynamic_shared:512 grid:8,2,1 block:32,1,1 occ_pct:50"
    copy = "kind_src:pinned kind_dst:device size:5000000000 dest:0 async:1"
    write(
        named("/device:GPU:1", 2),
        named("Stream #14(Compute,MemcpyH2D)", 2, 14),
        named("XLA Modules", 2, 99),
        named("/host:CPU", 701),
        span("MatMul", 701, 1, 0, 9, is_eager="0", shape="(float[8,64];half[])"),
        span("cuLaunchKernel", 701, 1, 1, 2, correlation_id="5"),
        span("fusion", 2, 14, 10, 30, correlation_id="5", kernel_details=kernel),
        span("jit_update", 2, 99, 10, 50),
        span("MemcpyH2D", 2, 14, 41, 4, correlation_id="6", memcpy_details=copy),
        span("Memset", 2, 14, 50, 1, memset_details="kind:device num_bytes:16 async:1"),
    )
    assert [row[:3] for row in query(WORK, MADE)] == [
        ("jit_update", "device_scope", None),
        ("fusion", "kernel", "cuLaunchKernel"),
        ("MemcpyH2D", "memcpy", None),
        ("Memset", "memset", None),
    ]
    assert [row["busy_ns"] for row in devices(MADE)] == [35_000]
    assert query(
        "select device, stream, grid_y, block_x, dynamic_shared_bytes, occupancy from kernel", MADE
    ) == [(1, 14, 2, 32, 512, 0.5)]
    assert query("select direction, source, target, bytes from transfer", MADE) == [
        ("HtoD", "pinned", "device", 5_000_000_000),
        (None, None, "device", 16),
    ]
    args = args_of("MatMul")
    assert (args["shapes"], args["dtypes"]) == ([[8, 64], []], ["float", "half"])


def test_a_tpus_ops_are_its_work():
    write(
        named("/device:TPU:0", 3),
        named("XLA Ops", 3, 1),
        named("Steps", 3, 2),
        span("fusion.1", 3, 1, 10, 30),
        span("0", 3, 2, 0, 50),
    )
    assert query("select name, duration_ns from kernel", MADE) == [("fusion.1", 30_000)]
    assert query("select type from device", MADE) == [("tpu",)]


def test_tensorflow2_has_operators_and_no_idle_gpus():
    path, expected = public("tensorflow2-profiler")
    assert query("select count(*) from span", path) == [(expected["spans"],)]
    rows = summary(path)
    assert (rows["DecodePng"]["kind"], rows["DecodePng"]["calls"]) == ("operator", 64)
    assert rows["Iterator::TFRecord"]["kind"] == "data_load"
    assert steps(path) == [("FunctionRun", 0)]
    assert devices(path) == []


def test_tensorflow1_counts_its_work_once():
    path, expected = public("tensorflow1-timeline")
    assert query("select count(*) from span", path) == [(expected["spans"],)]
    # The rows of stream:all and memcpy have 4,789 and 21 events.
    (device,) = devices(path)
    assert device["kernels"] + device["transfers"] == 4789 + 21
    assert query(
        "select sum(duration_ns) from span where kind in ('kernel', 'memcpy')", path
    ) == query("select sum(duration_ns) from span where kind = 'device_scope'", path)
    assert len(report("info", trace=path)["processes"]) == 1


def test_tensorflow1_joins_work_to_its_node():
    def op(name, pid, start, node):
        return span(name, pid, 0, start, 5, "Op", name=node, op=name)

    write(
        named("/job:localhost/replica:0/task:0/gpu:0 Compute", 1),
        named("/gpu:0/stream:13 Compute", 3),
        named("/gpu:0/stream:all Compute", 5),
        op("Relu", 3, 30, "a/Relu"),
        op("Relu", 5, 30, "a/Relu"),
        op("MEMCPYHtoD", 3, 40, "edge_1"),
        op("Relu", 1, 0, "a/Relu"),
        op("Relu", 1, 10, "b/Relu"),
    )
    assert query(
        "select s.kind, json_extract(p.args, '$.name') from span s left join span p "
        "on p.id = s.parent where s.kind != 'operator' order by 1",
        MADE,
    ) == [("device_scope", None), ("kernel", "a/Relu"), ("memcpy", None)]
    assert [row["busy_ns"] for row in devices(MADE)] == [10_000]


def test_onnx_runtime_has_runs_operators_and_shapes():
    assert steps(ONNX) == [("model_run", 0), ("model_run", 1), ("model_run", 2)]
    assert query(
        "select name, json_extract(args, '$.node'), json_extract(args, '$.shapes'), "
        "json_extract(args, '$.dtypes[0]'), count(*) from span where kind = 'operator' "
        "group by 1, 2 order by min(start_ns)",
        ONNX,
    ) == [
        ("MatMul", "first", "[[8,64],[64,32]]", "float", 3),
        ("Relu", "activation", "[[8,32]]", "float", 3),
        ("MatMul", "second", "[[8,32],[32,4]]", "float", 3),
    ]
    assert query(
        "select max(value) from counter where name = 'CPUExecutionProvider.reserved_bytes'", ONNX
    ) == [(1 << 20,)]


def test_onnx_runtime_on_a_gpu():
    def work(name, start, size, **args):
        sides = {f"{part}_{axis}": size for part in ("grid", "block") for axis in "xyz"}
        return span(name, -1, -1, start, 4, "Kernel", stream="7", **sides, **args)

    cuda = {"provider": "CUDAExecutionProvider"}
    write(
        span("a_fence_before", 9, 9, 0, 0, "Node", op_name="Conv"),
        span("a_kernel_time", 9, 9, 1, 5, "Node", op_name="Conv", **cuda),
        work("conv", 20, "2", op_name="Conv"),
        span("b_kernel_time", 9, 9, 7, 5, "Node", op_name="MemcpyToHost", **cuda),
        work("MemcpyDeviceToHost", 30, "-1", op_name="MemcpyToHost"),
        work("stray", 40, "1"),
    )
    assert query(WORK, MADE) == [
        ("conv", "kernel", "Conv", "cuda:0 stream 7"),
        ("MemcpyDeviceToHost", "memcpy", "MemcpyToHost", "cuda:0 stream 7"),
        ("stray", "kernel", None, "cuda:0 stream 7"),
    ]
    assert query("select grid_x, block_z from kernel where name = 'conv'", MADE) == [(2, 2)]
    assert query("select direction from transfer", MADE) == [("DtoH",)]
    assert summary(MADE)["fence_before"]["kind"] == "operator_phase"
