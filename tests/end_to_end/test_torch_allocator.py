"""PyTorch's CUDA caching allocator: its mirror in a program, its policies, and advice on it."""

import json
from pathlib import Path

import pytest
from harness import BIN, TRACE, prof, query, run
from snapshots import FILE, PUBLIC, load, mem, public_trace, save
from torch_allocator import MIB, Allocator, at_line, churn, frames

PROGRAM = BIN / "torch-entries"
ACTIONS = [
    "alloc",
    "free_requested",
    "free_completed",
    "segment_alloc",
    "segment_free",
    "segment_map",
    "segment_unmap",
    "oom",
]


def entry(action, address, size, stream=0, device=0, pool=(0, 0)):
    return f"entry {ACTIONS.index(action)} {device} {address} {size} {stream} {pool[0]} {pool[1]}"


def entries(history):
    return [
        entry(one["action"], one.get("addr", one.get("device_free")), one["size"], one["stream"])
        for one in history
    ]


def listing(segments):
    lines = []
    for one in segments:
        flags = f"{one['segment_type'] == 'small':d} {one['is_expandable']:d}"
        lines.append(f"segment 0 {one['address']} {one['total_size']} {one['stream']} 0 0 {flags}")
        lines += [
            f"block {block['address']} {block['size']} {block['requested_size']} "
            f"{block['state'] != 'active_allocated':d}"
            for block in one["blocks"]
            if block["state"] != "inactive"
        ]
    return [*lines, "list 0"]


def mirror(*lines, options=()):
    result = prof("run", "-qf", *options, "-o", TRACE, "--", PROGRAM, input="\n".join(lines))
    return result.stdout.split()


def events(trace):
    sql = """select type, address, bytes, label, allocated_bytes, reserved_bytes from memory_event
             order by sequence"""
    return query(sql, trace)


def end_state(trace):
    (shown,) = mem("blocks", "--top", "0", trace=trace)["allocators"]
    keys = ("address", "bytes", "free", "pool", "stream", "requested_bytes", "tag")
    return shown["segments"], [[block.get(key) for key in keys] for block in shown["blocks"]]


def policies(*arguments, trace=FILE):
    (replay,) = mem("whatif", *arguments, trace=trace)["allocators"]
    return {"recorded": replay["recorded"], **{one["policy"]: one for one in replay["policies"]}}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("expandable", [False, True])
def test_the_mirror_records_what_the_importer_reads(expandable, seed):
    allocator = churn(expandable, seed)
    allocator.fail(1 << 40, device_free=3 * MIB)
    save(allocator.snapshot())
    (_, stacks) = mirror("list 0", *entries(allocator.history), "stacks")
    assert events(TRACE) == events(FILE)
    assert end_state(TRACE) == end_state(FILE)
    stats = mem("stats", trace=TRACE)
    assert stats["anomalies"] == []
    (ours,), (theirs,) = stats["allocators"], mem("stats")["allocators"]
    for key in ("name", "place", "capacity_bytes", "peak_reserved_bytes", "failure_count"):
        assert ours[key] == theirs[key]
    with_stack = {"alloc", "segment_alloc", "segment_map", "oom"}
    assert int(stacks) == sum(one["action"] in with_stack for one in allocator.history)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_mirror_follows_a_public_history_from_a_listing(name):
    path = public_trace(name)
    snapshot = load(path)
    (start,) = mem("blocks", "--top", "0", "--at", "0ns", "--show", "used", trace=path)[
        "allocators"
    ]
    used = [{**one, "size": one["bytes"], "state": "active_allocated"} for one in start["blocks"]]
    for block in used:
        block["requested_size"] = block["requested_bytes"]
    for one in snapshot["segments"]:
        one["blocks"] = [b for b in used if 0 <= b["address"] - one["address"] < one["total_size"]]
    (history,) = snapshot["device_traces"]
    mirror(*listing(snapshot["segments"]), *entries(history))
    count = sum(one["action"] != "free_requested" for one in history)
    assert events(TRACE)[-count:] == events(path)[-count:]
    assert end_state(TRACE) == end_state(path)
    sql = "select count(*) from allocation where scope = '(before the recording)'"
    assert query(sql) == [(len(used),)]


def test_a_listing_that_an_entry_may_have_passed_is_taken_again():
    allocator = Allocator()
    first = allocator.alloc(4 * MIB)
    stale = listing(allocator.segments)
    allocator.alloc(4 * MIB)
    allocator.free(first)
    missed, fresh = entries(allocator.history), listing(allocator.segments)
    allocator.alloc(3 * MIB + 1)
    assert mirror(*missed, *stale, *fresh, *entries(allocator.history[-1:])) == ["0", "1"]
    assert query("select bytes, free_ns from allocation") == [(4 * MIB, None)] * 2
    assert mirror(*missed, "list 1") == ["1"]


