"""Nsight Systems' SQLite exports, and our own."""

import gzip
import json
import os
import random
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness import BIN, PROF, SCENARIOS, TIMEOUT, TRACE, prof, query, record, report

NSYS = "report.sqlite"
EXPORT = "export.sqlite"
EXECUTOR = BIN / "prof-sample-executor"
PUBLIC = ["h100-two-gpus", "2025-many-kernels", "2023-unified-memory", "2026-no-cuda"]


def public(name):
    folder = os.environ.get("PROF_TEST_TRACES")
    if not folder:
        pytest.skip("PROF_TEST_TRACES does not name a folder of public traces")
    path = Path(folder) / name
    return path, json.loads((path.parent / "expected.json").read_text())["files"][path.name]


def change(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def view(name, trace):
    return report("summary", "--view", name, "--top", 10000, trace=trace)["rows"]


def refusal(path):
    before = sorted(Path().iterdir())
    message = prof("import", path, "-o", "out.profdb", status=2).stderr
    assert sorted(Path().iterdir()) == before
    assert str(path) in message
    return message


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_export_has_its_figures(name):
    path, expected = public(f"nsys-{name}.sqlite.gz")
    kernels, copies, fills = expected["kernels"], expected["memcpy"], expected["memset"]
    assert query(
        "select count(*), total(duration_ns), count(parent) from span where kind = 'kernel'", path
    ) == [(kernels["count"], kernels["total_ns"], kernels["with_launch"])]
    assert query(
        "select count(*), total(bytes), total(duration_ns) from transfer where kind = 'memcpy'",
        path,
    ) == [(copies["count"], copies["bytes"], copies["total_ns"])]

    top = [
        {key: row[key] for key in ("name", "calls", "total_ns")} for row in view("kernels", path)
    ]
    assert top[:3] == kernels["top3"]
    summary = [row for row in report("summary", trace=path)["rows"] if row["kind"] == "kernel"]
    assert sum(row["total_ns"] for row in summary) == kernels["total_ns"]
    transfers = view("transfers", path)
    assert sum(row["bytes"] for row in transfers if row["kind"] == "memcpy") == copies["bytes"]
    assert sum(row["calls"] for row in transfers if row["kind"] == "memset") == fills["count"]
    devices = view("devices", path)
    assert sum(row["kernels"] for row in devices) == kernels["count"]
    assert sum(row["transfers"] for row in devices) == copies["count"] + fills["count"]


def global_id(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


def write_tables(path, tables):
    with closing(sqlite3.connect(path)) as database, database:
        for table, rows in tables.items():
            columns = list(dict.fromkeys(key for row in rows for key in row))
            database.execute(f"create table {table}({', '.join(map(json.dumps, columns))})")
            database.executemany(
                f"insert into {table} values({', '.join('?' * len(columns))})",
                [[row.get(column) for column in columns] for row in rows],
            )


@pytest.fixture
def nsys():
    """Two processes that use the same correlation ids. Its first event is at -100."""
    strings = {}

    def text(value):
        return strings.setdefault(value, len(strings))

    main, worker, other = global_id(10, 10), global_id(10, 11), global_id(20, 20)

    def nvtx(kind, start, end=None, **more):
        return {"eventType": kind, "start": start, "end": end, "globalTid": main, **more}

    def call(name, start, end, correlation, **more):
        times = {"start": start, "end": end, "correlationId": correlation}
        return {**times, "nameId": text(name), "globalTid": main, **more}

    def work(start, end, correlation, pid=10, **more):
        times = {"start": start, "end": end, "correlationId": correlation}
        return {**times, "globalPid": global_id(pid), "deviceId": 0, "streamId": 7, **more}

    def memory(time, operation, address, kind=2, correlation=None):
        block = {"address": address, "bytes": 4096, "memKind": kind}
        return work(time, None, correlation, memoryOperationType=operation, **block)

    shape = {"gridX": 8, "gridY": 2, "gridZ": 1, "blockX": 48, "blockY": 1, "blockZ": 1}
    gpu = {"smCount": 4, "threadsPerWarp": 32, "computeMajor": 9, "computeMinor": 0}
    tables = {
        "NVTX_EVENTS": [
            nvtx(59, 0, 100, textId=text("registered"), domainId=1, category=3, int64Value=-5),
            nvtx(59, 5, 40, text="aten::mm, seq = 3, op_id = 41, sizes = [[8, 64], []]"),
            nvtx(59, -100, text="never popped", color=0xFF00FF00),
            nvtx(60, 50, 150, text="download", endGlobalTid=worker),
            nvtx(60, 60, 70, text="unzip"),
            nvtx(34, 45, text="checkpoint", doubleValue=0.5),
            nvtx(75, 0, text="library", domainId=1),
            nvtx(33, 0, text="io", domainId=1, category=3),
            nvtx(39, 0, text="loader", globalTid=worker),
        ],
        "CUPTI_ACTIVITY_KIND_RUNTIME": [
            call("cudaLaunchKernel_v7000", 10, 20, 1),
            call("cuLaunchKernel", 12, 18, 1, globalTid=other),
            call("cudaGraphLaunch_v10000", 50, 60, 2),
            call("cudaGraphLaunch_v10000", 62, 64, 3),
            call("cuMemAlloc_v2", 70, 80, 4),
            call("cudaMalloc_v3020", 82, 84, 5, returnValue=2),
            call("cudaStreamSynchronize_v3020", 110, 810, 6),
        ],
        "OSRT_API": [call("read", 0, 900, None, globalTid=worker)],
        "CUPTI_ACTIVITY_KIND_KERNEL": [
            work(30, 50, 1, demangledName=text("mm(float *)"), registersPerThread=24, **shape),
            work(31, 41, 1, pid=20, mangledName=text("_Z3addi")),
            work(61, 65, 2, demangledName=text("first"), graphId=9),
            work(65, 68, 2, demangledName=text("second"), graphId=9),
            work(200, 210, 99, demangledName=text("orphan")),
        ],
        "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": [work(100, 130, 3, graphId=9)],
        "CUPTI_ACTIVITY_KIND_MEMCPY": [
            work(300, 310, 0, copyKind=10, srcKind=2, dstKind=2, bytes=5 << 30),
            work(310, 320, 0, copyKind=12, srcKind=7, dstKind=7, bytes=40, migrationCause=2),
            work(320, 330, 0, copyKind=77, bytes=1),
        ],
        "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION": [
            work(111, 801, 6, eventId=2**32 - 1),
            work(850, 851, 7, streamId=2**32 - 1, syncType=1),
        ],
        "CUDA_GPU_MEMORY_USAGE_EVENTS": [
            memory(500, 1, 0x1000),
            memory(75, 0, 0x1000, correlation=4),
            memory(90, 0, 0x8000, kind=1),
            memory(91, 0, 0x9000, kind=5),
        ],
        "PROCESSES": [
            {"globalPid": global_id(10), "name": "/usr/bin/python3"},
            {"globalPid": global_id(30), "name": "sshd"},
        ],
        "ThreadNames": [
            {"globalTid": thread, "nameId": text(name)}
            for thread, name in ((main, "main"), (worker, "pool"), (other, "server"))
        ],
        "TARGET_INFO_GPU": [{"id": 0, "name": "small", **gpu}, {"id": 1, "name": "large", **gpu}],
        "TARGET_INFO_CUDA_DEVICE": [{"pid": 10, "cudaId": 0, "gpuId": 1}],
        "DIAGNOSTIC_EVENT": [{"severity": 1, "text": "began"}, {"severity": 2, "text": "dropped"}],
    }
    tables["StringIds"] = [{"id": number, "value": value} for value, number in strings.items()]
    write_tables(NSYS, tables)


def args_of(name, table="span"):
    ((args,),) = query(f"select args from {table} where name = '{name}'", NSYS)
    return json.loads(args)


def test_nvtx_is_as_a_recording_would_have_it(nsys):
    assert query(
        "select s.name, p.name, t.kind, s.start_ns, s.duration_ns, s.finished from span s "
        "left join span p on p.id = s.parent join track t on t.id = s.track "
        "where s.kind = 'scope' order by 4, 1",
        NSYS,
    ) == [
        ("never popped", None, "thread", 0, 1000, 0),
        ("read", None, "thread", 100, 900, 1),
        ("registered", "never popped", "thread", 100, 100, 1),
        ("aten::mm", "registered", "thread", 105, 35, 1),
        ("download", None, "async", 150, 100, 1),
        ("unzip", None, "async", 160, 10, 1),
    ]
    assert args_of("registered") == {"domain": "library", "category": "io", "payload": -5}
    assert args_of("aten::mm") == {"shapes": [[8, 64], []], "op_id": 41, "seq": 3}
    assert args_of("never popped") == {"color": "#00ff00"}
    assert args_of("checkpoint", "instant") == {"payload": 0.5}


def test_work_finds_its_launch_in_its_own_process(nsys):
    assert query(
        "select s.name, p.name from span s left join span p on p.id = s.parent "
        "where s.kind = 'kernel' order by s.start_ns",
        NSYS,
    ) == [
        ("mm(float *)", "cudaLaunchKernel"),
        ("add(int)", "cuLaunchKernel"),
        ("first", "cudaGraphLaunch"),
        ("second", "cudaGraphLaunch"),
        ("CUDA graph", "cudaGraphLaunch"),
        ("orphan", None),
    ]
    rows = {row["name"]: row for row in report("summary", trace=NSYS)["rows"]}
    assert rows["registered"]["device_ns"] == 20 + 4 + 3 + 30
    assert args_of("cudaMalloc") == {"error": 2}
    assert query(
        "select grid_x, block_x, registers_per_thread, blocks_per_sm, warps_per_sm from kernel "
        "where name like 'mm%'",
        NSYS,
    ) == [(8, 48, 24, 4, 8)]


def test_copies_have_their_direction_and_waits_are_not_work(nsys):
    assert query("select direction, source, bytes from transfer order by start_ns", NSYS) == [
        ("PtoP", "device", 5 << 30),
        ("DtoH", "managed", 40),
        ("Unknown", "unknown", 1),
    ]
    assert args_of("Memcpy DtoH (Managed -> Managed)")["migration cause"] == "page fault"
    assert query(
        "select s.name, p.name from span s left join span p on p.id = s.parent "
        "where s.kind = 'device_wait' order by s.start_ns",
        NSYS,
    ) == [("Stream Sync", "cudaStreamSynchronize"), ("Context Sync", None)]
    assert sorted((row["busy_ns"], row["transfers"]) for row in view("devices", NSYS)) == [
        (10, 0),
        (20 + 7 + 30 + 10 + 30, 3),
    ]


def test_only_what_was_traced_is_listed_and_each_process_has_its_own_gpu(nsys):
    assert query(
        "select pid, p.name, d.name from process p join device d on d.process = p.id order by 1",
        NSYS,
    ) == [(10, "python3", "large"), (20, "server", "small")]
    assert query("select tid, name from track where kind = 'thread' order by 1", NSYS) == [
        (10, "main"),
        (11, "loader"),
        (20, "server"),
    ]
    info = report("info", trace=NSYS)
    assert len(info["processes"]) == 2
    assert info["warnings"] == ["Nsight Systems said: dropped"]


def test_memory_usage_is_a_drivers_allocator(nsys):
    assert query("select allocator, device, alloc_ns, free_ns, scope from allocation", NSYS) == [
        ("cuda device", 0, 175, 600, "cuMemAlloc_v2"),
        ("cuda pinned", None, 190, None, None),
    ]


def test_calls_to_libraries_have_their_category():
    names = ["MPI_Allreduce", "MPI_Isend", "cublasSgemm_v2", "cudnnConvolutionForward"]

    def call(index, column):
        times = {"start": 10 * index, "end": 10 * index + 5}
        return [{**times, "globalTid": global_id(10, 10), column: index}]

    tables = {
        "StringIds": [{"id": index, "value": name} for index, name in enumerate(names)],
        "MPI_COLLECTIVES_EVENTS": call(0, "textId"),
        "MPI_P2P_EVENTS": call(1, "textId"),
        "CUBLAS_EVENTS": call(2, "nameId"),
        "CUDNN_EVENTS": call(3, "nameId"),
    }
    write_tables(NSYS, tables)
    assert query("select name, kind, args ->> 'category' from span order by start_ns", NSYS) == [
        (names[0], "communication", "mpi"),
        (names[1], "communication", "mpi"),
        (names[2], "scope", "cublas"),
        (names[3], "scope", "cudnn"),
    ]


def test_any_table_or_optional_column_can_be_absent(nsys):
    whole = Path(NSYS).read_bytes()
    with closing(sqlite3.connect(NSYS)) as database:
        columns = database.execute(
            "select t.name, c.name from sqlite_master t, pragma_table_info(t.name) c"
        ).fetchall()
    scripts = [f"drop table {table}" for table in dict(columns)]
    scripts += [
        f'alter table {table} drop column "{column}"'
        for table, column in columns
        if column != "start" and (table, column) != ("StringIds", "id")
    ]
    without = {"KERNEL": 1, "GRAPH_TRACE": 5}
    for script in scripts:
        Path(NSYS).write_bytes(whole)
        change(NSYS, script)
        kernels = without.get(script.removeprefix("drop table CUPTI_ACTIVITY_KIND_"), 6)
        assert query("select count(*) from kernel", NSYS) == [(kernels,)], script


def test_a_row_that_ends_before_it_starts_is_left_out_with_a_warning(nsys):
    change(NSYS, 'update CUPTI_ACTIVITY_KIND_KERNEL set "end" = 0 where correlationId = 99')
    assert query("select count(*) from kernel", NSYS) == [(5,)]
    assert "1 row of CUPTI_ACTIVITY_KIND_KERNEL" in report("info", trace=NSYS)["warnings"][-1]


def test_a_view_in_place_of_a_table_is_not_run(nsys):
    change(
        NSYS,
        "drop table OSRT_API; create view OSRT_API as with recursive forever(start) as "
        "(select 1 union all select start + 1 from forever) select * from forever",
    )
    assert query("select count(*) from span where name = 'read'", NSYS) == [(0,)]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("update OSRT_API set start = null", "a row of OSRT_API has no start"),
        ("update OSRT_API set start = 'soon'", "a row of OSRT_API has no number as its start"),
        ('update OSRT_API set "end" = 9e18', "a row of OSRT_API has an impossible time"),
        ('update OSRT_API set "end" = 4e18', "years apart"),
    ],
)
def test_an_odd_nsys_export_is_refused_with_the_cause(nsys, script, cause):
    change(NSYS, script)
    assert cause in refusal(NSYS)


