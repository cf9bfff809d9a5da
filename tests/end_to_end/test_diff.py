"""`prof diff`, on runs whose times and noise are made up from a seed."""

import json
import os
import random
from pathlib import Path

import pytest
from harness import BIN, prof
from timelines import Timeline

MODEL = {"load": 1000, "forward": {"embed": 500, "attend": 3000}, "update": 1500}
MIB = 1 << 20


def with_forward(**scopes):
    return MODEL | {"forward": MODEL["forward"] | scopes}


def add_scopes(timeline, scopes, now, disturb):
    for name, inside in scopes.items():
        start = now
        if isinstance(inside, dict):
            now = add_scopes(timeline, inside, now + 1, disturb) + 1
        else:
            now += round(disturb(inside))
        timeline.span(name, start, now - start)
    return now


def write(path, scopes=MODEL, steps=30, disturb=lambda time: time, marks=True):
    """`scopes` may also be a function of the step's number."""
    timeline, now = Timeline(), 0
    for step in range(steps):
        start = now
        now = add_scopes(timeline, scopes(step) if callable(scopes) else scopes, now, disturb) + 10
        if marks:
            timeline.step(start, now - start)
    return timeline.save(path)


def noisy_machine(seed):
    """It drifts from run to run, jitters, and is busy for a share of the time that also varies."""
    chance = random.Random(seed)
    drift, busy = chance.uniform(0.98, 1.02), chance.uniform(0, 0.5)
    return lambda time: (
        time
        * drift
        * chance.gauss(1, 0.03)
        * (chance.uniform(1, 3) if chance.random() < busy else 1)
    )


def diff(old, new, *arguments, status=0):
    return json.loads(prof("diff", old, new, "--json", *arguments, status=status).stdout)


