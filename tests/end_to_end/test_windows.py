"""Runs that record only some of the time, or keep only their end."""

import os
import signal
from pathlib import Path

import pytest
from harness import SCENARIOS, TRACE, Running, calls, prof, query, report, wait_until

LIMIT = 8_000_000
WINDOWS = ["run.trigger-1.profdb", "run.trigger-2.profdb"]


def record_with(*options, scenario, count=0):
    return prof("run", *options, "-o", TRACE, "--", SCENARIOS, scenario, count)


def finish(running):
    running.process.stdin.close()
    running.process.stdin = None
    assert running.wait() == 0


def step_numbers(trace=TRACE):
    sql = "select json_extract(args, '$.step') from span where kind = 'step' order by start_ns"
    return [number for (number,) in query(sql, trace)]


@pytest.mark.parametrize("options", [[], ["--paused"]])
def test_a_command_pauses_and_resumes_at_once_in_old_and_new_processes(options):
    with Running(SCENARIOS, "obedient", options=options) as running:
        assert running.line() == "ready"
        wait_until(lambda: report("info")["processes"])
        assert running.proceed("first") == ("off" if options else "on")
        assert "paused at" in prof("pause", TRACE).stderr
        assert running.proceed("paused") == "off"
        assert "resumed at" in prof("resume", TRACE).stderr
        assert running.proceed("resumed") == "on"
        prof("pause", TRACE)
        assert running.proceed("paused again") == "off"
        assert "no --keep-last" in prof("trigger", TRACE, status=2).stderr
        finish(running)
    names = ["resumed"] if options else ["first", "resumed"]
    assert calls() == {name + place: 1 for name in names for place in ("", " in a child")}
    assert "not being recorded" in prof("resume", TRACE, status=2).stderr


def test_a_pause_leaves_out_cpu_samples_too():
    spin = "echo ready; read line; i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done; echo done"
    with Running("sh", "-c", spin) as running:
        assert running.line() == "ready"
        wait_until(lambda: report("info")["processes"])
        prof("pause", TRACE)
        assert running.proceed() == "done"
        finish(running)
    assert query("select count(*) from sample")[0][0] <= 1


def test_delay_and_duration_bound_the_window():
    record_with("--delay", "300ms", "--duration", "200ms", scenario="steps", count=120)
    ((first, last, count),) = query(
        "select min(start_ns), max(start_ns), count(*) from span where kind = 'scope'"
    )
    switches = query(
        "select distinct time_ns from counter where name = 'prof.recording' order by 1"
    )
    (opened,), (closed,) = switches
    assert 300e6 <= opened <= first and last <= closed + 1e6 and closed - opened >= 200e6
    assert count > 2 and closed < report("info")["duration_ns"] - 100e6
    assert query("select min(start_ns) from span where kind = 'step'") == [(opened,)]
    assert query("select allocator, bytes from allocation") == [("weights", 1000)]


def test_steps_are_exact_and_a_process_without_steps_follows():
    record_with("--steps", "20:40", scenario="steps", count=80)
    assert step_numbers() == list(range(20, 40))
    found = calls()
    assert found.pop("worker") > 0
    assert found == {"step": 20, **{f"in step {number}": 1 for number in range(20, 40)}}
    ((early,),) = query(
        "select count(*) from span where name = 'worker'"
        " and start_ns < (select min(start_ns) from span where kind = 'step')"
    )
    assert early == 0
    assert query("select allocator, bytes from allocation") == [("weights", 1000)]
    assert report("info")["dropped_events"] == 0


@pytest.mark.parametrize(("steps", "numbers"), [(":2", [0, 1]), ("1:2", [1]), ("3:", [3, 4])])
def test_either_end_of_steps_may_be_left_out(steps, numbers):
    record_with("--steps", steps, scenario="steps", count=5)
    assert step_numbers() == numbers


def test_the_program_switches_only_a_run_that_began_paused():
    record_with("--paused", scenario="own_choice")
    assert calls() == {"during": 1}
    record_with("--force", scenario="own_choice")
    assert calls() == {"before": 1, "during": 1, "after": 1}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--paused"], "nothing resumed"),
        (["--delay", "1000s"], "--delay"),
        (["--steps", "9:"], "--steps"),
    ],
)
def test_a_window_that_never_opens_is_said(options, words):
    assert words in record_with(*options, scenario="steps", count=2).stderr
    assert calls() == {}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--steps", "5"], "A:B"),
        (["--steps", "5:5"], "A:B"),
        (["--steps", "1:2", "--paused"], "takes no"),
        (["--duration", "0s"], "above 0"),
        (["--delay", "soon"], "--delay"),
        (["--keep-last", "1MB"], "at least 8MB"),
        (["--slow-step", "1s"], "--keep-last"),
        (["--artifacts", "sass"], "source,ptx"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, words):
    assert words in prof("run", *options, "--", "true", status=125).stderr
    assert os.listdir() == []