def test_a_file_that_is_cut_off_or_overwritten_is_refused(nsys):
    whole = Path(NSYS).read_bytes()
    Path("cut.sqlite").write_bytes(whole[:-5000])
    assert "truncated" in refusal("cut.sqlite")
    Path("cut.sqlite.gz").write_bytes(gzip.compress(whole[:-5000]))
    assert "truncated" in refusal("cut.sqlite.gz")
    Path("bad.sqlite").write_bytes(whole[:8192] + b"\xff" * (len(whole) - 8192))
    assert "corrupt" in refusal("bad.sqlite")


def test_other_databases_and_reports_say_what_to_do():
    change("other.sqlite", "create table span(id)")
    assert "a SQLite database with other tables" in refusal("other.sqlite")
    Path("run.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report 2025\n\0\1")
    assert "nsys export --type sqlite run.nsys-rep" in refusal("run.nsys-rep")


@pytest.mark.parametrize("path", [NSYS, EXPORT])
def test_random_damage_never_crashes(nsys, path):
    prof("export", NSYS, "-o", EXPORT)
    whole = Path(path).read_bytes()
    used = [place for place, byte in enumerate(whole) if byte != 0]
    chance = random.Random(1)
    statuses = set()
    for _ in range(100):
        damaged = bytearray(whole)
        for place in chance.sample(used, 3):
            damaged[place] = chance.randrange(256)
        Path("damaged").write_bytes(damaged)
        command = [PROF, "tree", "damaged"]
        statuses.add(
            subprocess.run(command, capture_output=True, timeout=TIMEOUT, check=False).returncode
        )
    assert statuses == {0, 2}


