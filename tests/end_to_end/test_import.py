"""Trace-event JSON from any producer, and the cache."""

import gzip
import json
import os
import random
import stat
from decimal import ROUND_HALF_EVEN, Decimal
from pathlib import Path

import pytest
from harness import BIN, SCENARIOS, TRACE, prof, query, record, report

FILE = "trace.json"
TREE = (
    "select c.name, p.name, c.start_ns, c.duration_ns from span c"
    " left join span p on p.id = c.parent order by 3, c.depth, 1"
)


def event(phase, name, time, **more):
    return {"ph": phase, "name": name, "ts": time, "pid": 1, "tid": 1, **more}


def span(name, time, duration, **more):
    return event("X", name, time, dur=duration, **more)


def ask(content, sql):
    if isinstance(content, list):
        content = json.dumps({"traceEvents": content})
    Path(FILE).write_bytes(content if isinstance(content, bytes) else content.encode())
    return query(sql, FILE)


def test_the_tree_is_that_of_a_plain_model_in_any_order():
    rng = random.Random(1)
    starts = rng.sample(range(20_000), 3000)
    spans = [(start, start + rng.choice([1, 5, 50, 900]), f"s{start}") for start in starts]
    # An open span takes no more children once one begins that will outlast it.
    expected, stack = [], []
    for start, end, name in sorted(spans):
        while stack and stack[-1][0] < end:
            stack.pop()
        parent = stack[-1][1] if stack else None
        expected.append((name, parent, (start - min(starts)) * 1000, (end - start) * 1000))
        stack.append((end, name))
    assert ask([span(name, start, end - start) for start, end, name in spans], TREE) == expected
    [(self_ns,)] = query("select sum(self_ns) from span", FILE)
    assert self_ns == 1000 * len({at for start, end, _ in spans for at in range(start, end)})


def test_times_are_exact_and_round_half_to_even():
    rng = random.Random(2)
    texts = ["0.0005", "0.0015", "0.00050001", "1e3", "1.5E-3", '"2.25"', "12e+1", "7"]
    texts += [f"{rng.randrange(1000)}.{rng.randrange(10**6):06}" for _ in range(200)]
    events = [
        f'{{"ph":"X","name":"{n}","ts":1712195498123456.{n:03},"dur":{text},"tid":{n}}}'
        for n, text in enumerate(texts)
    ]
    assert ask(f"[{','.join(events)}]", "select start_ns, duration_ns from span order by 1") == [
        (n, int((Decimal(text.strip('"')) * 1000).quantize(1, ROUND_HALF_EVEN)))
        for n, text in enumerate(texts)
    ]
    assert report("info", trace=FILE)["properties"]["origin_ns"] == "1712195498123456000"


def test_every_phase():
    events = [
        event("E", "", 9, args={"a": 2, "c": 3}),
        event("B", "pair", 1, args={"a": 1, "b": 1}),
        event("B", "never ends", 10),
        event("E", "stray", 0),
        span("inside", 2, 3, pid="1", tid="1"),
        event("i", "instant", 3),
        event("C", "queue", 4, args={"depth": "7", "value": 1.5, "note": "text"}),
        *(event(phase, "outer", time, cat="io", id=1) for phase, time in [("b", 1), ("e", 8)]),
        *(event(phase, "inner", time, cat="io", id=1) for phase, time in [("b", 2), ("e", 4)]),
        event("S", "old", 3, cat="io", id2={"global": "0x2"}),
        event("F", "old", 12, cat="io", id2={"global": "0x2"}, pid=2),
        *(event(phase, phase, 5, id=3) for phase in "nTpstfNODVvPRc()"),
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": "main"}},
    ]
    assert ask(events, TREE) == [
        ("outer", None, 1000, 7000),
        ("pair", None, 1000, 8000),
        ("inner", "outer", 2000, 2000),
        ("inside", "pair", 2000, 3000),
        ("old", None, 3000, 9000),
        ("never ends", None, 10_000, 2000),
    ]
    on = "select x.name from {} x join track t on t.id = x.track where t.{}"
    assert len(query(on.format("span", "kind = 'async'"), FILE)) == 3
    assert len(query(on.format("instant", "kind = 'async'"), FILE)) == 16
    assert query(on.format("instant", "name = 'main'"), FILE) == [("instant",)]
    [(args,)] = query("select args from span where name = 'pair'", FILE)
    assert json.loads(args) == {"a": 2, "b": 1, "c": 3}
    counters = query("select name, value from counter order by 1", FILE)
    assert counters == [("queue", 1.5), ("queue.depth", 7)]
    info = report("info", trace=FILE)
    assert (info["unfinished_spans"], info["dropped_events"]) == (1, 1)
    assert info["warnings"] == ["1 counter value could not be read as a number"]


