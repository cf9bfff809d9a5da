"""The CUDA plug-in, on the stand-in for CUPTI and the driver."""

import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import BIN, BUILD, SOURCE, TRACE, calls, prof, query, record, report, run, unsanitized

PROGRAM = BIN / "stand-in-scenarios"
pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="this build found no CUPTI 13")

LAUNCHES = (
    "select g.name, c.name, count(*) from kernel k join span s on s.id = k.span"
    " join span c on c.id = s.parent join span g on g.id = c.parent group by 1, 2"
)


def cuda(*arguments, acts="", status=0, **variables):
    environment = {**os.environ, "STAND_IN": acts, **variables}
    return record(PROGRAM, *arguments, status=status, env=environment)


def losses():
    return dict(query("select cause, sum(count) from loss group by 1"))


def kernels(trace=TRACE):
    return query("select count(*) from kernel", trace)[0][0]


def cupti_12():
    found = list(Path(sys.prefix).glob("lib/*/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12"))
    if not found:
        pytest.skip("the wheel nvidia-cuda-cupti-cu12 is not installed")
    return {"STAND_IN_REAL_CUPTI": str(found[0])}


@pytest.mark.parametrize("library", [dict, cupti_12], ids=["13", "12"])
def test_all_work_is_on_its_stream_under_its_call_and_scope(library):
    cuda("known", **library())
    assert query(LAUNCHES) == [
        ("main", "cudaLaunchKernel", 100),
        ("replay", "cudaGraphLaunch", 30),
        ("worker", "cudaLaunchKernel", 100),
    ]
    assert query("select name, count(*) from kernel group by 1") == [("tiny(long long)", 230)]
    assert query("select name from track where kind = 'stream' order by 1") == [
        ("cuda:0 stream 13",),
        ("cuda:0 stream 19",),
    ]
    assert query(
        "select distinct device, stream, block_x, registers_per_thread, blocks_per_sm,"
        " warps_per_sm,"
        " occupancy from kernel where grid_x = 264"
    ) == [(0, 13, 256, 32, 2, 16, 1)]
    assert query(
        "select s.name, c.name, direction, bytes, round(gb_per_s) from transfer t"
        " join span s on s.id = t.span join span c on c.id = s.parent order by t.start_ns"
    ) == [
        ("Memcpy HtoD (Pageable -> Device)", "cudaMemcpyAsync", "HtoD", 1 << 20, 16),
        ("Memset (Device)", "cudaMemsetAsync", None, 2 << 20, 512),
        ("Memcpy DtoD (Device -> Device)", "cudaMemcpyAsync", "DtoD", 1 << 19, 16),
        ("Memcpy DtoH (Device -> Pageable)", "cudaMemcpyAsync", "DtoH", 1 << 18, 16),
    ]
    assert query(
        "select json_extract(args, '$.captured_in'), count(*)"
        " from span where kind = 'kernel' group by 1"
    ) == [(None, 200), ("attention", 20), ("norm", 10)]
    assert query(
        "select allocator, bytes, free_ns > alloc_ns, s.name from allocation a"
        " join span s on s.id = a.span order by alloc_ns"
    ) == [("cuda device", 1 << 20, 1, "cudaMalloc"), ("cuda device", 2 << 20, 1, "cudaMallocAsync")]
    assert query(
        "select json_extract(i.args, '$.stream'), s.name"
        " from instant i join span s on s.id = i.span"
        " where i.name = 'Stream Wait Event'"
    ) == [(19, "cudaStreamWaitEvent")]
    info = report("info", "--check")
    assert (info["dropped_events"], info["warnings"], info["unfinished_spans"]) == (0, [], 0)
    assert info["devices"][0]["properties"]["compute_capability"] == [9, 0]
    assert query("select distinct name, value from counter where name like 'cuda%' order by 1") == [
        ("cuda:0.busy_percent", 42),
        ("cuda:0.used_bytes", 1 << 30),
    ]


def test_a_drifting_device_clock_keeps_work_between_its_launch_and_its_wait():
    cuda("rounds", 15_000)
    # The stand-in starts work 2 us after the call, which unmapped drift would soon swamp.
    assert query(
        "select min(k.start_ns - c.start_ns) > 0, count(*) from span k"
        " join span c on c.id = k.parent where k.kind = 'kernel'"
    ) == [(1, 15_000)]
    assert query(
        "select count(*) from span w join span k where w.name = 'cudaDeviceSynchronize'"
        " and k.kind = 'kernel'"
        " and k.start_ns < w.start_ns + w.duration_ns"
        " and k.start_ns + k.duration_ns > w.start_ns + w.duration_ns"
    ) == [(0,)]


