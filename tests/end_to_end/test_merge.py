"""prof merge: where each input goes on the timeline, and that all of it is there."""

import collections
import contextlib
import gzip
import json
import os
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest
from harness import BIN, Running, prof, query, report, wait_until
from jobs import collective_ends, write_rank

MERGED = "job.profdb"
EXECUTOR = BIN / "prof-sample-executor"
MS = 10**6
OF_A_RANK = "join track t on t.id = s.track join process p on p.id = t.process"


def merge(*files, output=MERGED):
    return json.loads(prof("merge", *files, "-o", output, "--json").stdout)


def worst_disagreement():
    """Between the ends of one collective on any two ranks."""
    [(worst, shared)] = query(
        """select max(apart), count(*) from (
        select max(start_ns + duration_ns) - min(start_ns + duration_ns) as apart from span
        where kind = 'kernel' group by args ->> 'step' having count(*) > 1)""",
        MERGED,
    )
    assert shared > 0
    return worst


def totals(trace):
    rows = report("summary", trace=trace)["rows"]
    keys = ("calls", "total_ns", "self_ns", "device_ns", "unfinished")
    return collections.Counter(
        {(row["name"], row["kind"], key): row[key] for row in rows for key in keys}
    )


def paths(trace):
    found, names = collections.Counter(), {None: ()}
    for node in report("tree", trace=trace)["nodes"]:
        path = names[node["id"]] = (*names[node["parent"]], node["name"])
        found.update({(path, key): node[key] for key in ("calls", "total_ns", "self_ns")})
    return +found


def mem(command, trace):
    return json.loads(prof("mem", command, trace, "--json", "--top", 0).stdout)


def sites(trace):
    found = collections.Counter()
    for site in mem("peak", trace)["sites"] + mem("sites", trace)["sites"]:
        found[site["allocator"], site["scope"], str(site["stack"])] += site.get("bytes", 1)
    return found


def added(measure, traces):
    return sum(map(measure, traces), collections.Counter())


def edit(trace, *statements):
    with contextlib.closing(sqlite3.connect(trace)) as database, database:
        for statement in statements:
            database.execute(statement)


@pytest.mark.parametrize("jitter", [0.2, 0], ids=["uneven steps", "equal steps"])
def test_a_planted_offset_and_drift_are_found_and_undone(jitter):
    ends = collective_ends(600, jitter)
    planted = [(0, 0), (35 * MS, 80), (-4200 * MS, -300), (250_000, 0)]
    files = [
        write_rank(rank, ends, offset_ns=offset, ppm=ppm, noise_ns=5000)
        for rank, (offset, ppm) in enumerate(planted)
    ]
    result = merge(*reversed(files))
    assert (result["warnings"], result["missing_ranks"]) == ([], [])
    for rank, (placed, (offset, ppm)) in enumerate(zip(result["inputs"], planted, strict=True)):
        assert placed["ranks"] == [rank]
        assert placed["placed_by"] == ("collectives" if rank else "reference")
        assert placed["offset_ns"] == pytest.approx(offset, abs=4000)
        assert placed["drift_ppm"] == (pytest.approx(ppm, abs=0.5) if ppm else 0)
    assert worst_disagreement() < 14_000


@pytest.mark.parametrize(
    ("steps", "jitter", "offset_ns"),
    [
        (range(37, 300), 0.2, 900 * MS),
        (range(0, 120), 0.2, -3000 * MS),
        ([step for step in range(300) if step % 3], 0.2, 47 * MS),
        (range(25, 300), 0, 2 * MS),
    ],
    ids=["starts late", "ends early", "has gaps", "equal steps go by the clock"],
)
@pytest.mark.parametrize("partial", [0, 1])
def test_a_rank_may_lack_some_collectives(steps, jitter, offset_ns, partial):
    ends = collective_ends(300, jitter)
    recorded = {partial: steps}
    merge(
        write_rank(0, ends, steps=recorded.get(0), noise_ns=3000),
        write_rank(1, ends, steps=recorded.get(1), noise_ns=3000, offset_ns=offset_ns, ppm=50),
    )
    assert worst_disagreement() < 10_000


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_few_collectives_give_an_offset_and_no_drift(count):
    ends = collective_ends(count, 0.2)
    files = [write_rank(rank, ends, offset_ns=rank * 70 * MS, noise_ns=2000) for rank in (0, 1)]
    placed = merge(*files)["inputs"][1]
    assert (placed["offset_ns"], placed["drift_ppm"]) == (pytest.approx(70 * MS, abs=4000), 0)


