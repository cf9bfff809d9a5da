"""prof.profile(), and allocators, metrics and timers from Python."""

import gc
import shutil
import sys
import threading
import weakref
from pathlib import Path

import harness
import pytest
from package import command_of, prof, rows, script

STEPS = "select args ->> 'step' from span where kind = 'step'"


def test_a_schedule_hands_each_round_to_the_callback():
    seen = []
    schedule = prof.Schedule(skip=1, closed=2, warm_up=1, record=2, repeat=2)

    def on_result(trace):
        assert threading.current_thread() is not threading.main_thread()
        seen.append((trace.path.name, [step for (step,) in trace.query(STEPS)]))

    with prof.profile("steps.profdb", schedule=schedule, on_result=on_result) as recording:
        assert recording.active
        for _ in range(20):
            prof.step()
    assert seen == [("steps.profdb", [4, 5]), ("steps.2.profdb", [9, 10])]
    assert recording.trace.path == Path("steps.2.profdb").resolve() and not recording.active


def test_stop_raises_what_the_callback_raised():
    recording = prof.profile(on_result=lambda trace: {}["missing"])
    recording.start()
    with pytest.raises(KeyError, match="missing"):
        recording.stop()
    assert not recording.active


def test_options_reach_the_recording():
    with prof.profile(level="all", details=False) as recording, prof.scope("x", level="all", n=1):
        pass
    assert rows(recording, "select args from span where name = 'x'") == [("{}",)]
    with prof.profile("end.profdb", keep_last=8_000_000, slow_step=60):
        prof.trigger("look")
    assert len(list(Path().glob("end*.profdb"))) == 2


def test_failures_are_errors_in_pythons_words():
    Path("taken.profdb").touch()
    with pytest.raises(prof.Error, match=r"taken\.profdb exists.*replace=True$"):
        prof.profile("taken.profdb").start()
    with pytest.raises(prof.Error, match="keep_last"):
        prof.profile(slow_step=1)
    with pytest.raises(ValueError, match="operator"):
        prof.profile(level="some")
    with prof.profile("taken.profdb", replace=True) as recording:
        with pytest.raises(prof.Error, match="another"):
            prof.profile().start()
        with pytest.raises(prof.Error, match="once it has stopped"):
            _ = recording.trace
    recording.start()
    recording.reset()
    assert not Path("taken.profdb").exists()


def test_a_recording_of_nothing_has_reports():
    with prof.profile(schedule=prof.Schedule(skip=5)) as recording:
        pass
    assert "recorded nothing" in recording.trace.info()["warnings"][0]


def test_a_profile_that_is_left_active_is_closed_at_exit():
    source = """
        prof.profile("run.profdb", on_result=lambda trace: print(trace.info()["complete"])).start()
        prof.instant("last")
        raise KeyboardInterrupt
    """
    assert script(source, status=-2).stdout == "True\n"
    assert harness.query("select name from instant") == [("last",)]


def test_a_forked_child_leaves_the_recording_to_its_parent():
    source = """
        import os
        with prof.profile("run.profdb", on_result=lambda trace: print("result")), prof.scope("x"):
            child = os.fork()
            prof.instant("parent" if child else "child")
            if child: print(os.waitpid(child, 0)[1])
    """
    assert script(source).stdout == "0\nresult\n"
    assert harness.query("select name from instant") == [("parent",)]


def test_stepping_while_another_thread_stops_does_not_deadlock():
    source = """
        import threading, time
        def keep_stepping():
            while True:
                prof.step()
                time.sleep(0)
        threading.Thread(target=keep_stepping, daemon=True).start()
        schedule = prof.Schedule(record=5)
        for _ in range(20):
            with prof.profile(schedule=schedule, on_result=lambda _: time.sleep(0.001)):
                time.sleep(0.01)
    """
    assert script(source).stderr == ""


def test_it_shares_the_recorder_of_another_installation():
    for folder in ("bin", "lib"):
        Path("other", folder).mkdir(parents=True)
    shutil.copy(harness.PROF, "other/bin")
    for library in (harness.BUILD / "lib").glob("libprof-*"):
        shutil.copy(library, "other/lib", follow_symlinks=False)
    source = """
        with prof.profile("own.profdb"), prof.scope("both"): pass
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libprof-tracer" in line})
    """
    command = ["other/bin/prof", "run", "--heap-sample", "1MiB", "-o", harness.TRACE, "--"]
    assert len(harness.run(*command, *command_of(source)).stdout.split()) == 1
    assert harness.calls()["both"] == harness.calls("own.profdb")["both"] == 1


def fragmented(name="pool", **options):
    pool = prof.Allocator(name, **options)
    pool.reserved(0x1000, 4096, pool="small")
    for address in range(0x1000, 0x2000, 1024):
        pool.allocated(address, 1024, tag="weights", requested_bytes=1000)
    pool.freed(0x1000)
    pool.freed(0x1800)
    return pool