def size_with_log():
    sizes = 0
    for name in (TRACE, TRACE + "-wal"):
        try:
            sizes += os.stat(name).st_size
        except FileNotFoundError:
            continue
    return sizes


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    before = Path.cwd()
    os.chdir(folder)
    sizes = []
    options = ["--keep-last", "8MB", "--slow-step", "1s"]
    with Running(SCENARIOS, "server", 40000, options=options) as running:
        wait_until(lambda: sizes.append(size_with_log()) or running.process.poll() is not None)
        closing = running.process.stderr.read()
    os.chdir(before)
    return folder, max(sizes), closing


def test_the_file_stays_under_its_size_and_has_the_whole_end(server):
    folder, largest, closing = server
    os.chdir(folder)
    assert LIMIT / 2 < largest <= LIMIT and "were dropped" in closing
    numbers = step_numbers()
    assert numbers == list(range(numbers[0], 40000)) and 1000 < len(numbers) < 20000
    found = calls()
    assert found["serve"] == 1 and 0 <= 30 * len(numbers) - found["request"] <= 30
    info = report("info", "--check")
    assert (info["dropped_events"], info["spans"]) == (0, query("select count(*) from span")[0][0])
    assert query("select count(*) from track")[0][0] < 2 * len(numbers)
    assert query("select count(*) from allocation where free_ns is null") == [(500,)]


@pytest.mark.parametrize(
    "command",
    [
        *(["mem", name] for name in ("stats", "peak", "leaks", "blocks", "sites", "log", "whatif")),
        ["tree"],
        ["summary", "--view", "executor"],
        ["summary", "--view", "samples"],
        ["export", "-o", "all.json"],
        ["export", "-o", "all.sqlite"],
        ["export", "-o", "all.profdb"],
    ],
    ids=" ".join,
)
def test_every_reader_takes_what_is_left(server, command):
    assert prof(*command, server[0] / TRACE, "--json").stdout.startswith("{")


def test_a_slow_step_and_a_failure_each_save_the_time_around_them(server):
    folder, _, closing = server
    os.chdir(folder)
    assert sorted(os.listdir()) == [TRACE, *WINDOWS]
    assert "step 10000 took" in closing and "pool ran out of memory" in closing
    for window, step in zip(WINDOWS, (10000, 20000), strict=True):
        numbers = step_numbers(window)
        assert numbers[0] < step - 100 and numbers[-1] > step + 100
        assert report("info", "--check", trace=window)["complete"]
        assert os.stat(window).st_size <= LIMIT
    assert "pool ran out of memory" in prof("mem", "oom", WINDOWS[1]).stdout


def test_the_program_and_a_command_trigger_up_to_the_limit_and_a_kill_keeps_the_end():
    options = ["--keep-last", "8MB", "--max-windows", "2"]
    with Running(SCENARIOS, "obedient", options=options) as running:
        assert running.line() == "ready"
        running.proceed("trigger")
        wait_until(Path(WINDOWS[0]).exists)
        running.proceed("later")
        assert f"(by hand) is saved in {WINDOWS[1]}" in prof("trigger", TRACE, "by hand").stderr
        assert "--max-windows" in prof("trigger", TRACE, status=2).stderr
        os.killpg(running.pid, signal.SIGKILL)
    assert query("select name, args from instant", WINDOWS[0]) == [
        ("trigger", '{"reason":"asked"}')
    ]
    assert calls(WINDOWS[1])["later"] == calls()["later"] == 1
    assert "not being recorded" in prof("pause", TRACE, status=2).stderr


def test_names_that_never_repeat_do_not_outgrow_the_size():
    closing = record_with("--keep-last", "8MB", scenario="distinct_names", count=3_000_000).stderr
    assert os.stat(TRACE).st_size <= LIMIT and "give ids as arguments" in closing


def test_a_metric_has_its_value_at_the_end_of_the_steps():
    prof("run", "-o", TRACE, "--steps", "2:4", "--", SCENARIOS, "steps", 6)
    assert query("select max(value) from counter where name = 'finished'") == [(3,)]


def test_any_program_shows_when_it_was_recorded():
    prof("run", "-o", TRACE, "--delay", "50ms", "--duration", "50ms", "--", "sleep", 1)
    switches = query("select value from counter where name = 'prof.recording' order by time_ns")
    assert switches == [(1,), (0,)]


def test_a_heap_that_was_paused_says_what_it_lacks():
    prof("run", "-o", TRACE, "--heap", "--paused", "--", "true")
    assert any("heap lacks" in warning for warning in report("info")["warnings"])