def test_right_clocks_are_left_alone():
    ends = collective_ends(200, 0.2)
    placed = merge(*(write_rank(rank, ends, noise_ns=100_000) for rank in range(4)))["inputs"]
    assert {(one["offset_ns"], one["drift_ppm"]) for one in placed} == {(0, 0)}


def test_the_collectives_of_another_job_move_nothing():
    first = write_rank(0, collective_ends(200, 0.3))
    result = merge(first, write_rank(1, collective_ends(190, 0.3, seed=2), offset_ns=500 * MS))
    assert (result["inputs"][1]["placed_by"], result["inputs"][1]["offset_ns"]) == ("own_clock", 0)
    assert result["warnings"][0].startswith("rank 1: no collectives match")


def test_under_drift_the_tree_holds_and_the_reports_agree_with_sql():
    ends = collective_ends(60, 0.2)
    files = [write_rank(rank, ends, ppm=rank * 400, fillers=200) for rank in (0, 1)]
    assert merge(*files)["inputs"][1]["drift_ppm"] == pytest.approx(400, abs=0.1)
    prof("info", MERGED, "--check")
    rows = report("summary", trace=MERGED)["rows"]
    assert sorted(
        (row["name"], row["calls"], row["total_ns"], row["self_ns"]) for row in rows
    ) == query(
        "select name, count(*), sum(duration_ns), sum(self_ns) from span group by 1 order by 1",
        MERGED,
    )
    assert (
        paths(MERGED)[("work of 1",), "total_ns"]
        == totals(MERGED)["work of 1", "scope", "total_ns"]
    )
    assert query(
        """select count(*), sum(s.start_ns < a.start_ns or s.self_ns < 0 or
        s.start_ns + s.duration_ns > a.start_ns + a.duration_ns)
        from span s join span a on a.id = s.parent where s.kind != 'kernel'""",
        MERGED,
    ) == [(2 * 60 * 201, 0)]


def test_missing_ranks_are_named_until_they_are_added():
    ends = collective_ends(30, 0.2)
    files = [
        write_rank(rank, ends, size=6, offset_ns=rank * MS, ppm=20 * rank) for rank in range(6)
    ]
    result = prof("merge", files[0], files[2], files[3], "-o", "part.profdb")
    warning = "no trace of ranks 1, 4-5: missing from this job of 6"
    assert warning in result.stderr
    assert report("info", trace="part.profdb")["warnings"] == [warning]
    assert merge(files[0], "--world-size", 2, output="a.profdb")["missing_ranks"] == [1]

    assert merge("part.profdb", files[1], files[4], files[5])["warnings"] == []
    assert worst_disagreement() < 3000
    assert query("select count(distinct rank) from process", MERGED) == [(6,)]


def test_a_second_trace_of_a_rank_keeps_its_own_time():
    ends = collective_ends(100, 0)
    shutil.move(write_rank(0, ends, steps=range(50, 100)), "later.json")
    result = merge("later.json", write_rank(0, ends, steps=range(50)))
    assert [one["start_ns"] for one in result["inputs"]] == [0, 500 * MS]
    assert "rank 0: in more than one file" in result["warnings"][0]


