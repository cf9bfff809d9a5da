"""What is left when the program, the collector or the disk gives out."""

import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    BIN,
    PROF,
    SCENARIOS,
    TRACE,
    Running,
    calls,
    prof,
    query,
    record,
    report,
    run,
    unsanitized,
    wait_until,
)


@pytest.mark.parametrize(
    ("scenario", "status", "exit_code", "killer"),
    [("sigkill", 137, None, 9), ("segfault", 139, None, 11), ("quick_exit", 3, 3, None)],
)
@pytest.mark.parametrize("count", [7, 3_000_001])
def test_a_dying_program_loses_nothing(scenario, status, exit_code, killer, count):
    result = record(SCENARIOS, scenario, count, status=status)
    assert "4 spans never ended" in result.stderr
    assert calls() == {"outer": 1, "hung": 1, "work": count, "pending": 1, "inner": 1}
    info = report("info")
    (process,) = info["processes"]
    assert (process["exit_code"], process["signal"]) == (exit_code, killer)
    assert (info["unfinished_spans"], info["dropped_events"], info["complete"]) == (4, 0, True)
    end = process["ended_ns"]
    assert query(
        "select name, start_ns + duration_ns, args from span where not finished order by 1"
    ) == [
        ("hung", end, "{}"),
        ("inner", end, '{"last words":42}'),
        ("outer", end, "{}"),
        ("pending", end, "{}"),
    ]


def test_the_program_outlives_a_killed_collector():
    with Running(SCENARIOS, "phases", 3_000_000) as running:
        assert running.line() == "waiting"
        wait_until(lambda: calls().get("work") == 3_000_000 and calls().get("phase") == 1)
        wait_until(lambda: report("info")["unfinished_spans"] == 1)
        running.process.kill()
        running.wait()
        assert [running.proceed() for _ in range(3)] == ["waiting", "waiting", "finished"]

    shutil.copy(TRACE, "alone.profdb")
    for trace in (TRACE, "alone.profdb"):
        assert calls(trace) == {"outer": 1, "phase": 1, "work": 3_000_000}
        assert query("select name from span where not finished", trace) == [("outer",)]
        assert "cut short" in report("info", "--check", trace=trace)["warnings"][0]
    assert [path.name for path in Path().glob("alone*")] == ["alone.profdb"]


@unsanitized
def test_a_kill_at_any_moment_leaves_all_but_the_last_second():
    moments = random.Random(1)
    for attempt in range(12):
        trace = f"{attempt}.profdb"
        with Running(SCENARIOS, "endless", 20_000, trace=trace) as running:
            running.line()
            time.sleep(moments.uniform(0.05, 1.3))
            killed_ns = time.monotonic_ns()
            os.killpg(running.pid, signal.SIGKILL)
        # The helper that finishes a checkpoint may still be at it.
        time.sleep(0.05)
        shutil.copy(trace, "alone.profdb")
        for copy in (trace, "alone.profdb"):
            info = report("info", "--check", trace=copy)
            if info["spans"] > 0:
                ((last_ns,),) = query("select max(start_ns) from span", copy)
                start_ns = int(info["properties"]["start_monotonic_ns"])
                assert killed_ns - (start_ns + last_ns) < 1e9


def test_a_stopped_collector_costs_events_that_are_counted():
    count = 3_000_000
    with Running(SCENARIOS, "phases", count) as running:
        assert running.line() == "waiting"
        os.kill(running.pid, signal.SIGSTOP)
        assert running.proceed() == "waiting"
        os.kill(running.pid, signal.SIGCONT)
        wait_until(lambda: report("info")["dropped_events"] > 0)
        assert [running.proceed(), running.proceed()] == ["waiting", "finished"]
        assert running.wait() == 0
        assert "events lost" in running.process.stderr.read()

    ((cause, lost),) = query("select cause, sum(count) from loss")
    assert (cause, lost + calls()["work"]) == ("buffer_full", 3 * count)
    # The scope that ended during the gap did so on time, and what followed nests rightly.
    assert query(
        "select distinct name, depth, finished from span where kind = 'scope' order by depth"
    ) == [("outer", 0, 1), ("phase", 1, 1), ("work", 2, 1)]
    assert calls()["phase"] == 3