@pytest.mark.parametrize(
    ("settings", "size", "counter"),
    [
        (f"0 {4 * MIB} 0", 20 * MIB, ("torch.max_split_bytes", 4 * MIB)),
        ("0 0 2", 6 * MIB, ("torch.roundup_power2_divisions.4", 2)),
    ],
)
def test_settings_decide_sizes_and_reach_a_recording_that_starts_late(settings, size, counter):
    allocator = Allocator()
    allocator.free(allocator.alloc(5 * MIB + 1))
    history = entries(allocator.history)
    mirror(f"settings {settings}", "list 0", *history, "start", history[1], options=["--paused"])
    assert query("select bytes from allocation") == [(size,)]
    assert counter in query("select name, value from counter")


def test_devices_and_private_pools_are_kept_apart():
    mirror(
        "list 0",
        entry("segment_alloc", 1 << 40, 2 * MIB, device=3, pool=(0, 7)),
        entry("segment_alloc", 1 << 40, 20 * MIB),
        entry("alloc", 1 << 40, 1, device=-1),
        entry("alloc", 1 << 40, 1, device=128),
    )
    pools = {
        one["place"]: [pool["name"] for pool in one["pools"]]
        for one in mem("stats", trace=TRACE)["allocators"]
    }
    assert pools == {"cuda:3": ["small (private 0,7)"], "cuda:0": ["large"]}


def test_a_child_is_left_out_and_an_exiting_process_is_not():
    assert mirror("list 0", entry("alloc", 4096, 1), "fork") == ["1", "0"]
    assert query("select count(*) from allocation") == [(1,)]
    lines = [entry("alloc", 4096, 1), entry("oom", 0, MIB), "exit"]
    mirror("list 0", *lines)
    assert mem("oom", trace=TRACE)["failure_count"] == 2


def test_a_failure_with_no_recording_leaves_nothing(monkeypatch):
    monkeypatch.setenv("PROF_OOM_DIR", str(Path.cwd()))
    assert run(PROGRAM, input="list 0\n" + entry("oom", 0, MIB)).stderr == ""
    assert list(Path.cwd().glob("prof-oom*")) == []