# With no ids, which differ. {0} is where the input's time 0 is.
STACK = """(select function || ' < ' || ifnull((select function from frame where id = f.parent), '')
    from frame f where f.id = s.stack)"""
NAME_OF_SPAN = "(select name from span where id = s.span)"
BY_PROCESS = "join process p on p.id = s.process"
CONTENTS = {
    "span": f"""s.name, s.kind, t.name, s.start_ns - {{0}}, duration_ns, self_ns, depth, finished,
        args, (select name from span where id = s.parent) from span s {OF_A_RANK}""",
    "instant": f"s.name, time_ns - {{0}}, args from instant s {OF_A_RANK}",
    "counter": f"s.name, time_ns - {{0}}, value from counter s {BY_PROCESS}",
    "allocation": f"""allocator, address, bytes, tag, alloc_ns - {{0}}, free_ns - {{0}},
        {NAME_OF_SPAN}, {STACK} from allocation s {BY_PROCESS}""",
    "segment": f"allocator, address, bytes, alloc_ns - {{0}} from segment s {BY_PROCESS}",
    "memory_incident": f"""kind, time_ns - {{0}}, bytes, {NAME_OF_SPAN}
        from memory_incident s {BY_PROCESS}""",
    "sample": f"t.name, time_ns - {{0}}, {NAME_OF_SPAN}, {STACK} from sample s {OF_A_RANK}",
    "loss": f"cause, count, time_ns - {{0}} from loss s {BY_PROCESS}",
}


def contents(trace, rank, zero=0):
    return {
        table: collections.Counter(query(f"select {sql.format(zero)} where p.rank = {rank}", trace))
        for table, sql in CONTENTS.items()
    }


def record_rank(rank, *words, status=0):
    job = {**os.environ, "RANK": str(rank), "PROF_OOM_DIR": "."}
    prof("run", "-qo", f"{rank}.profdb", *words, env=job, status=status)
    return f"{rank}.profdb"


def test_everything_in_the_inputs_survives():
    heap = [] if os.environ.get("PROF_SANITIZE") else ["--heap"]
    loop = "i=0; while [ $i -lt 3000 ]; do i=$((i+1)); done"
    files = [
        record_rank(0, "--sample", 999, *heap, "--", EXECUTOR, "--cpu", 2, 1),
        record_rank(1, "--sample", 999, "--", EXECUTOR, "--cpu", "--oom", "leak", 300, 1, status=1),
        record_rank(2, "--sample", 999, *heap, "--", "sh", "-c", loop),
    ]
    edit(
        files[1],
        "insert into loss values(1, 'a cause', 3, 1000)",
        "insert into warning values('mind the gap')",
    )
    placed = merge(*files)["inputs"]
    assert [one["placed_by"] for one in placed] == ["reference", "same_clock", "same_clock"]
    began = [int(report("info", trace=file)["properties"]["start_monotonic_ns"]) for file in files]
    assert [one["start_ns"] for one in placed] == [ns - began[0] for ns in began]

    for rank, file in enumerate(files):
        assert contents(MERGED, rank, placed[rank]["start_ns"]) == contents(file, rank)
    info = report("info", "--check", trace=MERGED)
    assert {"rank 1: mind the gap", "rank 1: ended with status 1"} <= set(info["warnings"])
    for key in ("spans", "tracks", "memory_events", "samples", "dropped_events"):
        assert info[key] == sum(report("info", trace=file)[key] for file in files)
    assert +totals(MERGED) == added(totals, files)
    assert paths(MERGED) == added(paths, files)
    assert sites(MERGED) == added(sites, files)
    [failure] = mem("oom", MERGED)["failures"]
    assert (failure["verdict"], failure["blamed"][0]["scope"]) == ("leak", "keep predictions")

    for output in ("out.json", "out.sqlite", "out.profdb"):
        prof("export", MERGED, "-o", output)
        assert totals(output) == totals(MERGED)
    if (BIN / "prof-view").exists():
        prof("view", MERGED, "--screenshot", "job.png")