def changes(rows):
    return [(row["name"], row["old_ns"] // 1000, row["new_ns"] // 1000) for row in rows]


def test_runs_of_different_length_compare_by_step_and_the_innermost_scope_is_named():
    old = write("old.json")
    new = write("new.json", with_forward(attend=3600) | {"load": 700}, steps=700)
    report = diff(old, new)
    assert (report["old_steps"], report["new_steps"], report["failed"]) == (29, 699, False)
    assert changes(report["regressions"]) == [("attend", 3000, 3600)]
    assert changes(report["improvements"]) == [("load", 1000, 700)]
    assert [row["path"] for row in report["path_regressions"]] == [["forward", "attend"]]
    assert report["time"]["new_ns"] - report["time"]["old_ns"] == 300_000
    assert changes(diff(new, old)["improvements"]) == [("attend", 3600, 3000)]

    step = report["regressions"][0]["evidence"]
    within = f"--range={step['start_ns']}ns:{step['end_ns']}ns"
    rows = json.loads(prof("summary", new, within, "--json").stdout)["rows"]
    assert [row["total_ns"] for row in rows if row["name"] == "attend"] == [3_600_000]


def test_the_gate_goes_by_each_name():
    old, new = write("old.json"), write("new.json", with_forward(embed=600))
    assert (
        "Failed, at 10%: embed +20.0%."
        in prof("diff", old, new, "--fail-above=10%", status=1).stdout
    )
    assert "Passed" in prof("diff", old, new, "--fail-above", 25).stdout
    assert "Passed" in prof("diff", new, old, "--fail-above", 0).stdout
    slightly = write("slightly.json", with_forward(attend=3090))
    assert diff(old, slightly)["regressions"] == []
    assert changes(diff(old, slightly, "--fail-above", 2, status=1)["regressions"]) == [
        ("attend", 3000, 3090)
    ]


@pytest.mark.parametrize("seed", range(0, 30, 3))
def test_noise_passes_and_a_slowdown_in_it_is_named(seed):
    old = write("old.json", steps=60, disturb=noisy_machine(seed))
    same = write("same.json", steps=40, disturb=noisy_machine(seed + 1))
    slower = write("slower.json", MODEL | {"update": 1800}, 60, noisy_machine(seed + 2))
    assert not diff(old, same, "--fail-above", 10)["failed"]
    assert diff(old, slower, "--fail-above", 10, status=1)["regressions"][0]["name"] == "update"


def test_the_same_difference_is_noise_where_the_steps_are_spread():
    def run(path, spread, factor):
        return write(path, lambda step: {"work": factor * (1000 + spread * (step % 7))}, steps=8)

    assert diff(run("a.json", 1, 1), run("b.json", 1, 1.2))["regressions"][0]["name"] == "work"
    assert diff(run("c.json", 200, 1), run("d.json", 200, 1.2))["regressions"] == []


def test_an_interruption_in_every_step_is_noise_and_time_outside_scopes_is_not():
    def run(path, pause):
        def scopes(step):
            return {"all": {str(n): 1000 + (pause if n == step % 5 else 0) for n in range(5)}}

        return write(path, scopes)

    result = prof("diff", run("old.json", 0), run("busy.json", 3000), "--fail-above", 10)
    assert "the machine was busier" in result.stderr

    def idling(path, length):
        timeline = Timeline()
        for now in range(0, 10 * length, length):
            timeline.step(now, length)
            for thread in (1, 2, 3):
                timeline.span("work", now, 900, tid=thread)
        return timeline.save(path)

    report = diff(idling("a.json", 1000), idling("b.json", 1200), "--fail-above", 10, status=1)
    assert changes(report["regressions"]) == [("step", 1000, 1200)]


def test_warm_up_and_where_a_run_stops_are_no_change():
    def run(path, steps, compile_time=90_000, save_time=8000):
        def scopes(step):
            rare = {"save": save_time} if step % 10 == 9 else {}
            return MODEL | rare | ({"compile": compile_time} if step == 0 else {})

        return write(path, scopes, steps)

    old = run("old.json", 59)
    report = diff(old, run("short.json", 40, compile_time=500_000), "--fail-above", 10)
    assert report["regressions"] == report["improvements"] == []
    result = prof("diff", old, run("new.json", 60, save_time=32_000), "--fail-above=10", status=1)
    assert "save +300.0%" in result.stdout
    assert "only some steps became slower" in result.stderr
    whole = diff(old, run("cold.json", 59, compile_time=500_000), "--whole")
    assert changes(whole["regressions"]) == [("compile", 90_000, 500_000)]


def test_many_small_changes_are_charged_to_the_scope_around_them():
    def run(path, time):
        return write(path, {"layers": {f"layer {n}": time for n in range(100)}, "rest": 5000}, 6)

    assert changes(diff(run("old.json", 50), run("new.json", 60))["regressions"]) == [
        ("layers", 5002, 6002)
    ]


def test_a_new_name_fails_only_through_what_it_slows():
    old = write("old.json")
    renamed = write("renamed.json", MODEL | {"forward": {"embed": 500, "flash": 3000}})
    report = diff(old, renamed, "--fail-above", 10)
    assert changes(report["regressions"]) == [("flash", 0, 3000)]
    assert changes(report["improvements"]) == [("attend", 3000, 0)]
    report = diff(old, write("added.json", with_forward(check=500)), "--fail-above", 10, status=1)
    assert [(row["name"], row["fails"]) for row in report["regressions"]] == [
        ("check", False),
        ("forward", True),
    ]


def test_paths_tell_callers_apart_and_addresses_do_not():
    def run(path, address, time):
        name = f"<method cat at {address:#x}>"
        return write(path, {"a": {name: 1000}, "b": {name: {name: time}}})

    report = diff(run("old.json", 0x7F0011112222, 1000), run("new.json", 0x7F0033334444, 1500))
    name = "<method cat at 0x7f0033334444>"
    assert changes(report["regressions"]) == [(name, 2002, 2502)]
    assert [row["path"] for row in report["path_regressions"]] == [["b", name, name]]


def gpu_run(path, gemm=400, activations=40 * MIB, steps=8):
    """The device falls ever further behind."""
    timeline = Timeline()
    timeline.memory(0, 1 << 40, 100 * MIB)
    for step in range(steps):
        now = step * 300
        timeline.step(now, 300)
        timeline.operator("aten::mm", now + 10, 100)
        timeline.kernel("gemm", now + 20, 50 + step * 900, gemm)
        timeline.memory(now + 30, 1 << 30, activations)
        timeline.operator("aten::relu", now + 150, 100)
        timeline.kernel("relu", now + 160, 700 + step * 900, 200)
        timeline.memory(now + 290, 1 << 30, -activations)
    return timeline.save(path)


def test_kernels_belong_to_the_step_that_launched_them():
    report = diff(gpu_run("old.json"), gpu_run("new.json", gemm=500, steps=12))
    assert changes(report["regressions"]) == [("gemm", 400, 500)]
    assert (report["regressions"][0]["on"], report["regressions"][0]["new_calls"]) == ("device", 1)
    assert changes([report["device_time"]]) == [("device work", 600, 700)]
    assert report["path_regressions"][0]["path"] == ["aten::mm", "cudaLaunchKernel", "gemm"]


def test_a_higher_peak_fails_and_names_who_holds_it():
    old, new = gpu_run("old.json"), gpu_run("new.json", activations=60 * MIB)
    [peak] = diff(old, new, "--fail-above", 10, status=1)["memory"]
    assert (peak["old_bytes"], peak["new_bytes"], peak["fails"]) == (140 * MIB, 160 * MIB, True)
    assert [(row["name"], row["new_bytes"]) for row in peak["regressions"]] == [
        ("aten::mm", 60 * MIB)
    ]
    assert not diff(old, new, "--fail-above", 15)["failed"]


def test_steps_can_be_scopes_and_ranges_can_be_compared():
    def run(path, steps, time):
        return write(path, {"batch": {"work": time}}, steps, marks=False)

    old, new = run("old.json", 10, 1000), run("new.json", 20, 1500)
    report = diff(old, new)
    assert changes(report["regressions"]) == [("work", 10_000, 30_000)]
    assert "neither run has steps" in report["warnings"][0]
    assert changes(diff(old, new, "--step", "batch")["regressions"]) == [("work", 1000, 1500)]
    aging = write("aging.json", lambda step: {"work": 990 if step < 10 else 1990}, 20)
    report = diff(aging, aging, "--old-range", ":9500us", "--new-range", "10500us:")
    assert changes(report["regressions"]) == [("work", 990, 1990)]
    assert (report["old_steps"], report["new_steps"]) == (8, 8)


def test_ranks_are_averaged_and_workers_go_by_their_steps():
    def run(path, ranks, decode):
        timeline = Timeline()
        for now in range(0, 20_000, 1000):
            for rank in range(1, ranks + 1):
                timeline.step(now, 1000, pid=rank)
                timeline.span("work", now, 800, pid=rank)
                timeline.span("decode", now + 100, decode, pid=100 + rank)
        return timeline.save(path)

    report = diff(run("old.json", 2, 300), run("new.json", 2, 450))
    assert changes(report["regressions"]) == [("decode", 300, 450)]
    assert diff("old.json", run("wide.json", 3, 300), "--fail-above", 10)["regressions"] == []


def test_a_slowdown_on_one_rank_is_named():
    def run(path, slowest):
        timeline = Timeline()
        for now in range(0, 20_000, 1000):
            for rank in range(1, 5):
                timeline.step(now, 1000, pid=rank)
                timeline.span("work", now, slowest if rank == 3 else 400, pid=rank)
        return timeline.save(path)

    assert changes(diff(run("old.json", 400), run("new.json", 800))["regressions"]) == [
        ("work", 400, 800)
    ]


def test_a_run_that_did_less_cannot_pass_the_gate():
    for name, status in (("good", 0), ("crashed", 1)):
        prof("run", "-qo", f"{name}.profdb", "--", "sh", "-c", f"exit {status}", status=status)
    for old, new, reason in [
        ("good.profdb", "crashed.profdb", "the new run failed"),
        (write("old.json", {"work": 1000}), "good.profdb", "only the old run has steps"),
    ]:
        assert reason in prof("diff", old, new, "--fail-above", 10, status=2).stderr
        assert any(reason in text for text in diff(old, new)["warnings"])


def test_markdown_keeps_names_as_text():
    name = "a|b `c` <img> @all\n\x1b[1m\\|"
    old, new = write("old.json", {name: 1000}), write("new.json", {name: 2000})
    page = prof("diff", old, new, "--markdown", "--fail-above", 10, status=1).stdout
    assert "\x1b" not in page + prof("diff", old, new).stdout
    [row] = [line for line in page.splitlines() if line.startswith("| ``")]
    assert row.startswith("| `` a\\|b `c` <img> @all")
    assert row.replace("\\|", "").count("|") == 9
    assert diff(old, new)["regressions"][0]["name"] == name


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.profdb"], "missing.profdb"),
        (["old.json", "--fail-above", "ten"], "percentage"),
        (["old.json", "--fail-above", "nan"], "percentage"),
        (["old.json", "--fail-above=-1"], "percentage"),
        (["old.json", "--step", "absent"], "neither run has a finished span named 'absent'"),
        (["old.json", "--json", "--markdown"], "excludes"),
        (["old.json", "--new-range", "1h:"], "outside the trace"),
    ],
)
def test_bad_input_is_not_a_failed_gate(arguments, cause):
    assert cause in prof("diff", write("old.json"), *arguments, status=2).stderr


