"""PyTorch memory snapshots: public ones, ones from a model of its allocator, and bad pickles."""

import collections
import gzip
import json
import os
import pickle
import sqlite3
import struct
from pathlib import Path

import pytest
from harness import prof, query
from snapshots import FILE, PUBLIC, load, mem, public_trace, save
from torch_allocator import MIB, Allocator, at_line, churn, frames, round_up

TORCH = "/venv/lib/python3.12/site-packages/torch"
STACK = frames(
    ("torch::unwind::unwind()", "??", 0),
    ("at::empty(long)", "/venv/libtorch_cpu.so", 0),
    ("linear", f"{TORCH}/nn/functional.py", 120),
    ("project", "/venv/lib/python3.12/site-packages/einops/layers.py", 9),
    ("attend", "C:\\work\\modèle.py", 41),
    ("<module>", "C:\\work\\train.py", 7),
)


def warnings(trace=FILE):
    return json.loads(prof("info", trace, "--json").stdout)["warnings"]


def stack_of(site):
    return [(frame["function"], frame["file"], frame["line"]) for frame in site["stack"]]


def assert_ends_as(snapshot, trace=FILE):
    stats = mem("stats", trace=trace)
    assert stats["anomalies"] == []
    listed = [
        (block["address"], block["size"], block["state"] == "inactive", segment["segment_type"])
        for segment in snapshot["segments"]
        for block in segment["blocks"]
    ]
    shown = [
        (block["address"], block["bytes"], block["free"], block["pool"])
        for allocator in mem("blocks", "--top", "0", trace=trace)["allocators"]
        for block in allocator["blocks"]
    ]
    assert sorted(shown) == sorted(listed)
    return stats["allocators"]


@pytest.fixture(params=PUBLIC)
def public(request):
    return public_trace(request.param)


def test_a_public_snapshot_has_its_published_figures(public):
    expected = json.loads((public.parent / "expected.json").read_text())["files"][public.name]
    (allocator,) = assert_ends_as(load(public), public)
    assert allocator["place"] == "cuda:0"
    for key in ("reserved_bytes", "allocated_bytes", "free_bytes"):
        assert allocator[key] == expected[key]
    assert allocator["largest_free_bytes"] == expected["largest_free_block"]
    for key in ("segments", "blocks"):
        assert sum(pool[key] for pool in allocator["pools"]) == expected[key]
    assert warnings(public) == []


def test_a_public_snapshot_matches_a_plain_replay(public):
    snapshot = load(public)
    (history,) = snapshot["device_traces"]
    live = {
        block["address"]: block["requested_size"]
        for segment in snapshot["segments"]
        for block in segment["blocks"]
        if block["state"] != "inactive"
    }
    levels = [sum(round_up(size, 512) for size in live.values())]
    for entry in reversed(history):
        sign = {"alloc": -1, "free_completed": 1}.get(entry["action"], 0)
        levels.append(levels[-1] + sign * round_up(entry["size"], 512))
    assert mem("whatif", trace=public)["allocators"][0]["lower_bound_bytes"] == pytest.approx(
        max(levels), rel=1e-4
    )
    # The rest is what the allocator did not split off.
    (allocator,) = mem("stats", trace=public)["allocators"]
    assert max(levels) <= allocator["peak_allocated_bytes"] < 1.05 * max(levels)
    sites = mem("peak", "--top", "0", trace=public)["sites"]
    assert sum(site["bytes"] for site in sites) == allocator["peak_allocated_bytes"]

    calls = {
        row[0]: row[1:] for row in query("select id, parent, function, line from frame", public)
    }

    def unwind(frame):
        while frame:
            frame, function, line = calls[frame]
            yield function or "", line or 0

    rows = query(
        "select alloc_ns, address, requested_bytes, stack from allocation where alloc_ns > 0",
        public,
    )
    origin = history[0]["time_us"] - 1
    assert collections.Counter((*row[:3], *unwind(row[3])) for row in rows) == collections.Counter(
        (
            (entry["time_us"] - origin) * 1000,
            entry["addr"],
            entry["size"],
            *((frame["name"].replace("??", ""), frame["line"]) for frame in entry["frames"]),
        )
        for entry in history
        if entry["action"] == "alloc"
    )


