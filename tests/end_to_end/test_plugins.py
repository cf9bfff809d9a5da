"""Plug-ins that `--plugin` loads."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import BUILD, TRACE, calls, prof, query, report, unsanitized

pytestmark = unsanitized
SAMPLE = BUILD / "lib/libprof-sample-disk.so"
PLUGIN = BUILD / "lib/libtest-plugin.so"


def with_plugin(way, *command, plugin=PLUGIN):
    environment = {**os.environ, "TEST_PLUGIN": way}
    return prof("run", "-o", TRACE, "--plugin", plugin, "--", *command, env=environment)


def test_the_sample_traces_an_unmodified_program():
    Path("a folder").mkdir()
    plugin = shutil.copy(SAMPLE, "a folder")
    with_plugin(
        "", "sqlite3", "new.db", "pragma journal_mode = off; create table t(x)", plugin=plugin
    )
    assert query(
        "select c.name, sum(bytes) from transfer t join span s on s.id = t.span"
        " join span c on c.id = s.parent where direction = 'HtoD'"
    ) == [("pwrite64", Path("new.db").stat().st_size)]
    assert [device["name"] for device in report("info")["devices"]] == ["disk"]


def test_work_that_comes_very_late_and_shuffled_with_ids_that_wrap_finds_its_call():
    with_plugin("late", "true")
    assert query(
        "select count(*), sum(bytes - 1 = json_extract(c.args, '$.call')),"
        " min(t.duration_ns) >= 9999,"
        " max(t.duration_ns) <= 10001 from transfer t join span s on s.id = t.span"
        " join span c on c.id = s.parent"
    ) == [(10_000, 10_000, 1, 1)]
    assert report("info", "--check")["dropped_events"] == 0


@pytest.mark.parametrize(
    ("way", "reason"),
    [
        ("old", "built for plug-in version 0"),
        ("incomplete", "lacks the required entry record_event"),
        ("duplicate", "another plug-in has its device type"),
        ("crashes", "it crashed"),
        ("cannot_start", "test could not start tracing: status 7"),
        ("cannot_collect", "test could not collect records: status 9"),
    ],
)
def test_a_bad_plug_in_is_skipped_with_the_reason(way, reason):
    result = with_plugin(way, "/bin/echo", "ran")
    assert result.stdout == "ran\n" and reason in result.stderr
    assert reason in report("info")["warnings"][0] and calls() == {}


@pytest.mark.parametrize(
    ("plugin", "reason"),
    [
        ("absent.so", "No such file"),
        (__file__, "invalid ELF"),
        (BUILD / "lib/libprof-tracer.so", "does not define"),
    ],
)
def test_a_file_that_is_no_plug_in_is_skipped(plugin, reason):
    result = with_plugin("", "/bin/echo", "ran", plugin=plugin)
    assert result.stdout == "ran\n" and reason in result.stderr


def devices(way, *arguments, status=0):
    return prof(
        "devices",
        "--plugin",
        PLUGIN,
        *arguments,
        env={**os.environ, "TEST_PLUGIN": way},
        status=status,
    )


def test_prof_devices_lists_and_resolves_a_plug_ins_devices():
    found = json.loads(devices("", "--json").stdout)
    assert [
        (d["device"], d["name"], d["is_current"]) for d in found["devices"] if d["type"] == "test"
    ] == [
        ("test:0", "test", False),
        ("test:3", "test", True),
    ]
    assert found["tracers"][-1] == {
        "type": "test",
        "library": PLUGIN.name,
        "can_trace": True,
        "reason": None,
    }
    assert json.loads(devices("", "test", "--json").stdout)["ordinal"] == 3
    assert "unknown" in devices("", "test:1", status=2).stderr
    assert "test could not count its devices: status 5" in devices("cannot_count").stdout
    assert "does not support tracing" in devices("short_table").stdout