def contents(trace):
    """Every table, with each id replaced by what it names."""

    def rows(table):
        return report("query", f"select * from {table}", trace=trace)

    spans = {row.pop("id"): row for row in rows("span")}
    identity = ("track", "name", "start_ns", "duration_ns", "depth")
    tracks = {row["id"]: (row["process"], row["name"], row["tid"]) for row in rows("track")}

    def plain(row):
        row = dict(row, track=tracks.get(row.get("track")))
        for key in ("parent", "span", "free_span"):
            span = spans.get(row.get(key))
            row[key] = span and plain({name: span[name] for name in identity})
        return json.dumps(row)

    tables = ["process", "device", "instant", "counter", "loss", "kernel", "transfer", "allocator"]
    tables += ["allocation", "segment", "memory_event", "memory_incident", "frame", "sample"]
    return {
        "track": sorted(map(repr, tracks.values())),
        "span": sorted(map(plain, spans.values())),
        **{table: sorted(map(plain, rows(table))) for table in tables},
    }


def paths(trace):
    """The tree by path, since siblings with the same total come in either order."""
    path_of, found = {None: ()}, {}
    for node in report("tree", trace=trace)["nodes"]:
        path = path_of[node.pop("id")] = (*path_of[node.pop("parent")], node["name"], node["kind"])
        found[path] = node
    return found