def test_reports_add_up_device_time():
    cuda("known")
    rows = {row["name"]: row for row in report("summary")["rows"]}
    ((kernel_ns,),) = query("select sum(duration_ns) from kernel")
    assert rows["tiny(long long)"]["device_ns"] == kernel_ns
    assert sum(rows[name]["device_ns"] for name in ("main", "worker", "replay")) == kernel_ns
    assert report("summary", "--sort", "device")["rows"][0]["name"] == "transfers"
    assert [row["name"] for row in report("summary", "--view", "kernels")["rows"]] == [
        "tiny(long long)"
    ]
    assert (
        report("summary", "--view", "transfers")["rows"][0]["name"] == "HtoD (pageable to device)"
    )
    (device,) = report("summary", "--view", "devices")["rows"]
    assert (device["device"], device["kernels"], device["transfers"]) == ("cuda:0", 230, 4)
    assert (
        0 < device["busy_ns"] <= device["kernel_ns"] + device["transfer_ns"] < device["window_ns"]
    )
    assert "    tiny(long long)" in prof("tree", TRACE).stdout


def test_the_chrome_export_has_kinetos_names_and_an_arrow_to_each_kernel():
    cuda("known")
    prof("export", TRACE, "-o", "out.json")
    trace = json.loads(Path("out.json").read_text())
    assert trace["deviceProperties"][0]["numSms"] == 132
    spans = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    work = [e for e in spans if e["cat"] in ("kernel", "gpu_memcpy", "gpu_memset")]
    launches = {e["args"]["correlation"]: e for e in spans if e["cat"] == "cuda_runtime"}
    assert len(work) == 234 and all(e["pid"] == 0 and e["tid"] == e["args"]["stream"] for e in work)

    waits = {
        e["args"]["cuda_sync_kind"]: launches[e["args"]["correlation"]]["name"]
        for e in spans
        if e["cat"] == "cuda_sync"
    }
    assert waits["Context Sync"] == "cudaDeviceSynchronize"

    def place(event):
        return (event["pid"], event["tid"], event["ts"])

    ends = {(e["ph"], e["id"]): place(e) for e in trace["traceEvents"] if e.get("cat") == "ac2g"}
    arrows = Counter((ends["s", id], end) for (phase, id), end in ends.items() if phase == "f")
    assert arrows == Counter((place(launches[e["args"]["correlation"]]), place(e)) for e in work)


def test_calls_have_their_errors_and_a_failed_allocation_its_size():
    cuda("errors")
    failed = query("select name, args from span where args like '%error%' order by start_ns")
    assert [(name, json.loads(args)) for name, args in failed] == [
        ("cudaMalloc", {"bytes": 1 << 50, "error": 2, "error_text": "out of memory"}),
        ("cudaLaunchKernel", {"error": 9, "error_text": "invalid configuration"}),
        ("cudaStreamSynchronize", {"error": 700, "error_text": "illegal address"}),
    ]


def test_occupancy_allows_for_shared_memory_that_was_opted_in_to():
    expected = [float(line) for line in cuda("occupancy").stdout.split()]
    assert [
        value for (value,) in query("select occupancy from kernel order by start_ns")
    ] == expected


def test_buffers_that_fill_before_the_device_is_known_have_occupancy_too():
    cuda("launches", 30_000)
    assert query("select count(*), count(occupancy) from kernel") == [(31_000, 31_000)]


def test_streams_keep_their_number_in_each_process_of_an_export():
    cuda("children")
    prof("export", TRACE, "-o", "out.json")
    trace = json.loads(Path("out.json").read_text())
    work = [event for event in trace["traceEvents"] if event.get("cat") == "kernel"]
    assert len({event["pid"] for event in work}) == 2 and len(trace["deviceProperties"]) == 1
    assert all(event["tid"] == event["args"]["stream"] for event in work)


def test_launches_through_the_driver_alone():
    cuda("known", acts="driver_only")
    assert {call for _, call, _ in query(LAUNCHES)} == {"cuLaunchKernel", "cuGraphLaunch"}
    assert sum(count for *_, count in query(LAUNCHES)) == 230


def test_kernels_with_no_launch_are_kept():
    cuda("plain", 20, acts="orphans")
    assert query("select count(*), count(parent) from span where kind = 'kernel'") == [(20, 0)]


@pytest.mark.parametrize(
    ("acts", "cause"), [("zero_times", "device_time"), ("drops", "device_dropped")]
)
def test_records_that_cupti_spoils_are_counted(acts, cause):
    cuda("plain", 40, acts=acts)
    assert (kernels(), losses()) == (36, {cause: 4})


def test_cuptis_own_time_is_shown_as_overhead():
    cuda("plain", 1, acts="overhead")
    assert query("select name, duration_ns > 49000 from span where kind = 'overhead'") == [
        ("CUPTI: instrumenting kernels", 1)
    ]


