"""The commands that read a trace, and what they do with bad input."""

import gzip
import json
import os
import shutil
import socket
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
from harness import BIN, PROF, SCENARIOS, TRACE, calls, prof, query, record, report, run

READERS = [["info"], ["summary"], ["tree"], ["query", "select 1"], ["export", "-o", "out.json"]]
AWKWARD = [
    "quote \" backslash \\ '; drop table span; --",
    "line\nbreak \x1b[2J \0 nul",
    "bad \ufffd\ufffd utf8",
    "\u6f22\u5b57 \U0001f600",
]


@pytest.fixture
def executor():
    return record(BIN / "prof-sample-executor", "--cpu", 20)


def files():
    return sorted(os.listdir())


def chrome_events(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))["traceEvents"]


def test_a_run_ends_with_a_summary_and_one_private_file(executor):
    assert "loss" in executor.stdout and "prof" not in executor.stdout
    assert "matmul" in executor.stderr and f"prof summary {TRACE}" in executor.stderr
    for name in ("a.json", "a.json.gz", "a.sqlite", "a.profdb"):
        prof("export", TRACE, "-o", name)
    assert files() == ["a.json", "a.json.gz", "a.profdb", "a.sqlite", TRACE]
    assert {stat.S_IMODE(os.stat(name).st_mode) for name in files()} == {0o600}


def test_reports_agree_with_sql(executor):
    rows = report("summary")["rows"]
    keys = ("name", "kind", "calls", "total_ns", "self_ns", "min_ns", "max_ns", "mean_ns")
    assert [tuple(row[key] for key in keys) for row in rows] == query(
        "select name, kind, count(*), sum(duration_ns), sum(self_ns), min(duration_ns),"
        " max(duration_ns), sum(duration_ns) / count(*) from span group by 1, 2 order by 4 desc, 1"
    )
    assert all(row["min_ns"] <= row["p50_ns"] <= row["p99_ns"] <= row["max_ns"] for row in rows)
    assert {row["device_ns"] for row in rows} == {0}
    assert (calls()["step"], calls()["matmul"]) == (20, 300)
    info = report("info")
    assert (
        info["spans"] == sum(calls().values()) == sum(n["calls"] for n in report("tree")["nodes"])
    )
    assert (info["format_version"], info["warnings"], info["unfinished_spans"]) == (1, [], 0)
    assert query(
        "select json_extract(args, '$.shapes') from span where name = 'softmax' limit 1"
    ) == [("[[128,16]]",)]


def test_a_range_is_the_same_in_every_command(executor):
    ((start, duration),) = query(
        "select start_ns, duration_ns from span where name = 'step' limit 1 offset 9"
    )
    window = ["--range", f"{start}ns:{start + duration}ns"]
    summary = report("summary", *window)["rows"]
    assert {row["name"]: row["calls"] for row in summary}["matmul"] == 15
    for name in ("cut.profdb", "cut.json", "cut.sqlite"):
        prof("export", TRACE, "-o", name, *window)
    assert report("summary", trace="cut.profdb")["rows"] == summary
    assert report("tree", trace="cut.profdb") == report("tree", *window)
    info = report("info", "--check", trace="cut.profdb")
    assert (info["start_ns"], info["duration_ns"]) == (start, duration)
    assert sum(event["ph"] == "X" for event in chrome_events("cut.json")) == info["spans"]
    assert run("sqlite3", "cut.sqlite", "select count(*) from span").stdout == f"{info['spans']}\n"
    assert "outside the trace" in prof("summary", TRACE, "--range", "1h:", status=2).stderr


def test_the_sqlite_export_has_the_same_rows(executor):
    prof("export", TRACE, "-o", "out.sqlite")
    assert run("sqlite3", "out.sqlite", "pragma integrity_check").stdout == "ok\n"
    with closing(sqlite3.connect("out.sqlite")) as database:
        for table in ("process", "track", "span", "instant", "counter", "loss", "kernel"):
            sql = f"select * from {table} order by 1, 2, 3"
            assert database.execute(sql).fetchall() == query(sql)


