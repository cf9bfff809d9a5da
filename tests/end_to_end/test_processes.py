"""`prof run` follows the process tree, and stays out of the program's way."""

import os
import pty
import resource
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import (
    BIN,
    PROF,
    SCENARIOS,
    TIMEOUT,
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

WORK_BY_PROCESS = (
    "select p.name, count(*) from span s join track t on t.id = s.track"
    " join process p on p.id = t.process where s.name = 'work' group by p.id order by p.id"
)


@unsanitized
def test_forked_children_have_their_own_scopes():
    record(SCENARIOS, "forks", 50)
    assert query(WORK_BY_PROCESS) == [("scenarios", 1)] + [("scenarios", 100)] * 50
    assert calls()["parent"] == 51
    info = report("info")
    assert (info["dropped_events"], info["unfinished_spans"]) == (0, 0)
    assert {process["parent_process"] for process in info["processes"]} == {None, 1}


def test_exec_keeps_the_process_and_ends_its_scopes():
    record(SCENARIOS, "exec")
    assert query(WORK_BY_PROCESS) == [("second-image", 5)]
    assert query("select name from span where not finished") == [("before exec",)]


def test_closing_every_descriptor_loses_nothing():
    record(SCENARIOS, "close_descriptors")
    assert query(WORK_BY_PROCESS) == [("scenarios", 100_000)] * 2


def test_a_child_that_outlives_the_command_is_named_and_runs_on():
    with Running(SCENARIOS, "orphan", 5_000_000) as running:
        assert running.wait() == 0
        assert running.proceed() == "orphan finished"
    info = report("info")
    orphan = info["processes"][1]
    assert orphan["running"] and f"scenarios (pid {orphan['pid']})" in info["warnings"][0]
    assert calls() == {"orphan": 1, "work": 10}


def test_an_orphan_is_followed_to_its_end():
    script = f"(sleep 0.2; exec {SCENARIOS} quick_exit 9) &"
    record("sh", "-c", 'sh -c "$0" | cat', script, env=os.environ)
    assert calls()["work"] == 9
    assert query("select exit_code from process where name = 'scenarios'") == [(3,)]


def test_an_unannotated_program_gives_counters():
    script = """
import time
held = b"x" * 200_000_000
open("/dev/null", "wb").write(held[:50_000_000])
while time.process_time() < 0.5: pass
time.sleep(0.5)
"""
    result = record("sh", "-c", '"$0" -c "$1"; sleep 0.2', sys.executable, script)
    assert "Peak memory" in result.stderr
    python = report("summary", "--view", "processes")["rows"][0]
    assert python["name"].startswith("python") and python["cpu_ns"] >= 0.5e9
    assert 200e6 < python["peak_resident_bytes"] < 400e6
    assert 50e6 <= python["written_bytes"] < 51e6
    assert query("select written_bytes < 1e6 from process where id = 1") == [(1,)]
    peaks = dict(
        query(f"select name, max(value) from counter where process = {python['id']} group by 1")
    )
    assert peaks["process.resident_bytes"] > 200e6 and peaks["process.written_bytes_per_s"] > 1e6
    # The CPU counter adds up to the CPU time.
    ((area,),) = query(
        "select sum(value / 100 * lasted) from (select value, lead(time_ns) over (order by time_ns)"
        " - time_ns as lasted from counter where name = 'process.cpu_percent'"
        f" and process = {python['id']})"
    )
    assert area == pytest.approx(python["cpu_ns"], rel=0.03)


def test_a_parallel_make_shows_its_compilers():
    for name in "abcd":
        Path(f"{name}.cpp").write_text("#include <iostream>\n")
    Path("Makefile").write_text("all: a.o b.o c.o d.o\n")
    record("make", "-j2", "CXX=g++")
    assert query(
        "select c.command, substr(d.name, -3), m.name from process c"
        " join process d on d.id = c.parent_process"
        " join process m on m.id = d.parent_process where c.name = 'cc1plus' order by 1"
    ) == [(f"cc1plus {name}.cpp", "g++", "make") for name in "abcd"]
    assert "    cc1plus a.cpp" in prof("tree", TRACE).stdout


def test_the_program_has_its_own_input_output_and_status():
    result = record("sh", "-c", "cat; echo own error >&2; exit 42", input="typed\n", status=42)
    assert result.stdout == "typed\n" and result.stderr.startswith("own error\n")


def test_the_program_inherits_what_prof_was_given():
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 200))

    for command in (
        ["grep", "-E", "^Sig(Blk|Ign)|open files", "/proc/self/status", "/proc/self/limits"],
        ["ls", "/proc/self/fd"],
        ["printf", "%s|", "--", "-o", "[a,b]", "", "%p", "--help"],
    ):
        under_prof = prof("run", "-f", "-o", TRACE, "--", *command, preexec_fn=prepare)
        assert under_prof.stdout == run(*command, preexec_fn=prepare).stdout


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_reaches_the_program_once(send, number):
    with Running(SCENARIOS, "count_signals", int(number)) as running:
        assert running.line() == "waiting"
        send(running.pid, number)
        assert running.wait() == 1
    assert report("info")["complete"]