def test_kineto_gives_steps_shapes_launches_devices_and_memory():
    def memory(time, address, change, total):
        args = {"Addr": address, "Bytes": change, "Device Type": 1, "Device Id": 3}
        args |= {"Total Allocated": total, "Total Reserved": 4096}
        return event("i", "[memory]", time, args=args)

    work = {"pid": 3, "tid": 7}
    link = {"correlation": 5, "device": 3, "stream": 7}
    events = [
        span("gemm", 20, 5, cat="kernel", args=link, **work),
        span("Memcpy HtoD (Pinned -> Device)", 30, 5, cat="gpu_memcpy", args={"bytes": 8}, **work),
        span("ProfilerStep#4", 20, 15, cat="gpu_user_annotation", **work),
        span("ProfilerStep#4", 0, 15, cat="user_annotation"),
        span(
            "aten::mm", 1, 9, cat="cpu_op", args={"Input Dims": [[8, 64]], "Input type": ["float"]}
        ),
        span(
            "hipLaunchKernel", 10, 0, cat="cuda_runtime", args={"correlation": 5, "grid": [9, 1, 1]}
        ),
        memory(2, 512, 100, 1100),
        memory(3, 9999, -300, 800),
        event("i", "[OutOfMemory]", 4, args={**memory(0, 0, 5000, 800)["args"]}),
    ]
    header = {
        "deviceProperties": [{"id": 3, "name": "Big", "numSms": 4}],
        "distributedInfo": {"rank": 2},
    }
    kinds = ask(
        json.dumps({"traceEvents": events, **header}), "select kind from span order by start_ns, 1"
    )
    assert [kind for (kind,) in kinds] == [
        "step",
        "operator",
        "runtime",
        "device_scope",
        "kernel",
        "memcpy",
    ]
    rows = report("summary", trace=FILE)["rows"]
    assert [row["device_ns"] for row in rows if row["name"] == "aten::mm"] == [5000]
    for sql, row in {
        "select args from span where kind = 'operator'": (
            '{"shapes":[[8,64]],"dtypes":["float"]}',
        ),
        "select device, stream, grid_x from kernel": (3, 7, 9),
        "select direction, source, bytes from transfer": ("HtoD", "pinned", 8),
        "select pid, rank from process": (1, 2),
        "select type, name, json_extract(properties, '$.sm_count') from device": ("hip", "Big", 4),
        "select device, scope from allocation where address = 512": (3, "aten::mm"),
    }.items():
        assert query(sql, FILE) == [row]
    assert report("summary", "--view", "devices", trace=FILE)["rows"][0]["busy_ns"] == 10_000
    [stats] = json.loads(prof("mem", "stats", FILE, "--json").stdout)["allocators"]
    keys = ["peak_allocated_bytes", "allocated_bytes", "free_bytes", "anomaly_count"]
    assert [stats[key] for key in keys] == [1100, 800, 3296, 0]
    [failure] = json.loads(prof("mem", "oom", FILE, "--json").stdout)["failures"]
    assert (failure["verdict"], failure["free_bytes"]) == ("capacity", 3296)


