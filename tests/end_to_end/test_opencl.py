"""The OpenCL layer, on a real implementation."""

import json
import os
import sys

import pytest
from harness import BIN, TRACE, calls, prof, query, record, report, run, unsanitized

PROGRAM = BIN / "opencl-user"
pytestmark = [
    pytest.mark.skipif(not PROGRAM.exists(), reason="this build found no OpenCL"),
    unsanitized,
]


def test_kernels_transfers_buffers_and_source():
    assert record(PROGRAM, "transfers").stdout == run(PROGRAM, "transfers").stdout
    assert query("select name, count(*), device, stream, grid_x, grid_y, block_x from kernel") == [
        ("increment", 10, 0, 1, 16, 1, 64)
    ]
    assert query(
        "select c.name, direction, bytes from transfer t join span s on s.id = t.span"
        " join span c on c.id = s.parent order by c.start_ns"
    ) == [
        ("clEnqueueWriteBuffer", "HtoD", 4096),
        ("clEnqueueFillBuffer", None, 8192),
        ("clEnqueueCopyBuffer", "DtoD", 2048),
        ("clEnqueueReadBuffer", "DtoH", 1024),
        ("clEnqueueMapBuffer", "DtoH", 64),
        ("clEnqueueUnmapMemObject", "HtoD", 64),
        ("clEnqueueWriteImage", "HtoD", 128),
    ]
    assert query("select sum(bytes) from transfer where 'mapped' in (source, target)") == [(128,)]
    assert query(
        "select allocator, bytes, free_ns is not null from allocation order by alloc_ns"
    ) == [
        ("opencl device", 4096, 0),
        ("opencl device", 8192, 1),
        ("opencl array", 128, 0),
        ("opencl array", 64, 0),
        ("opencl managed", 512, 1),
    ]
    args = {
        name: json.loads(text)
        for name, text in query("select name, args from span order by start_ns")
    }
    [(program, source)] = query(
        "select program, content from artifact join kernel_group g on g.id = kernel_group"
    )
    assert program == args["increment"]["program"]
    assert source.endswith("values) { ++values[get_global_id(0)]; }")
    assert args["clBuildProgram"] == {
        "program": args["increment"]["program"],
        "options": "-DUNUSED",
    }
    assert args["clCreateBuffer"] == {
        "bytes": 1 << 50,
        "error": -61,
        "error_text": "CL_INVALID_BUFFER_SIZE",
    }
    assert args["clEnqueueNDRangeKernel"]["error_text"] == "CL_INVALID_WORK_DIMENSION"
    info = report("info")
    assert (info["dropped_events"], info["warnings"]) == (0, [])
    assert (
        info["devices"][0]["name"]
        == json.loads(prof("devices", "opencl:0", "--json").stdout)["name"]
    )


def test_the_program_cannot_tell_that_profiling_is_on():
    assert record(PROGRAM, "introspect").stdout == run(PROGRAM, "introspect").stdout
    assert query("select count(distinct stream) from kernel") == [(3,)]


def test_durations_are_the_devices_and_work_lies_between_its_call_and_its_wait():
    own_total = int(record(PROGRAM, "profiled_loop", 5000).stdout.split()[1])
    assert query(
        "select sum(duration_ns) from (select duration_ns"
        " from kernel order by start_ns limit -1 offset 1)"
    ) == [(own_total,)]
    assert query(
        "select count(*), sum(k.start_ns < c.start_ns)"
        " from span k join span c on c.id = k.parent where k.kind = 'kernel'"
    ) == [(5001, 0)]
    waits = [
        end
        for (end,) in query(
            "select start_ns + duration_ns from span where name = 'clFinish' order by 1"
        )
    ]
    ends = [end for (end,) in query("select start_ns + duration_ns from kernel order by 1")]
    assert all(end <= wait for end, wait in zip(ends[::100], waits, strict=True))


def test_a_kill_loses_nothing_that_the_program_waited_for():
    record(PROGRAM, "killed_loop", 1000, status=137)
    assert calls()["increment"] == 1001


def test_work_that_never_runs_is_counted():
    record(PROGRAM, "never_runs")
    assert query("select cause, count from loss") == [("device_unfinished", 1)]


def test_no_device_adds_no_layer_and_other_layers_stay():
    prof("run", "--no-device", "-o", TRACE, "--", PROGRAM, "transfers")
    assert calls() == {}
    environment = {**os.environ, "OPENCL_LAYERS": "theirs.so"}
    layers = prof("run", "--", "sh", "-c", "echo $OPENCL_LAYERS", env=environment).stdout
    assert layers.startswith("theirs.so:") and layers.endswith("libprof-opencl.so\n")


def test_the_sample_executor_puts_its_kernels_under_its_operators():
    record(BIN / "prof-sample-executor", 3)
    rows = {row["name"]: row for row in report("summary")["rows"]}
    kernels = [rows[f"matmul_{inner}_kernel"] for inner in (16, 96, 128, 192)]
    assert sum(kernel["calls"] for kernel in kernels) == rows["matmul"]["calls"] == 45
    assert rows["matmul"]["device_ns"] > sum(kernel["total_ns"] for kernel in kernels) > 0
    assert rows["softmax"]["device_ns"] == 0


def test_pyopencl_whose_own_loader_unloads_the_driver_at_exit():
    program = """
import numpy, pyopencl as cl, pyopencl.array
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
values = cl.array.to_device(queue, numpy.ones(64, numpy.float32))
print((values + values + values).get()[0])
source = cl.Program(queue.context, "kernel void linked() {}").compile(options="-DONE=1")
cl.link_program(queue.context, [source]).linked(queue, (1,), None).wait()
"""
    result = record(sys.executable, "-c", program, env={**os.environ, "PYOPENCL_NO_CACHE": "1"})
    assert result.stdout == "3.0\n"
    assert query("select name, count(*) from kernel group by 1") == [("axpbyz", 2), ("linked", 1)]
    assert query("select args like '%-DONE=1%' from span where name = 'clCompileProgram'") == [(1,)]
    assert query(
        "select k.name from span k join span l on json_extract(l.args, '$.program') ="
        " json_extract(k.args, '$.program') where k.kind = 'kernel' and l.name = 'clLinkProgram'"
    ) == [("linked",)]