class Terminal:
    """An interactive shell on a terminal of its own."""

    def __enter__(self):
        self.pid, self.descriptor = pty.fork()
        if self.pid == 0:
            os.execvpe("bash", ["bash", "--norc", "-i"], {**os.environ, "PS1": "ready> "})
        self.seen = ""
        self.expect("ready> ")
        return self

    def __exit__(self, *error):
        os.close(self.descriptor)
        os.waitpid(self.pid, 0)

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.descriptor], [], [], TIMEOUT)[0], self.seen
            self.seen += os.read(self.descriptor, 4096).decode()
        self.seen = self.seen.split(text, 1)[1]

    def type(self, keys, then):
        os.write(self.descriptor, keys.encode())
        self.expect(then)


def test_ctrl_z_fg_and_ctrl_c_work_in_a_terminal():
    with Terminal() as terminal:
        terminal.type(f"{PROF} run -o {TRACE} -- {SCENARIOS} phases 5\n", then="waiting")
        terminal.type("\x1a", then="Stopped")
        terminal.type("fg\n", then="phases")
        time.sleep(0.2)
        terminal.type("\n", then="waiting")
        terminal.type("\x03", then="was ended by SIGINT")
        terminal.type("echo status $?\n", then="status 130")
    assert calls() == {"outer": 1, "phase": 2, "work": 10}


@pytest.mark.parametrize("wrapper", ["", "timeout 100"])
def test_ctrl_c_arrives_as_often_as_without_prof(wrapper):
    with Terminal() as terminal:
        command = f"{PROF} run -q -- {wrapper} {SCENARIOS} count_signals 2; echo status $?\n"
        terminal.type(command, then="waiting")
        # `timeout` passes the signal on again by itself.
        terminal.type("\x03", then="status " if wrapper else "status 1")


def test_a_profiler_and_prof_run_both_get_their_events():
    record(BIN / "embedding", "own.profdb", 2_000_000)
    assert calls() == {"around": 1, "work": 2_000_002}
    assert calls("own.profdb") == {"work": 2_000_000}
    assert (
        report("info")["dropped_events"]
        == report("info", trace="own.profdb")["dropped_events"]
        == 0
    )


def test_a_recorder_of_another_version_is_reported():
    script = """
import os, socket, struct
link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
link.connect("\\0" + os.environ["PROF_COLLECTOR"].split()[0])
link.send(struct.pack("I", 999))
"""
    assert "speaks protocol version 999" in record(sys.executable, "-c", script).stderr


def test_a_recorder_sends_no_events_to_another_version():
    script = 'set -- $PROF_COLLECTOR; PROF_COLLECTOR="$1 999 $3 $4" exec "$0" work 5'
    result = record("sh", "-c", script, SCENARIOS)
    assert result.stdout == "finished\n" and "were not recorded" in result.stderr
    assert calls() == {}


def test_a_program_runs_as_usual_when_its_collector_is_gone():
    invitation = record("sh", "-c", "echo $PROF_COLLECTOR").stdout.strip()
    result = run(SCENARIOS, "work", 1000, env={**os.environ, "PROF_COLLECTOR": invitation})
    assert (result.stdout, result.stderr) == ("finished\n", "")


def test_ctrl_c_ends_a_script_that_calls_prof():
    Path("sweep.sh").write_text(
        f"for i in 1 2; do {PROF} run -q {SCENARIOS} phases 1; touch next; done"
    )
    with Terminal() as terminal:
        terminal.type("bash sweep.sh\n", then="waiting")
        terminal.type("\x03", then="ready> ")
    assert not Path("next").exists()


@pytest.mark.parametrize("whole_group", [False, True])
def test_a_stop_and_a_continue_in_quick_succession_leave_nothing_stopped(whole_group):
    # A group in our own session, since an orphaned one ignores SIGTSTP.
    command = [PROF, "run", "-q", "--", SCENARIOS, "endless", "1"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        preexec_fn=os.setpgrp,  # noqa: PLW1509 (process_group needs Python 3.11)
    ) as process:
        try:
            program = int(process.stdout.readline())
            for delay in range(30):
                for number in (signal.SIGTSTP, signal.SIGCONT):
                    os.kill(-process.pid if whole_group else program, number)
                    time.sleep(delay * 3e-5)
                time.sleep(0.02)
                wait_until(lambda: not any(map(is_stopped, (process.pid, program))))
            os.kill(program, signal.SIGTERM)
            assert process.wait(TIMEOUT) == 143
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise


def is_stopped(pid):
    return "State:\tT" in Path(f"/proc/{pid}/status").read_text()


def test_short_processes_have_possible_figures_and_a_timeline():
    record("sh", "-c", "for i in $(seq 100); do seq 300000 | md5sum; done")
    assert query("select count(*) > 20 from process") == [(1,)]
    assert query("select count(*) from process where cpu_ns > ended_ns - began_ns + 1e6") == [(0,)]
    prof("export", TRACE, "-o", "out.json")
    assert Path("out.json").read_text().count('"ph":"b"') == len(report("info")["processes"])