def totals_by_time(trace=FILE):
    sql = "select time_ns, allocated_bytes, reserved_bytes from memory_event order by sequence"
    return {time: (allocated, reserved) for time, allocated, reserved in query(sql, trace)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("first", [0, 400])
@pytest.mark.parametrize("expandable", [False, True])
def test_the_totals_are_the_allocators_own_after_each_entry(expandable, first, seed):
    allocator = churn(expandable, seed)
    snapshot = allocator.snapshot(first)
    save(snapshot)
    (stats,) = assert_ends_as(snapshot)
    assert warnings() == []
    shown = totals_by_time()
    # Of a block that was cut before the history, the unsplit rest may not show.
    sql = "select count(*) from allocation where alloc_ns = 0 and free_ns and bytes > 1 << 20"
    slack = 0 if expandable else query(sql, FILE)[0][0] * MIB
    for index, (allocated, reserved) in enumerate(allocator.totals[first:]):
        if allocator.history[first + index]["action"] != "free_requested":
            figures = shown[1000 + index * 10_000]
            assert allocated - slack <= figures[0] <= allocated
            assert figures[1] == reserved
    assert stats["peak_reserved_bytes"] == max(
        row[1] for row in allocator.totals[max(first - 1, 0) :]
    )

    prof("export", FILE, "--range", "2ms:", "-o", "cut.profdb")
    assert_ends_as(snapshot, "cut.profdb")


def test_a_later_neighbour_gives_the_size_of_a_block_from_before_the_history():
    allocator = Allocator()
    gap, second = allocator.alloc(4 * MIB), allocator.alloc(4 * MIB)
    allocator.free(gap)
    first = allocator.alloc(3 * MIB + 512)
    allocator.free(second)
    start = len(allocator.history)
    allocator.alloc(2 * MIB)
    allocator.free(first)
    save(allocator.snapshot(start))
    sql = "select bytes, requested_bytes, scope from allocation where alloc_ns = 0"
    assert query(sql, FILE) == [(4 * MIB, 3 * MIB + 512, "(before the recording)")]


@pytest.mark.parametrize(
    ("settings", "size"),
    [
        ({"max_split_size": -1}, 5 * MIB + 512),
        ({"max_split_size": 4 * MIB}, 20 * MIB),
        ({"roundup_power2_divisions": {"2": 1, "4": 2, "8": 8}}, 6 * MIB),
    ],
)
def test_the_allocators_settings_decide_a_freed_blocks_size(settings, size):
    allocator = Allocator()
    allocator.free(allocator.alloc(5 * MIB + 1))
    save({**allocator.snapshot(), "allocator_settings": settings})
    assert query("select bytes from allocation", FILE) == [(size,)]


@pytest.mark.parametrize("stride", [2, 3, 7])
@pytest.mark.parametrize("expandable", [False, True])
def test_missing_entries_give_a_warning_and_the_right_end(expandable, stride):
    snapshot = churn(expandable, 5).snapshot()
    del snapshot["device_traces"][0][::stride]
    save(snapshot)
    assert_ends_as(snapshot)
    assert "the history of cuda:0 lacks" in warnings()[0]


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_each_protocol_and_gzip_are_read(protocol):
    snapshot = churn(False, 1).snapshot()
    cycle = ([],)
    cycle[0].append(cycle)
    snapshot["extra"] = [
        None,
        True,
        -1,
        -(2**70),
        2**3000,
        1.5,
        "x" * 70_000,
        (),
        (1, 2, 3, 4),
        cycle,
    ]
    snapshot["newer"] = [b"x", b"x" * 300, {1}, frozenset([2]), bytearray(1)][
        : [0, 2, 4, 5][protocol - 2]
    ]
    snapshot["itself"] = snapshot
    save(snapshot, protocol)
    assert_ends_as(snapshot)
    Path("packed").write_bytes(gzip.compress(Path(FILE).read_bytes()))
    assert_ends_as(snapshot, "packed")


def test_lists_that_begin_alike_stay_apart():
    # Python writes a list a thousand items at a time.
    common = at_line(1) * 1000
    allocator = Allocator()
    for stack in (common, common + at_line(2), common + at_line(3) * 1100, common):
        allocator.alloc(MIB, stack)
    Path(FILE).write_bytes(pickle.dumps({"segments": allocator.segments}))
    sites = mem("peak")["sites"]
    shown = sorted((len(site["stack"]), site["stack"][-1]["line"], site["count"]) for site in sites)
    assert shown == [(1000, 1, 2), (1001, 2, 1), (2100, 3, 1)]


def test_stacks_reach_every_report_and_export():
    allocator = Allocator()
    allocator.annotate("START", "load")
    allocator.alloc(12 * MIB, STACK)
    allocator.fail(64 * MIB, STACK[4:])
    allocator.annotate("END", "load")
    save(allocator.snapshot())
    stack = [(frame["name"], frame["filename"], frame["line"]) for frame in STACK]
    stack[:2] = [(name, "", 0) for name, _, _ in stack[:2]]
    prof("export", FILE, "-o", "whole.profdb")
    prof("export", FILE, "--range", "15us:", "-o", "cut.profdb")
    for trace in (FILE, "whole.profdb", "cut.profdb"):
        (failure,) = mem("oom", trace=trace)["failures"]
        assert stack_of(failure) == stack[4:]
        for (site,) in (
            failure["blamed"],
            mem("peak", trace=trace)["sites"],
            mem("leaks", trace=trace)["sites"],
            mem("blocks", trace=trace)["allocators"][0]["sites"],
        ):
            assert (site["scope"], stack_of(site)) == ("load", stack)
            assert site["stack"][1]["module"] == "/venv/libtorch_cpu.so"
    for command in ("peak", "leaks", "blocks", "oom"):
        assert "load > modèle.py:41 (attend)" in prof("mem", command, FILE).stdout
    assert "12.0 MiB" in prof("tree", FILE).stdout

    sql = """with recursive up(id, depth) as (
               select stack, 0 from allocation
               union all select parent, depth + 1 from frame join up using (id))
             select function, file, line from up join frame using (id) order by depth"""
    rows = [(name, file or None, line or None) for name, file, line in stack]
    assert query(sql, FILE) == rows
    prof("export", FILE, "-o", "plain.sqlite")
    assert sqlite3.connect("plain.sqlite").execute(sql).fetchall() == rows


@pytest.mark.parametrize(
    ("depth", "label"),
    [(4, "layers.py:9 (project)"), (3, "functional.py:120 (linear)"), (2, "at::empty\n")],
)
def test_a_stack_without_the_users_code_shows_the_nearest_thing(depth, label):
    allocator = Allocator()
    allocator.alloc(MIB, STACK[:depth])
    save(allocator.snapshot())
    assert label in prof("mem", "peak", FILE).stdout


def test_free_bytes_in_pieces_are_fragmentation():
    allocator = Allocator()
    blocks = [allocator.alloc(4 * MIB, at_line(line)) for line in range(1, 6)]
    for address in blocks[::2]:
        allocator.free(address)
    allocator.fail(12 * MIB, device_free=MIB)
    for address in blocks[1::2]:
        allocator.free(address)
    allocator.empty_cache()
    save(allocator.snapshot(4))
    (failure,) = mem("oom")["failures"]
    assert failure["verdict"] == "fragmentation"
    assert (failure["free_bytes"], failure["largest_free_bytes"]) == (12 * MIB, 4 * MIB)
    assert (failure["pool"], failure["capacity_bytes"]) == ("large", 21 * MIB)
    assert [site["bytes"] for site in failure["blamed"]] == [4 * MIB]
    (shown,) = mem("blocks", "--at", "oom", "--show", "used")["allocators"]
    assert [block["address"] for block in shown["blocks"]] == blocks[1::2]


def test_the_default_stream_cannot_use_anothers_segment():
    allocator = Allocator()
    allocator.alloc(2 * MIB, stream=0xAB00)
    allocator.fail(12 * MIB)
    save(allocator.snapshot())
    (failure,) = mem("oom")["failures"]
    assert (failure["largest_free_bytes"], failure["largest_usable_bytes"]) == (18 * MIB, 0)


def in_forward(line):
    return frames(("forward", "/work/model.py", line)) + at_line(1)


@pytest.mark.parametrize("has_steps", [False, True])
def test_outputs_that_are_kept_are_a_leak(has_steps):
    allocator = Allocator()
    allocator.alloc(100 * MIB, at_line(2))
    for _ in range(40):
        embedded = allocator.alloc(12 * MIB, in_forward(10))
        allocator.alloc(12 * MIB, in_forward(20))
        allocator.free(embedded)
        if has_steps:
            allocator.step()
    allocator.fail(50 * MIB, in_forward(10))
    save(allocator.snapshot(50))
    (failure,) = mem("oom")["failures"]
    assert failure["verdict"] == "leak"
    (site,) = failure["blamed"]
    assert (site["count"], site["stack"][0]["line"]) == (40, 20)
    assert site.get("bytes_per_step") == (12 * MIB if has_steps else None)
    leaks = mem("leaks")
    assert [site["bytes"] for site in leaks["steady"]] == ([100 * MIB] if has_steps else [])


@pytest.mark.parametrize("scope", ["forward", "backward", "Optimizer.step#SGD.step"])
def test_what_one_pass_or_a_first_step_piles_up_is_no_leak(scope):
    stack = {"forward": in_forward, "backward": lambda line: []}.get(scope, at_line)
    allocator = Allocator()
    allocator.alloc(12 * MIB, in_forward(10))
    if stack is at_line:
        allocator.annotate("START", scope)
    for _ in range(40):
        scratch = allocator.alloc(12 * MIB, stack(20))
        allocator.alloc(12 * MIB, stack(21))
        allocator.free(scratch)
    allocator.fail(50 * MIB, stack(20))
    if stack is at_line:
        allocator.annotate("END", scope)
    save(allocator.snapshot())
    (failure,) = mem("oom")["failures"]
    assert (failure["verdict"], failure["scope"]) == ("capacity", scope)


def test_each_device_has_an_allocator():
    first, second = Allocator(), Allocator(device=2)
    first.alloc(MIB)
    second.alloc(30 * MIB)
    second.free(second.alloc(12 * MIB), completes=False)
    snapshot = second.snapshot()
    snapshot["segments"] += first.segments
    snapshot["device_traces"][0] = first.history
    save(snapshot)
    allocators = assert_ends_as(snapshot)
    assert [(one["place"], one["allocated_bytes"]) for one in allocators] == [
        ("cuda:0", MIB),
        ("cuda:2", 42 * MIB),
    ]
    sql = "select device, bytes, tag from allocation where tag is not null"
    assert query(sql, FILE) == [(2, 12 * MIB, "awaiting free")]


def test_a_bare_list_of_segments_in_the_oldest_form():
    blocks = [
        {"size": 1024, "state": "inactive"},
        {"size": 512, "state": "active_allocated", "history": [{"real_size": 4, "frames": STACK}]},
    ]
    save([{"address": 2**63, "total_size": 1536, "segment_type": "small", "blocks": blocks}])
    (shown,) = mem("blocks", "--show", "used")["allocators"]
    assert [(one["address"], one["requested_bytes"]) for one in shown["blocks"]] == [
        (2**63 + 1024, 4)
    ]
    assert len(shown["sites"][0]["stack"]) == len(STACK)
    assert mem("whatif")["allocators"][0]["lower_bound_bytes"] == 4


def test_a_graphs_pool_is_kept_apart():
    allocator = Allocator()
    allocator.alloc(12 * MIB)
    allocator.segments[0]["segment_pool_id"] = (0, 3)
    save(allocator.snapshot())
    assert query("select pool from segment", FILE) == [("large (private 0,3)",)]


def test_entries_without_times_are_numbered():
    allocator = Allocator()
    allocator.free(allocator.alloc(MIB))
    for entry in allocator.history:
        del entry["time_us"]
    save(allocator.snapshot())
    assert query("select alloc_ns, free_ns from allocation", FILE) == [(2000, 4000)]
    assert "has no times" in warnings()[0]


def refusal(data):
    Path(FILE).write_bytes(data)
    message = prof("import", FILE, "-o", "out.profdb", status=2).stderr
    assert os.listdir() == [FILE]
    return message


def test_a_pickle_that_calls_code_is_refused():
    class Call:
        def __reduce__(self):
            return os.mkdir, ("made",)

    assert "GLOBAL would import or call code" in refusal(pickle.dumps({"segments": [Call()]}))


@pytest.mark.parametrize(
    "name",
    [
        "GLOBAL",
        "STACK_GLOBAL",
        "REDUCE",
        "BUILD",
        "INST",
        "OBJ",
        "NEWOBJ",
        "NEWOBJ_EX",
        "EXT1",
        "EXT2",
        "EXT4",
        "PERSID",
        "BINPERSID",
    ],
)
def test_each_opcode_that_calls_code_is_refused_by_name(name):
    message = refusal(b"\x80\x04NN" + getattr(pickle, name) + b".")
    assert f"at byte 4: a snapshot is plain data, and {name} would" in message


MALFORMED = [
    (b"\x06].", "at byte 0: its pickle protocol is 6"),
    (b"\x04]", "at byte 3: the pickle is cut off"),
    (b"\x04\x8c\x09abc", "at byte 2: the pickle is cut off"),
    (b"\x04].]", "at byte 4: more follows"),
    (b"\x04.", "at byte 2: the pickle does not end on one value"),
    (b"\x04\x95" + struct.pack("<Q", 2**64 - 1) + b"].", "ends within a frame"),
    (b"\x04\xff", "at byte 2: 0xff is not an opcode"),
    (b"\x04h\x05.", "the memo has no value 5"),
    (b"\x04]r\xff\xff\xff\xff.", "the memo index 4294967295 is out of range"),
    (b"\x04]e.", "lacks its mark"),
    (b"\x04](Na", "cannot take them"),
    (b"\x04NNa.", "cannot take them"),
    (b"\x04N\x86.", "lacks the values"),
    (b"\x04}(Nu.", "a key has no value"),
    (b"\x04\x8d" + struct.pack("<Q", 2**60), "over the limit of 16 MiB"),
    (b"\x04" + b"(" * 100_000, "at byte 66: it is nested more than 64 deep"),
    (b"\x04N" + b"\x85" * 100_000, "at byte 67: it is nested more than 64 deep"),
]


@pytest.mark.parametrize(("data", "cause"), MALFORMED, ids=range(len(MALFORMED)))
def test_a_malformed_pickle_is_refused(data, cause):
    assert cause in refusal(b"\x80" + data)


SEGMENT = {"address": 4096, "total_size": 1024}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"weights": [1.0]}, "not a memory snapshot"),
        (7, "not a memory snapshot"),
        ([7], "segment 0: a dictionary was expected"),
        ([{"address": 4096}], "segment 0: 'total_size' is missing"),
        ([{**SEGMENT, "address": -1}], "'address' is not a whole number"),
        ([{**SEGMENT, "address": 2**64}], "'address' is not a whole number"),
        ([{**SEGMENT, "blocks": [{"size": 2048}]}], "segment 0: block 0: it overlaps"),
        ([{**SEGMENT, "blocks": [{"size": 512, "state": "odd"}]}], "its 'state'"),
        ([SEGMENT, SEGMENT], "the segment at 0x1000 overlaps another"),
        ({"segments": [], "device_traces": [[{"action": "alloc"}]]}, "entry 0: 'addr' is missing"),
        ({"segments": [], "device_traces": [[{}] * 100_000] * 1000}, "repeats its own parts"),
    ],
)
def test_data_that_is_no_snapshot_is_refused(data, cause):
    assert cause in refusal(pickle.dumps(data))