def assert_loads_back(trace, *filled):
    prof("export", trace, "-o", EXPORT)
    before, after = contents(trace), contents(EXPORT)
    for table, rows in before.items():
        assert after[table] == rows, table
    assert all(before[table] for table in ("span", *filled))
    for command in ("info", "summary"):
        assert report(command, trace=EXPORT) == report(command, trace=trace), command
    assert paths(EXPORT) == paths(trace)


@pytest.mark.parametrize("mistake", ["fragmentation", "leak"])
def test_a_recording_loads_back_with_its_memory(mistake):
    subprocess.run(
        [PROF, "run", "-o", TRACE, "--", EXECUTOR, "--cpu", "--oom", mistake],
        capture_output=True,
        timeout=TIMEOUT,
        check=False,
    )
    assert_loads_back(TRACE, "counter", "allocation", "segment", "memory_incident")
    for command in ("stats", "peak", "leaks", "blocks", "oom"):
        before, after = (
            re.sub(r'"(span|track)": *\d+', "", prof("mem", command, path, "--json").stdout)
            for path in (TRACE, EXPORT)
        )
        assert after == before, command


@pytest.mark.parametrize(
    ("scenario", "status", "filled"),
    [("sigkill", 137, ()), ("overlap", 0, ()), ("unmatched_end", 0, ["loss"])],
)
def test_unfinished_and_overlapping_spans_and_losses_load_back(scenario, status, filled):
    record(SCENARIOS, scenario, status=status)
    assert_loads_back(TRACE, *filled)