def test_overlapping_spans_move_to_extra_lanes():
    record(SCENARIOS, "overlap")
    prof("export", TRACE, "-o", "out.json")
    events = chrome_events("out.json")
    threads = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert {e["name"]: threads[e["tid"]] for e in events if e["ph"] == "X"} == {
        "root": "scenarios",
        "first": "scenarios",
        "second": "scenarios (2)",
        "request": "ranges",
        "other request": "ranges (2)",
    }


def test_any_text_stays_text():
    outputs = [record(SCENARIOS, "awkward_text").stderr]
    assert set(calls()) == set(AWKWARD)
    assert (
        query("select name from span")
        == query("select name from instant")
        == [(n,) for n in AWKWARD]
    )
    assert [json.loads(args) for (args,) in query("select args from span")] == [
        {n: n} for n in AWKWARD
    ]
    prof("export", TRACE, "-o", "out.json")
    for phase in "XiC":
        assert {e["name"] for e in chrome_events("out.json") if e["ph"] == phase} >= set(AWKWARD)
    for command, *rest in (["summary"], ["tree"], ["query", "select * from span, track"]):
        outputs.append(prof(command, TRACE, *rest).stdout)
    assert all("\\u001b[2J" in text and "\x1b" not in text and "\0" not in text for text in outputs)


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_tables_fit_the_terminal(executor, columns):
    environment = {**os.environ, "COLUMNS": str(columns)}
    for command, *rest in (["summary"], ["summary", "--view", "processes"], ["tree"]):
        lines = prof(command, TRACE, *rest, env=environment).stdout.splitlines()
        assert len(lines) > 1 and max(map(len, lines)) <= columns
    data = prof("query", TRACE, "select hex(zeroblob(100))", env=environment).stdout
    assert "0" * 200 in data


def test_query_reads_standard_input_and_keeps_every_column(executor):
    before = Path(TRACE).read_bytes()
    result = prof("query", TRACE, "-", "--json", input="select 1 a, 2.5 a, null b, x'00ff' c;\r\n")
    assert json.loads(result.stdout) == [{"a": 1, "a:2": 2.5, "b": None, "c": "00ff"}]
    assert query("select 1 where 0") == []
    for sql in ("delete from span", f"attach '{TRACE}' as t", "pragma user_version = 5"):
        assert "can only read" in prof("query", TRACE, sql, status=2).stderr
    assert Path(TRACE).read_bytes() == before


def newer(path):
    shutil.copy(TRACE, path)
    with closing(sqlite3.connect(path)) as database:
        database.execute("pragma user_version = 2")


def foreign_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("create table other(x)")


def rewritten(change):
    return lambda path: path.write_bytes(change(Path(TRACE).read_bytes()))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (Path.mkdir, "a folder"),
        (os.mkfifo, "not a regular file"),
        (Path.touch, "is empty"),
        (lambda path: path.write_text("name,time\n" * 50), "not a trace that prof reads"),
        (foreign_database, "not a trace that prof reads"),
        (newer, "format version 2, newer"),
        (rewritten(lambda data: data[:50]), "truncated"),
        (rewritten(lambda data: data[:-1]), "truncated"),
        (rewritten(lambda data: data[:8192]), "truncated"),
        (rewritten(lambda data: gzip.compress(data)[:-20]), "truncated"),
        (rewritten(lambda data: data[:4096] + b"\xa5" * (len(data) - 4096)), "corrupt"),
    ],
)
def test_a_bad_file_gets_status_2_and_the_cause(make, cause):
    record(SCENARIOS, "work", 100)
    make(Path("bad.profdb"))
    before = files()
    for command, *rest in READERS:
        result = prof(command, "bad.profdb", *rest, "--json", status=2)
        assert cause in result.stderr and "bad.profdb" in result.stderr and result.stdout == ""
    assert files() == before