MANY = [span(f"op {n % 7}", n, 1, args={"list": [{"a": "}"}, {"name": n}]}) for n in range(9000)]
CLEAN = json.dumps({"traceEvents": MANY, "after": [{"ph": "X"}, {"ph": "X"}]}, indent=1).encode()


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(CLEAN[:5000]) + gzip.compress(CLEAN[5000:]),
        b"\xef\xbb\xbf\r\n" + CLEAN.replace(b"\n", b"\r\n\r\n"),
        json.dumps(MANY),
        json.dumps(MANY, separators=(",", ":"))[:-1] + ",\n",
        json.dumps({"big": "x" * (17 << 20), "traceEvents": MANY}, sort_keys=True),
    ],
    ids=["gzip", "windows", "array", "unclosed array", "large member"],
)
def test_other_forms_of_a_file_give_the_same(content):
    everything = "select name, start_ns, args from span order by 2"
    assert ask(CLEAN, everything) == ask(content, everything)
    assert report("info", trace=FILE)["warnings"] == []


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_that_is_cut_off_has_every_whole_event(pack):
    whole = pack(CLEAN)
    for size in random.Random(3).sample(range(len(whole) // 4, len(whole) * 9 // 10), 5):
        [(count,)] = ask(whole[:size], "select count(*) from span")
        [warning] = report("info", trace=FILE)["warnings"]
        cut = int(warning.split("after byte ")[1].split(",")[0])
        assert count == CLEAN[:cut].count(b'"ph"') > 0
        assert pack is not bytes or size - cut < 200


def test_bad_strings_and_bare_words_do_not_lose_the_file():
    bad = b'{"ph":"X","name":"a\x01\n\xff C:\\Users \\udc80",'
    bad += b'"ts":5,"dur":1,"tid":2,"args":{"x\t":[NaN,-inf]}},'
    content = CLEAN.replace(b"[\n  {", b"[" + bad + b"{", 1)
    assert ask(content, "select name, args from span where name like 'a%'") == [
        ("a\x01\n\ufffd C:\\Users \ufffd", '{"x\\u0009":["nan","-inf"]}')
    ]
    assert query("select count(*) from span", FILE) == [(len(MANY) + 1,)]


GOOD = json.dumps(span("a", 1, 1))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"ph":"X","ts":1 "dur":2}', "not valid JSON"),
        ('{"ph":"X","ts":1,"args":{"a":tru}}', "'tru' is not a JSON value"),
        ('{"ph":"X","ts":1,"other":[1,}}', "an event is bad"),
        ('{"ph":"X","ts":"soon"}', "ts is 'soon'"),
        ('{"ph":"X","ts":1e30}', "146 years"),
        ('{"ph":"X","ts":1,"name":"5" disk"}', "stray quote"),
        ('{"ph":"X","name":"C:\\dir\\","ts":1}', "stray quote"),
        ("17", "must be an object"),
        ('{"args":' + "[" * 100_000, "nested more than 200 deep"),
        ('{"name":"' + "x" * (17 << 20) + '"}', "larger than 16 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_gets_the_cause_and_the_byte(bad, cause):
    before = '{"traceEvents":[' + (GOOD + ",") * 6000
    Path(FILE).write_text(f"{before}{bad},{GOOD},{GOOD}]}}")
    message = prof("import", FILE, "-o", TRACE, status=2).stderr
    assert FILE in message and cause in message and f"at byte {len(before)}," in message
    assert os.listdir() == [FILE]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"name": "package"}', "has no traceEvents"),
        (b'[{"a": 1}, {"b": 2}]', "none of its objects is a trace event"),
        (b'{"traceEvents": {}}', "not an array"),
        (f"[{GOOD}] [".encode(), "more after the end"),
        ("[]".encode("utf-16"), "UTF-16"),
    ],
)
def test_other_json_is_refused(content, cause):
    Path(FILE).write_bytes(content)
    assert cause in prof("summary", FILE, status=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        [BIN / "prof-sample-executor", 3],
        [BIN / "prof-sample-executor", "--cpu", "--oom", "leak"],
        [SCENARIOS, "leak_until_killed", 50],
    ],
)
def test_our_own_export_loads_back(command):
    # The JSON has no samples, and so no tracks for threads that have nothing else.
    prof("run", "--sample", 0, "-o", TRACE, "--", "sh", "-c", '"$@"; true', "sh", *command)
    prof("export", TRACE, "-o", "run.json.gz")
    for sql in [
        "select c.name, c.kind, c.start_ns, c.duration_ns, c.self_ns, c.depth, c.finished, c.args,"
        " p.name, p.start_ns, t.kind, t.name, t.tid, t.process from span c"
        " join track t on t.id = c.track left join span p on p.id = c.parent",
        "select i.name, time_ns, i.args, s.name from instant i left join span s on s.id = i.span",
        "select process, allocator, device, address, bytes, requested_bytes, alloc_ns, free_ns,"
        " scope from allocation",
        "select address, bytes, pool, alloc_ns, free_ns from segment",
        *(
            f"select * from {table}"
            for table in ["counter", "process", "device", "loss", "allocator"]
        ),
    ]:
        assert sorted(query(sql, "run.json.gz"), key=str) == sorted(query(sql), key=str), sql
    for key in ["duration_ns", "spans", "tracks", "device_spans", "warnings", "properties"]:
        assert report("info", trace="run.json.gz")[key] == report("info")[key]