@pytest.mark.parametrize("name", PUBLIC)
def test_the_torch_policy_repeats_a_public_history(name):
    path = public_trace(name)
    shown = policies(trace=path)
    assert list(shown) == ["recorded", "torch", "torch_expandable"]
    torch = shown["torch"]
    requests = sum(one["action"] == "alloc" for one in load(path)["device_traces"][0])
    assert torch["blocks_as_recorded"] == torch["compared_blocks"] == requests
    assert torch["peak_reserved_bytes"] == shown["recorded"]["peak_reserved_bytes"]
    assert (torch["repacks_blocks"], shown["torch_expandable"]["repacks_blocks"]) == (False, True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("window", [[], ["--range", "3ms:"]])
def test_the_torch_policy_repeats_streams_and_emptied_caches(window, seed):
    save(churn(False, seed).snapshot())
    shown = policies(*window)
    assert shown["torch"]["blocks_as_recorded"] == shown["torch"]["compared_blocks"] > 100
    assert shown["torch"]["peak_reserved_bytes"] == shown["recorded"]["peak_reserved_bytes"]


def test_pages_that_join_two_runs_do_not_empty_the_cache():
    allocator = Allocator(expandable=True)
    first, gap, _ = (allocator.alloc(20 * MIB) for _ in range(3))
    allocator.free(gap)
    allocator.empty_cache()
    allocator.free(allocator.alloc(MIB))
    allocator.free(first)
    allocator.alloc(40 * MIB)
    save(allocator.snapshot())
    replay = policies()["torch_expandable"]
    assert (replay["peak_reserved_bytes"], replay["blocks_as_recorded"]) == (62 * MIB, 5)


def split_by_a_small_block(allocator, device_free=10 * MIB):
    """Of 400 MiB, a block of 4 MiB keeps all from being released."""
    allocator.free(allocator.alloc(400 * MIB))
    allocator.alloc(4 * MIB, at_line(7))
    allocator.fail(400 * MIB, at_line(8), device_free)
    return allocator


def test_whatif_finds_the_settings_that_avoid_a_failure():
    save(split_by_a_small_block(Allocator(), 22 * MIB).snapshot())
    shown = policies()
    assert (shown["torch"]["fails"], shown["torch_expandable"]["fails"]) == (True, False)
    assert shown["torch_expandable"]["peak_reserved_bytes"] == 420 * MIB
    limited = policies("--policy", "torch", "--split-limit", "256MiB")["torch"]
    assert (limited["fails"], limited["peak_reserved_bytes"]) == (False, 420 * MIB)
    assert "best_fit" in policies("--policy", "best_fit")


def advice(trace=FILE):
    (failure,) = mem("oom", trace=trace)["failures"]
    return {one["name"]: one["advice"] for one in failure["remedies"] if one["advice"]}


def test_a_recorded_failure_ends_in_advice_on_pytorchs_settings():
    lines = ["list 0", *entries(split_by_a_small_block(Allocator()).history)]
    printed = prof("run", "-o", TRACE, "--", PROGRAM, input="\n".join(lines)).stderr
    assert "torch (cuda:0) ran out of memory" in printed and "expandable_segments:True" in printed
    prof("export", TRACE, "-o", "run.json")
    for trace in (TRACE, "run.json"):
        given = advice(trace)
        assert list(given) == ["expandable_segments", "max_split_size"]
        assert "max_split_size_mb:256" in given["max_split_size"]


NEED_LESS = ["smaller_batch", "checkpointing", "autocast"]


@pytest.mark.parametrize(
    ("expandable", "limit", "expected"),
    [(True, 0, NEED_LESS), (False, 128 * MIB, ["expandable_segments"])],
)
def test_a_setting_that_is_in_effect_is_not_advised(expandable, limit, expected):
    allocator = split_by_a_small_block(Allocator(expandable))
    save({**allocator.snapshot(), "allocator_settings": {"max_split_size": limit}})
    mirror(f"settings 0 {limit} 0", "list 0", *entries(allocator.history))
    assert list(advice()) == list(advice(TRACE)) == expected


def test_steady_blocks_with_no_scope_and_no_stack_get_a_verdict():
    allocator = Allocator()
    allocator.alloc(100 * MIB)
    for _ in range(50):
        allocator.free(allocator.alloc(MIB))
    allocator.fail(100 * MIB)
    mirror("list 0", *entries(allocator.history))
    assert list(advice(TRACE)) == NEED_LESS


def test_a_device_with_room_means_a_fraction():
    allocator = Allocator()
    allocator.alloc(100 * MIB)
    allocator.fail(100 * MIB, device_free=900 * MIB)
    save(allocator.snapshot())
    assert list(advice()) == ["memory_fraction"]


def test_room_for_the_request_but_not_for_its_segment_is_a_full_device():
    allocator = Allocator()
    blocks = [allocator.alloc(2 * MIB) for _ in range(10)]
    for address in blocks[::2]:
        allocator.free(address)
    allocator.fail(3 * MIB, device_free=15 * MIB)
    save(allocator.snapshot())
    (failure,) = mem("oom")["failures"]
    assert (failure["capacity_bytes"], failure["blamed"][0]["bytes"]) == (35 * MIB, 2 * MIB)
    assert "memory_fraction" not in advice()


def test_free_memory_in_a_graphs_pool_is_named():
    allocator = Allocator()
    allocator.free(allocator.alloc(200 * MIB))
    allocator.segments[0]["segment_pool_id"] = (1, 0)
    allocator.fail(100 * MIB)
    save(allocator.snapshot())
    assert list(advice()) == ["private_pools"]


@pytest.mark.parametrize(
    ("file", "in_effect"),
    [
        ("nn/module.py", ""),
        ("utils/checkpoint.py", "checkpointing"),
        ("amp/autocast_mode.py", "autocast"),
    ],
)
def test_a_model_that_is_too_large_is_told_what_it_does_not_do_yet(file, in_effect):
    allocator = Allocator()
    allocator.alloc(100 * MIB, frames(("run", f"/venv/torch/{file}", 1)) + at_line(1))
    allocator.fail(100 * MIB)
    save(allocator.snapshot())
    assert list(advice()) == [name for name in NEED_LESS if name != in_effect]


def test_a_leak_is_told_to_detach():
    allocator = Allocator()
    for _ in range(10):
        allocator.alloc(12 * MIB, at_line(20))
        allocator.step()
    allocator.fail(50 * MIB)
    save(allocator.snapshot())
    assert list(advice()) == ["fix_leak"] and ".detach()" in advice()["fix_leak"]


@pytest.mark.parametrize(("dtype", "count"), [("float", 3), ("c10::BFloat16", 2)])
def test_cpu_tensors_get_no_advice_on_the_cache(dtype, count):
    where = {"pid": 1, "tid": 1, "cat": "cpu_op"}
    arguments = {"Input Dims": [[4]], "Input type": [dtype]}
    failure = {"Bytes": 1 << 40, "Device Type": 0, "Device Id": -1}
    trace = [
        {**where, "ph": "X", "name": "aten::mm", "ts": 1, "dur": 9, "args": arguments},
        {**where, "ph": "i", "name": "[OutOfMemory]", "ts": 5, "args": failure},
    ]
    Path("cpu.json").write_text(json.dumps({"traceEvents": trace}))
    assert list(advice("cpu.json")) == NEED_LESS[:count]