def test_collecting_is_not_shown_as_overhead():
    cuda("slow_capture")
    assert (kernels(), query("select name from span where kind = 'overhead'")) == (110, [])


@pytest.mark.parametrize(
    ("acts", "reason"),
    [
        ("held", "Nsight Systems holds CUPTI"),
        ("held", "leave CUDA to it with prof run --no-device"),
        ("old_driver", "driver may be too old"),
        ("fatal", "detached itself"),
    ],
)
def test_without_cupti_the_host_side_is_recorded_and_the_trace_says_why(acts, reason):
    assert reason in cuda("plain", 5, acts=acts).stderr
    assert calls() == {"plain": 1} and reason in report("info")["warnings"][0]


@pytest.mark.parametrize(("number", "status"), [(0, 0), (15, 143), (9, 137)])
def test_a_death_after_the_work_loses_none_of_it(number, status):
    cuda("idle_death", number, status=status)
    assert kernels() == 1000


def test_a_kill_with_a_hung_kernel_keeps_the_rest_and_the_launch():
    cuda("hung_death", status=137)
    assert (kernels(), calls()["cudaLaunchKernel"]) == (1000, 1001)


def test_work_in_flight_at_exit_is_counted():
    cuda("unsynchronised", 2000)
    assert 0 < losses()["device_time"] == 2000 - kernels()


@unsanitized
def test_forked_children_neither_hang_nor_repeat_records():
    cuda("children")
    by_process = (
        "select count(*) from span s join track t on t.id = s.track"
        " where s.kind = 'kernel' group by t.process"
    )
    assert query(by_process) == [(100,), (100,)]


@pytest.mark.parametrize(("library", "traced"), [(dict, 0), (cupti_12, 50)], ids=["13", "12"])
def test_a_paused_run_records_from_start_to_stop(library, traced):
    environment = {**os.environ, "PROF_CUPTI_DUMP": ".", **library()}
    prof("run", "--paused", "-o", TRACE, "--", PROGRAM, "start_and_stop", env=environment)
    # Only the older CUPTI goes on tracing the kernels of the pauses.
    assert sum(dump.read_bytes().count(b"_Z4tinyx") for dump in Path().glob("*.cupti")) == traced
    assert calls() == {
        "cudaProfilerStart": 1,
        "cudaLaunchKernel": 20,
        "spin(long long)": 20,
        "cudaProfilerStop": 1,
    }
    prof("run", "-o", "whole.profdb", "--", PROGRAM, "start_and_stop")
    assert kernels("whole.profdb") == 70
    assert "nothing resumed" in prof("run", "--paused", "--", PROGRAM, "plain", 1).stderr


def test_pauses_come_and_go_while_another_thread_launches():
    prof("run", "--paused", "-o", TRACE, "--", PROGRAM, "pauses", 20)
    assert (calls()["spin(long long)"], losses()) == (140, {})


def test_no_device_leaves_cupti_alone():
    prof("run", "--no-device", "-o", TRACE, "--", PROGRAM, "plain", 5)
    assert calls() == {"plain": 1}


def test_raw_buffers_replay_to_the_same_work():
    cuda("known", PROF_CUPTI_DUMP=".")
    (dump,) = Path().glob("*.cupti")
    work = (
        "select name, kind, count(*) from span"
        " where kind in ('kernel', 'memcpy', 'memset') group by 1, 2"
    )
    environment = {**os.environ, "STAND_IN_REPLAY": str(dump)}
    prof("run", "-o", "replayed.profdb", "--", PROGRAM, "plain", 0, env=environment)
    assert query(work, "replayed.profdb") == query(work)


def test_buffers_from_a_real_gpu_replay():
    cuda("plain", 0, STAND_IN_REPLAY=str(SOURCE / "tests/cuda/buffers/known-h100-cupti13.cupti"))
    assert query(
        "select name, stream, grid_x, block_x, registers_per_thread, occupancy, count(*),"
        " min(duration_ns) > 500 and max(duration_ns) < 5000 from kernel group by 1, 2, 3"
    ) == [
        ("tiny(long long)", 13, 1, 32, 16, 0.5, 30, 1),
        ("tiny(long long)", 13, 264, 256, 16, 1, 100, 1),
        ("tiny(long long)", 14, 1, 32, 16, 0.5, 100, 1),
    ]
    assert query(
        "select s.name, bytes from transfer t join span s on s.id = t.span order by t.start_ns"
    ) == [
        ("Memcpy HtoD (Pageable -> Device)", 1 << 20),
        ("Memset (Device)", 2 << 20),
        ("Memcpy DtoD (Device -> Device)", 1 << 19),
        ("Memcpy DtoH (Device -> Pageable)", 1 << 18),
    ]
    assert query("select bytes, free_ns > alloc_ns from allocation order by alloc_ns") == [
        (1 << 20, 1),
        (2 << 20, 1),
    ]
    assert losses() == {}