def test_device_work_loads_back_under_its_launches(nsys):
    assert_loads_back(NSYS, "device", "kernel", "transfer", "instant", "allocation")
    children = "select count(*) from span p cross join span c on c.parent = p.id"
    assert query(children, EXPORT) == query("select count(parent) from span", NSYS)


def test_an_nsys_export_keeps_its_tree_in_json(nsys):
    prof("export", NSYS, "-o", "out.json")
    assert paths("out.json") == paths(NSYS)


@pytest.mark.parametrize(
    "name",
    [
        "nsys-h100-two-gpus.sqlite.gz",
        "kineto-h100-bert-memory.json.gz",
        "kineto-a100-alexnet.json.gz",
        "clang19-time-trace.json.gz",
    ],
)
def test_a_public_trace_loads_back(name):
    assert_loads_back(public(name)[0])


def test_a_wait_is_on_the_device_of_its_context():
    trace = public("nsys-h100-two-gpus.sqlite.gz")[0]
    waits = query("select name from track where name like '%waits' order by process", trace)
    assert waits == [("cuda:0 waits",), ("cuda:1 waits",)]


def test_a_snapshot_loads_back_with_its_stacks():
    assert_loads_back(public("snapshot-windows.pickle")[0], "frame", "allocation")


def test_a_range_loads_back_as_the_same_cut():
    # A cut keeps only the frames of its own samples, where the tables keep all.
    prof("run", "--sample", 0, "-o", TRACE, "--", EXECUTOR, "--cpu", 10)
    ((start, end),) = query(
        "select min(start_ns) + 1000, max(start_ns) from span "
        "where kind = 'step' and json_extract(args, '$.step') in (3, 6)"
    )
    for path in ("cut.profdb", EXPORT):
        prof("export", TRACE, "-o", path, "--range", f"{start}ns:{end}ns")
    assert contents(EXPORT) == contents("cut.profdb")
    assert report("info", trace=EXPORT)["start_ns"] == start
    assert report("info", trace=EXPORT) == report("info", trace="cut.profdb")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("update prof_trace set version = 99", "newer version"),
        ("delete from track", "names a track that is not there"),
        ("update span set kind = 'nap'", 'unknown kind "nap"'),
        ("update span set args = '{1}'", "no JSON object as its args"),
        ("update span set duration_ns = -1", "impossible duration_ns"),
        ("update span set depth = 1e6", "impossible depth"),
        ("update span set depth = 0", "cannot be a child of its parent"),
        ("alter table span drop column depth", "no such column: depth"),
        ("delete from allocator", "is not there"),
    ],
)
def test_an_export_that_was_changed_is_refused_with_the_cause(nsys, script, cause):
    prof("export", NSYS, "-o", EXPORT)
    change(EXPORT, script)
    assert cause in refusal(EXPORT)