def test_damage_among_the_events_is_found_when_they_are_read():
    record(BIN / "prof-sample-executor", "--cpu", 200)
    with closing(sqlite3.connect(f"file:{TRACE}?immutable=1", uri=True)) as database:
        (blob,) = database.execute(
            "select data from chunk_data order by length(data) desc"
        ).fetchone()
    data = bytearray(Path(TRACE).read_bytes())
    data[data.index(blob[-64:])] ^= 1
    Path(TRACE).write_bytes(data)
    for command, *rest in (
        ["info", "--check"],
        ["export", "-o", "out.json"],
        ["export", "-o", "out.sqlite"],
    ):
        assert "corrupt" in prof(command, TRACE, *rest, status=2).stderr
    assert files() == [TRACE]


def test_a_gzipped_or_oddly_named_trace_reads_the_same(executor):
    data = Path(TRACE).read_bytes()
    Path("one.gz").write_bytes(gzip.compress(data))
    Path("members.gz").write_bytes(gzip.compress(data[:50]) + gzip.compress(data[50:]))
    Path("a b?c#d%41 \u6f22").write_bytes(data)
    for name in set(files()) - {TRACE}:
        assert report("summary", trace=name) == report("summary")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "Usage"),
        (["sumary", TRACE], 2, "no command 'sumary'"),
        (["summary"], 2, "FILE is required"),
        (["summary", TRACE, "--sort", "size"], 2, "it takes total, self"),
        (["summary", TRACE, "--top", "-1"], 2, "whole number"),
        (["summary", TRACE, "--range", "1:2"], 2, "a number and a unit"),
        (["export", TRACE, "-o", "out.txt"], 2, ".json.gz"),
        (["export", TRACE, "-o", TRACE], 2, "--force"),
        (["export", TRACE, "-o", "absent/out.json"], 2, "No such file"),
        (["run"], 125, "no command"),
        (["run", "--frobnicate", "--", "true"], 125, "--frobnicate"),
        (["run", "-o", TRACE, "--", "touch", "ran"], 125, "--force"),
        (["run", "-o", "absent/x.json", "--", "touch", "ran"], 125, "No such file"),
        (["run", "-f", "-o", TRACE, "--", "no-such-program"], 127, "no-such-program"),
        (["run", "--", f"./{TRACE}"], 126, "Permission denied"),
    ],
)
def test_bad_usage_names_the_cause_and_changes_nothing(arguments, status, cause):
    record(SCENARIOS, "work", 3)
    assert cause in prof(*arguments, status=status).stderr
    assert files() == [TRACE] and calls() == {"work": 3}


@pytest.mark.parametrize(
    "command", ["run", "info", "summary", "tree", "query", "export", "devices"]
)
def test_help_has_examples(command):
    assert f"\n  prof {command} " in prof(command, "--help").stdout.split("Examples:")[1]


def test_output_names():
    for _ in range(2):
        assert prof("run", "-q", "true").stderr == ""
    prof("run", "-o", "%h-%r.profdb", "--", "sleep", "0.1", env={**os.environ, "RANK": "3"})
    prof("run", "-o", "direct.json", "--", SCENARIOS, "work", 4)
    prof("run", "--force", "-o", "true.profdb", "--", SCENARIOS, "work", 5)
    ranked = f"{socket.gethostname()}-3.profdb"
    assert files() == sorted(["direct.json", "true.2.profdb", "true.profdb", ranked])
    assert report("info", trace=ranked)["processes"][0]["rank"] == 3
    assert sum(event["ph"] == "X" for event in chrome_events("direct.json")) == 4
    assert calls("true.profdb") == {"work": 5}


def test_a_trace_holds_no_environment():
    secret = "s3cret-of-the-caller"
    script = 'sh -c "sleep 0.1; : $TOKEN $OTHER"'
    record(
        "env",
        "OTHER=an0ther-secret",
        "sh",
        "-c",
        script,
        secret,
        env={**os.environ, "TOKEN": secret},
    )
    prof("export", TRACE, "-o", "out.json")
    for name in files():
        data = Path(name).read_bytes()
        assert b"sleep" in data and secret.encode() not in data and b"an0ther" not in data


def test_a_failed_write_to_standard_output_is_an_error(executor):
    result = run("sh", "-c", f'"$0" summary {TRACE} > /dev/full', PROF, status=2)
    assert "No space left" in result.stderr