def test_prof_devices_describes_a_gpu():
    environment = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "stand-in")}
    assert "cuda can be traced" in prof("devices", env=environment).stdout
    device = json.loads(prof("devices", "cuda:0", "--json", env=environment).stdout)
    assert (device["name"], device["sm_count"], device["driver_version"]) == (
        "Stand-in GPU",
        132,
        "580.00",
    )
    assert (device["memory_bytes"], device["used_bytes"], device["busy_percent"]) == (
        80 << 30,
        1 << 30,
        42,
    )


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a driver")
@pytest.mark.skipif(not (BIN / "prof-sample-streams").exists(), reason="this build found no nvcc")
def test_a_real_cuda_program_without_a_driver():
    result = record(BIN / "prof-sample-streams", status=1)
    assert result.stderr.startswith("CUDA: ") and "there is no NVIDIA driver" in result.stderr
    assert "cuda cannot be traced" in prof("devices").stdout


@unsanitized
def test_gpu_check_passes_on_the_stand_in_and_fails_when_records_are_lost():
    run(SOURCE / "scripts/gpu-check", "--pack-from", BUILD, "kit")
    environment = {**os.environ, "GPU_CHECK_PROGRAM": str(PROGRAM), "GPU_CHECK_PYTHON": "false"}
    lines = run("kit/gpu-check", "out", env=environment).stdout.splitlines()
    assert sum(line.startswith("pass") for line in lines) >= 20
    assert list(Path("out").glob("known-*.cupti")) and list(Path("out").glob("errors/*.cupti"))
    # The stand-in has no activity records of calls.
    assert sum(line.endswith("kernels by call: none=230") for line in lines) == 2
    failed = run("kit/gpu-check", "out2", env={**environment, "STAND_IN": "drops"}, status=1)
    assert "FAIL  known work" in failed.stdout


def with_own_profiler(*arguments, launcher=run, **variables):
    library = str(BUILD / "lib/libprof-collector.so")
    launcher(PROGRAM, *arguments, env={**os.environ, "PROF_LIBRARY": library, **variables})
    return sorted(Path().glob("stand-in-scenarios*.profdb"))


@pytest.mark.parametrize("launcher", [run, record])
@pytest.mark.parametrize("library", [dict, cupti_12], ids=["13", "12"])
def test_a_profiler_gets_its_own_kernels_each_time_and_waits_for_them(library, launcher):
    traces = with_own_profiler("embedded", 20, launcher=launcher, **library())
    assert len(traces) == 3
    for trace in traces:
        assert query(
            "select k.name, count(s.parent), count(occupancy) from kernel k"
            " join span s on s.id = k.span group by 1",
            trace,
        ) == [("spin(long long)", 20, 20)]
        info = report("info", trace=trace)
        assert (info["dropped_events"], info["devices"][0]["name"]) == (0, "Stand-in GPU")
    if launcher is record:
        assert (kernels(), losses()) == (120, {})


def test_a_profiler_leaves_it_to_the_program_to_start_cuda():
    (trace,) = with_own_profiler("embedded_early", 7)
    assert kernels(trace) == 7


@pytest.mark.parametrize("launcher", [run, record])
def test_a_profiler_counts_work_that_outlasts_its_wait(launcher):
    (trace,) = with_own_profiler("embedded_hang", launcher=launcher)
    assert (kernels(trace), report("info", trace=trace)["dropped_events"]) == (0, 1)


def test_modules_are_attached_and_a_kernel_leads_to_its_own():
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")
    if nvcc is None:
        pytest.skip("there is no nvcc to make a cubin with")
    Path("tiny.cu").write_text(
        "__device__ __noinline__ int helper(int x) { return 3 * x; }\n"
        "__global__ void tiny(long long x) { *(int*)x = helper(x); }\n"
    )
    run(nvcc, "-cubin", "-arch=sm_90", "tiny.cu")
    cuda("modules", STAND_IN_CUBIN="tiny.cubin")
    assert query("select device, name, architecture, kernels from kernel_group") == [
        ("cuda:0", "module 5", "sm_90", '["tiny(long long)"]'),
        ("cuda:0", "failed module 1", "", "[]"),
    ]
    assert query("select kernel_group, kind, failure from artifact") == [
        (1, "ptx", None),
        (1, "binary", None),
        (2, "ptx", None),
        (2, "binary", "CUDA error 218"),
    ]
    prof("export", TRACE, "--artifacts", "-o", "out")
    assert Path("out/cuda_0/module_5/binary.cubin").read_bytes() == Path("tiny.cubin").read_bytes()
