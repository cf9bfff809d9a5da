"""`prof view` as a command. tests/viewer has what happens inside the window."""

import os
import shutil
import sqlite3
import struct
import subprocess
from pathlib import Path

import pytest
from harness import BIN, PROF, TRACE, prof, record, report, run, wait_until

pytestmark = pytest.mark.skipif(not (BIN / "prof-view").exists(), reason="this build has no Qt")

TABS = ["summary", "tree", "flame", "memory", "sql", "info", "doctor", "diff"]
PUBLIC = Path(os.environ.get("PROF_TEST_TRACES", "/nonexistent"))


@pytest.fixture(autouse=True)
def no_display(monkeypatch, tmp_path):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture
def recorded():
    record(BIN / "prof-sample-executor", "--cpu", "--oom", "fragmentation", status=1)


def screenshot(trace, *arguments, **options):
    prof("view", trace, "--screenshot", "out.png", "--force", *arguments, **options)
    picture = Path("out.png").read_bytes()
    assert picture.startswith(b"\x89PNG")
    return picture


def size_of(picture):
    return struct.unpack(">II", picture[16:24])


@pytest.mark.usefixtures("recorded")
def test_each_option_changes_the_picture_and_nothing_else_does():
    options = [("--tab", tab) for tab in TABS]
    options += [("--range", "1ms:5ms"), ("--find", "matmul"), ("--at", "2ms"), ("--theme", "DARK")]
    options += [("--diff", TRACE)]
    pictures = [screenshot(TRACE, *option) for option in options]
    assert len(set(pictures)) == len(options)
    assert TABS[pictures.index(screenshot(TRACE))] == "memory", "a failure opens that tab"
    assert sorted(path.name for path in Path().iterdir()) == ["out.png", TRACE]


@pytest.mark.usefixtures("recorded")
def test_a_scaled_screen_gets_all_its_pixels():
    assert size_of(screenshot(TRACE, "--size", "1280x720")) == (1280, 720)
    scaled = screenshot(TRACE, "--size", "1280x720", env={**os.environ, "QT_SCALE_FACTOR": "1.5"})
    assert size_of(scaled) == (1920, 1080)


def test_a_trace_with_next_to_nothing_has_every_tab():
    record("true")
    assert len({screenshot(TRACE, "--tab", tab) for tab in TABS}) == len(TABS)


@pytest.mark.usefixtures("recorded")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([TRACE], "there is no display"),
        (["--screenshot", "a.png"], "requires FILE"),
        (["missing.profdb", "--screenshot", "a.png"], "No such file"),
        ([TRACE, "--screenshot", "a.png", "--diff", "missing.profdb"], "No such file"),
        ([TRACE, "--screenshot", "a.jpg"], "ends in .png"),
        ([TRACE, "--screenshot", "taken.png"], "--force"),
        ([TRACE, "--screenshot", "a.png", "--tab", "heap"], "it takes summary"),
        ([TRACE, "--screenshot", "a.png", "--size", "5x5"], "800x500"),
        ([TRACE, "--screenshot", "a.png", "--range", "1h:2h"], "outside the trace"),
    ],
)
def test_bad_usage_names_its_cause_and_writes_nothing(arguments, cause):
    Path("taken.png").write_text("mine")
    assert cause in prof("view", *arguments, status=2).stderr
    assert sorted(path.name for path in Path().iterdir()) == [TRACE, "taken.png"]
    assert Path("taken.png").read_text() == "mine"


@pytest.mark.usefixtures("recorded")
def test_a_damaged_chunk_is_an_error_and_not_an_empty_row():
    with sqlite3.connect(TRACE) as database:
        database.execute("update chunk_data set data = substr(data, 1, 20)")
    assert "corrupt" in prof("view", TRACE, "--screenshot", "a.png", status=2).stderr


def test_a_window_system_that_cannot_start_is_no_crash():
    result = prof("view", status=2, env={**os.environ, "QT_QPA_PLATFORM": "absent"})
    assert "cannot open a window" in result.stderr


@pytest.mark.usefixtures("recorded")
def test_the_bottom_up_tree_is_also_a_command():
    roots = report("tree", "--bottom-up", "--depth", 1)["nodes"]
    assert {node["name"]: node["total_ns"] for node in roots} == {
        row["name"]: row["self_ns"] for row in report("summary")["rows"]
    }


def test_a_build_without_the_viewer_says_so():
    shutil.copy(PROF, "prof")
    assert "without Qt" in run("./prof", "view", "x", status=2).stderr


def test_an_open_window_leaves_a_recording_whole_and_in_one_file():
    command = [PROF, "run", "-q", "-o", TRACE, "--", "cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as recording:
        wait_until(lambda: Path(TRACE + "-wal").exists() and Path(TRACE).stat().st_size > 0)
        environment = {**os.environ, "QT_QPA_PLATFORM": "offscreen"}
        with subprocess.Popen([PROF, "view", TRACE], env=environment) as viewer:
            try:
                wait_until(Path("config/prof/viewer.conf").exists)
                recording.stdin.close()
                assert recording.wait() == 0
                assert "cut short" not in prof("info", TRACE).stdout
                wait_until(lambda: list(Path().glob(TRACE + "*")) == [Path(TRACE)])
                assert viewer.poll() is None
            finally:
                viewer.terminate()


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="PROF_TEST_TRACES names no folder")
def test_every_public_trace_is_drawn():
    traces = sorted(path for path in PUBLIC.iterdir() if path.suffix in (".gz", ".pickle"))
    pictures = {
        screenshot(trace, "--tab", TABS[index % len(TABS)], "--find", "e")
        for index, trace in enumerate(traces)
    }
    assert len(pictures) == len(traces) > 0