def test_a_recording_equals_its_export():
    prof("run", "-o", "run.profdb", "--", BIN / "prof-sample-executor", "--cpu", 4)
    prof("export", "run.profdb", "-o", "run.json")
    report = diff("run.profdb", "run.json", "--fail-above", 0)
    assert report["regressions"] == report["improvements"] == []
    assert report["old_steps"] == report["new_steps"] > 0
    assert report["memory"][0]["old_bytes"] == report["memory"][0]["new_bytes"] > 0


@pytest.mark.skipif("PROF_TEST_TRACES" not in os.environ, reason="PROF_TEST_TRACES names no folder")
def test_two_real_ranks_differ_in_their_collectives():
    ranks = [Path(os.environ["PROF_TEST_TRACES"], f"kineto-nccl-rank{n}.json.gz") for n in (0, 1)]
    report = diff(*ranks, "--whole")
    kernels = [
        row for row in report["regressions"] + report["improvements"] if row["kind"] == "kernel"
    ]
    assert kernels
    for rank, key in zip(ranks, ("old_ns", "new_ns"), strict=True):
        rows = json.loads(prof("summary", rank, "--view", "kernels", "--json").stdout)["rows"]
        totals = {row["name"]: row["total_ns"] for row in rows}
        assert [row[key] for row in kernels] == [totals.get(row["name"], 0) for row in kernels]