def test_a_short_stop_makes_the_program_wait_and_loses_nothing():
    with Running(SCENARIOS, "phases", 2_000_000) as running:
        assert running.line() == "waiting"
        os.kill(running.pid, signal.SIGSTOP)
        running.process.stdin.write("\n\n\n")
        running.process.stdin.flush()
        time.sleep(1)
        os.kill(running.pid, signal.SIGCONT)
        assert running.wait() == 0
    info = report("info")
    assert (calls()["work"], info["dropped_events"]) == (6_000_000, 0)
    assert info["stalls"] > 0
    assert query("select count(*), sum(duration_ns) from span where kind = 'overhead'") == [
        (info["stalls"], info["stall_ns"])
    ]


def check_stopped_early(result, cause, trace):
    assert result.stdout == "finished\n"
    assert cause in result.stderr and "the program runs on" in result.stderr
    info = report("info", "--check", trace=trace)
    assert not info["complete"] and info["spans"] > 100_000


@unsanitized
def test_a_full_disk_stops_only_the_recording():
    isolated = ["unshare", "--map-root-user", "--mount"]
    Path("disk").mkdir()
    mount = "mount -t tmpfs -o size=2m none disk"
    if subprocess.run([*isolated, "sh", "-c", mount], check=False).returncode != 0:
        pytest.skip("this user may not mount a small file system, even in a namespace")
    script = f"""{mount} && "$0" run -o disk/full.profdb -- "$1" work 40000000 &&
        "$0" info --check disk/full.profdb >/dev/null && cp disk/full.profdb alone.profdb &&
        mount -o remount,ro disk && "$0" info --check disk/full.profdb >/dev/null"""
    result = run(*isolated, "sh", "-c", script, PROF, SCENARIOS)
    check_stopped_early(result, "the disk is full", "alone.profdb")


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))


@unsanitized
def test_a_file_size_limit_stops_only_the_recording():
    result = record(SCENARIOS, "work", 40_000_000, preexec_fn=limit_file_size)
    shutil.copy(TRACE, "alone.profdb")
    check_stopped_early(result, "File too large", "alone.profdb")


@unsanitized
def test_a_profiler_that_cannot_write_tells_its_caller():
    result = run(BIN / "embedding", TRACE, 40_000_000, preexec_fn=limit_file_size)
    assert result.stdout.startswith("caught: cannot write")
    assert calls()["work"] > 100_000


@pytest.mark.parametrize("seed", range(4))
def test_a_program_that_overwrites_its_pool_cannot_spoil_the_trace(seed):
    with Running(SCENARIOS, "scribble", seed) as running:
        assert running.line() == "waiting"
        wait_until(lambda: calls().get("work") == 1000)
        assert running.proceed() == "finished"
        assert running.wait() == 0
    assert report("info", "--check")["complete"]
    assert calls()["work"] >= 1000
    assert query("select count(*) > 0 from loss where cause = 'buffer_damaged'") == [(1,)]
    prof("export", TRACE, "-o", "out.json")


def test_readers_that_hold_transactions_never_tear_the_main_file():
    def hold():
        reader = sqlite3.connect(f"file:{TRACE}?mode=ro", uri=True, isolation_level=None)
        reader.execute("begin")
        reader.execute("select count(*) from chunk").fetchall()
        return reader

    with Running(SCENARIOS, "endless", 5000) as running:
        program = int(running.line())
        wait_until(lambda: Path(f"{TRACE}-wal").exists())
        reader = hold()
        for _ in range(3):
            time.sleep(0.5)
            reader, earlier = hold(), reader
            earlier.close()
        time.sleep(0.5)
        os.kill(program, signal.SIGKILL)
        assert running.wait() == 137
        assert "-wal file" in running.process.stderr.read()
        shutil.copy(TRACE, "alone.profdb")
        reader.close()
    assert not report("info", "--check", trace="alone.profdb")["complete"]
    assert report("info", "--check")["complete"]