def test_an_allocator_has_statistics_and_blocks():
    pool = fragmented(place="test:3")
    assert (pool.stats().allocated_bytes, pool.stats().peak_allocated_bytes) == (2048, 4096)
    assert "reserved_bytes=4096" in repr(prof.memory_stats("test:3"))
    prof.reset_peak("test:3")
    assert prof.memory_stats("test:3").peak_allocated_bytes == 2048
    used = pool.blocks(prof.BlockFilter.USED)
    assert [(block.address, block.tag, block.pool) for block in used] == [
        (0x1400, "weights", "small"),
        (0x1C00, "weights", "small"),
    ]
    assert (pool.largest_free_bytes(), pool.largest_free_bytes(2)) == (1024, 2048)
    assert pool.would_fit([1024, 1024]) and not pool.would_fit([2048])
    assert pool.predict(prof.Action.COMPACT, 2048).fits
    [report] = pool.report()
    assert (report.pool, report.fragmentation, report.free.histogram[10]) == ("small", 0.5, 2)
    assert "weights" in pool.dump()
    with pytest.raises(ValueError, match="nowhere"):
        prof.memory_stats("nowhere")


def test_the_oom_callback_runs_between_attempts():
    asked = []
    with prof.profile() as recording:
        pool = fragmented(max_retries=2)
        pool.set_oom_callback(lambda place, size: asked.append((place, size)) or 1)
        assert pool.with_retries(2048, lambda: 0 if asked else None) == 0
        assert pool.with_retries(2048, lambda: None) is None
    assert asked == [("host", 2048)] * 3
    assert [record.action for record in pool.history()] == ["oom_callback"] * 3
    assert recording.trace.mem_oom()["failures"][0]["verdict"] == "fragmentation"


def test_a_callbacks_failure_reaches_the_caller():
    pool = fragmented()
    pool.set_hook(prof.Action.OFFLOAD, lambda: {}["missing"])
    with pytest.raises(KeyError):
        pool.act(prof.Action.OFFLOAD)
    pool.set_hook(prof.Action.OFFLOAD, lambda: None)
    with pytest.raises(TypeError, match="bytes gained"):
        pool.act(prof.Action.OFFLOAD)
    pool.set_hook(prof.Action.OFFLOAD, None)
    assert pool.act(prof.Action.OFFLOAD) == 0


def test_an_allocator_with_a_lister_goes_with_its_owner():
    class Owner:
        def __init__(self):
            self.pool = prof.Allocator("listed", lister=self.blocks)

        def blocks(self):
            return [prof.Block(0x1000, 100), prof.Block(0x1064, 28, is_free=True)]

    owner = Owner()
    with prof.profile() as recording:
        owner.pool.out_of_memory(64)
    assert recording.trace.mem_oom()["failures"][0]["free_bytes"] == 28
    gone = weakref.ref(owner)
    del owner
    gc.collect()
    assert gone() is None


def test_metrics():
    metrics = prof.metrics
    with prof.profile() as recording:
        matmuls = metrics.Counter("launches_total", "Kernels", ["op"])("matmul")
        matmuls.add()
        matmuls.add(2)
        waits = metrics.Histogram("wait_seconds", scale=0.001, factor=10, buckets=2)()
        waits.add(0.004)
    assert matmuls.value == metrics.snapshot()['launches_total{op="matmul"}'] == 3
    assert (waits.value.buckets, waits.value.bounds) == ([0, 1, 0], [0.001, 0.01])
    assert "wait_seconds_count 1\n" in metrics.prometheus_text()
    assert rows(recording, "select max(value) from counter where name like 'launches%'") == [(3,)]
    gauges = {metrics.Gauge: 0.5, metrics.IntGauge: -2, metrics.BoolGauge: True}
    for gauge, value in (gauges | {metrics.TextGauge: "é"}).items():
        cell = gauge(gauge.__name__)()
        cell.set(value)
        assert cell.value == value
    with pytest.raises(ValueError, match="launches_total"):
        metrics.Counter("launches_total")
    with pytest.raises(TypeError, match="1 labels, not 0"):
        metrics.Counter("labelled", labels=["op"])()


def test_a_stream_timer_times_opencl_work():
    pytest.importorskip("pyopencl")
    if not any(device["type"] == "opencl" for device in prof.devices()["devices"]):
        pytest.skip("there is no OpenCL device")
    source = """
        import pyopencl as cl
        with prof.profile("run.profdb") as recording:
            context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
            queue = cl.CommandQueue(context)
            buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20)
            device = prof.Accelerator.find("opencl:0")
            timer = prof.StreamTimer(device)
            for _ in range(2):
                timer.start(queue.int_ptr)
                cl.enqueue_copy(queue, buffer, bytes(1 << 20))
                timer.stop()
            device.wait(queue.int_ptr)
            assert len(timer) == 2 and timer.total_ns() == sum(timer.each_ns()) > 0
        print(*(node.device_work.bytes for node in recording.trace.nodes() if node.device_work))
    """
    assert script(source).stdout == "1048576 1048576\n"
    with pytest.raises(prof.Error, match="nothing"):
        prof.Accelerator.find("nothing:0")


def test_a_profile_has_the_agent_while_it_is_active():
    def counted():
        gc.collect()

    before = list(gc.callbacks)
    for python_calls in (True, False):
        with prof.profile(python_calls=python_calls) as recording:
            counted()
        recording.stop()
        assert gc.callbacks == before
        called = "select count(*) from span where kind = 'python' and name like '%counted%'"
        assert rows(recording, called) == [(int(python_calls),)]
        assert rows(recording, "select 1 from span where args ->> 'generation' = 2") == [(1,)]


def test_an_allocator_with_stacks_names_python_lines():
    pool = prof.Allocator("pool", stacks=True)
    with prof.profile() as recording:
        pool.allocated(0x1000, 64)
        line = sys._getframe().f_lineno - 1
    innermost = recording.trace.mem_leaks()["sites"][0]["stack"][0]
    assert (innermost["file"], innermost["line"]) == (__file__, line)