def test_an_import_survives_an_export_with_its_overlaps_and_empty_spans():
    events = [
        span("a", 0, 10),
        span("b", 5, 10),
        span("c", 6, 1),
        span("d", 15, 0),
        span("e", 15, 0),
    ]
    tree = ask(events, TREE)
    prof("export", FILE, "-o", "again.json")
    assert query(TREE, "again.json") == tree


def launch(pid, time):
    link = {"correlation": 7, "deep": {"correlation": 1}}
    return [
        span("cudaLaunchKernel", time, 2, pid=pid, cat="cuda_runtime", args=link),
        span("gemm", time + 5, 9, pid=0, cat="kernel", args={"device": 0, "stream": 7, **link}),
    ]


def test_an_export_keeps_its_launches_through_a_json_tool():
    sql = "select c.name, p.name, c.args ->> 'correlation', c.args -> 'deep' from span c"
    sql += " left join span p on p.id = c.parent order by c.start_ns"
    before = ask(launch(1, 10), sql)
    assert before[1] == ("gemm", "cudaLaunchKernel", 7, '{"correlation":1}')
    prof("export", FILE, "-o", "again.json")
    assert (
        ask(json.dumps(json.loads(Path("again.json").read_text()), sort_keys=True), sql) == before
    )


def test_a_programs_own_category_is_no_device():
    events = [span("main", 0, 9), span("blur", 1, 2, cat="kernel")]
    assert ask(events, "select name, kind, depth from span order by start_ns") == [
        ("main", "scope", 0),
        ("blur", "scope", 1),
    ]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ({"traceEvents": launch(1, 10) + launch(2, 11)}, "the same correlation ids"),
        ({"traceEvents": [], "samples": [{"ts": 1, "sf": 1}]}, "stack samples"),
        ([event("C", "load", 1, args={"now": "high"})], "could not be read as a number"),
        (
            [span("a", 1, 1), event("M", "process_name", 0, args={"name": "/device:GPU:0"})],
            "named only after their events",
        ),
    ],
)
def test_what_cannot_be_read_right_gets_a_warning_even_from_a_query(content, warning):
    Path(FILE).write_text(json.dumps(content))
    assert warning in prof("query", FILE, "select 1").stderr


def cached():
    return sorted(Path(os.environ["XDG_CACHE_HOME"]).rglob("*.profdb"))


def test_the_cache_is_private_is_used_and_is_never_stale():
    assert ask(CLEAN, "select count(*) from span where name = 'op 1'") != [(0,)]
    [entry] = cached()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (entry, entry.parent)] == [0o600, 0o700]
    record(SCENARIOS, "work", 3)
    entry.write_bytes(Path(TRACE).read_bytes())
    assert query("select count(*) from span", FILE) == [(3,)]
    entry.write_bytes(b"damaged")
    assert query("select count(*) from span", FILE) == [(len(MANY),)]

    before = Path(FILE).stat()
    with open(FILE, "r+b") as file:
        file.write(CLEAN.replace(b"op 1", b"op x"))
    os.utime(FILE, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert query("select count(*) from span where name = 'op 1'", FILE) == [(0,)]


def test_the_cache_keeps_the_latest_within_its_size(monkeypatch):
    ask(CLEAN, "select 1")
    [first] = cached()
    monkeypatch.setenv("PROF_CACHE_SIZE", str(first.stat().st_size * 5 // 2))
    for name in ("second", "third"):
        Path(name).write_bytes(CLEAN)
        report("info", trace=name)
        report("info", trace=FILE)
    assert len(cached()) == 2 and first in cached()

    monkeypatch.setenv("XDG_CACHE_HOME", "/proc/nowhere")
    assert report("info", trace="second")["spans"] == len(MANY)