def test_a_killed_rank_and_a_cut_keep_what_they_have():
    with Running("sleep", 100, trace="killed.profdb") as running:
        wait_until(lambda: Path("killed.profdb").exists() and Path("killed.profdb").stat().st_size)
        wait_until(lambda: report("info", trace="killed.profdb")["counter_samples"])
        running.process.send_signal(signal.SIGKILL)
        running.wait()
    whole = record_rank(1, "--", EXECUTOR, "--cpu", 6, 1)
    [(middle,)] = query("select cast(avg(start_ns) as integer) from span", whole)
    prof("export", whole, "--range", f"{middle}ns:", "-o", "cut.profdb")
    result = merge("killed.profdb", "cut.profdb")
    assert result["warnings"][-1].startswith("killed.profdb: the recording was cut short")
    assert totals(MERGED) == totals("cut.profdb")
    assert contents(MERGED, 1, result["inputs"][0]["start_ns"] - middle) == contents(
        "cut.profdb", 1
    )
    assert query("select count(*) from counter", MERGED)[0][0] == sum(
        report("info", trace=file)["counter_samples"] for file in ("killed.profdb", "cut.profdb")
    )
    assert not list(Path().glob(".prof-*"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["rank0.json", "./rank0.json", "-o", MERGED], "given twice"),
        (["rank0.json", "absent.json", "-o", MERGED], "absent.json"),
        (["rank0.json", "notes.txt", "-o", MERGED], "notes.txt"),
        (["rank0.json", "-o", "job.json"], "must end in .profdb"),
        (["rank0.json", "-o", "old.profdb"], "--force"),
        (["rank0.json", "old.profdb", "-fo", "old.profdb"], "both an input and the output"),
        (["rank0.json", "rank1.json", "--world-size", "1", "-o", MERGED], "rank1.json has rank 1"),
        (["rank0.json", "damaged.profdb", "-fo", "old.profdb"], "damaged.profdb is corrupt"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(words, cause):
    for rank in (0, 1):
        write_rank(rank, collective_ends(3, 0))
    Path("notes.txt").write_text("not a trace")
    prof("import", "rank1.json", "-o", "old.profdb")
    edit(shutil.copy("old.profdb", "damaged.profdb"), "update total_page set data = x'00'")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in prof("merge", *words, status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("skew_us", [0, 40_000, -2_500_000])
def test_two_real_ranks_that_each_lack_half_the_other_s_collectives(skew_us):
    folder = os.environ.get("PROF_TEST_TRACES")
    if not folder:
        pytest.skip("PROF_TEST_TRACES does not name the public traces")
    trace = json.loads(gzip.decompress(Path(folder, "kineto-nccl-rank1.json.gz").read_bytes()))
    for event in trace["traceEvents"]:
        event["ts"] = event.get("ts", 0) + skew_us
    Path("skewed.json").write_text(json.dumps(trace))
    result = merge(Path(folder, "kineto-nccl-rank0.json.gz"), "skewed.json")
    assert result["missing_ranks"] == list(range(2, 128))
    assert result["inputs"][1]["placed_by"] == "collectives"
    assert result["inputs"][1]["offset_ns"] == pytest.approx(skew_us * 1000, abs=60_000)


def test_the_doctor_and_the_diff_read_a_merged_trace():
    ends = collective_ends(40, 0.3)
    files = [write_rank(rank, ends, offset_ns=rank * 900 * MS, ppm=200 * rank) for rank in range(3)]
    merge(*files)
    ranks = report("doctor", trace=MERGED)["ranks"]
    assert [(one["rank"], one["collectives"]) for one in ranks] == [(0, 40), (1, 40), (2, 40)]
    compared = json.loads(prof("diff", MERGED, MERGED, "--fail-above", 1, "--json").stdout)
    assert compared["regressions"] == [] and compared["device_time"]["new_ns"] > 0
