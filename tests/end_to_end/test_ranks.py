"""prof run around and inside the launchers of a job, and the sample for a fleet of traces."""

import collections
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BIN, PROF, SOURCE, TRACE, prof, query, report, run, unsanitized
from jobs import collective_ends, write_rank
from pythons import listed_in

DDP = Path(__file__).parent / "pytorch" / "ddp.py"
TORCH = listed_in("PROF_TEST_TORCH")[:1]
LAUNCHERS = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
]


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.fixture
def on_loopback():
    """Both launchers listen on every interface, so they get a network that has only this one."""
    prefix = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.run([*prefix, "true"], check=False).returncode != 0:
        pytest.skip("a private network cannot be made here")
    return prefix


def merge(*traces):
    return json.loads(prof("merge", *traces, "-o", "job.profdb", "--json").stdout)


@pytest.mark.parametrize(("rank", "size"), LAUNCHERS)
def test_ranks_that_are_told_to_replace_one_file_each_write_their_own(rank, size):
    for number in (0, 2):
        prof("run", "-qfo", TRACE, "true", env={**os.environ, rank: str(number), size: "4"})
    assert files() == ["run.rank0.profdb", "run.rank2.profdb"]
    result = merge(*files())
    assert [(one["ranks"], one["host"]) for one in result["inputs"]] == [
        ([number], socket.gethostname()) for number in (0, 2)
    ]
    assert result["missing_ranks"] == [1, 3]


@pytest.mark.parametrize(
    ("flags", "variables", "name"),
    [
        ([], {}, "true.rank3.profdb"),
        (["-o", "%r-of-8.profdb"], {}, "3-of-8.profdb"),
        (["-o", "mine-03.profdb"], {}, "mine-03.profdb"),
        (["-o", "3-or-13.profdb"], {}, "3-or-13.rank3.profdb"),
        (["-o", "%%r.json.gz"], {}, "%r.rank3.json.gz"),
        (["-o", TRACE], {"RANK": "0", "WORLD_SIZE": "1"}, TRACE),
        (["-o", TRACE], {"RANK": "", "SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, TRACE),
    ],
)
def test_the_rank_is_added_only_to_a_name_that_another_could_have(flags, variables, name):
    prof(
        "run", "-q", *flags, "true", env={**os.environ, "RANK": "3", "WORLD_SIZE": "8", **variables}
    )
    assert files() == [name]


def test_the_ranks_of_a_launcher_under_another_are_its_workers():
    """As in srun prof run torchrun, on two nodes."""
    Path("worker.sh").write_text("sleep 0.3\n")
    for node in (0, 1):
        workers = "".join(f"RANK={2 * node + one} WORLD_SIZE=5 sh worker.sh & " for one in (0, 1))
        slurm = {**os.environ, "SLURM_PROCID": str(node), "SLURM_STEP_NUM_TASKS": "2"}
        prof("run", "-qo", TRACE, "--", "sh", "-c", workers + "sleep 0.2; wait", env=slurm)
    result = merge("run.rank0.profdb", "run.rank1.profdb")
    assert [one["ranks"] for one in result["inputs"]] == [[0, 1], [2, 3]]
    assert result["missing_ranks"] == [4]


def test_around_srun_it_says_to_go_inside():
    Path("srun").symlink_to(shutil.which("sh"))
    assert "use srun prof run" in prof("run", "-q", "--", "./srun", "-c", ":").stderr


@unsanitized
@pytest.mark.skipif(not shutil.which("mpirun"), reason="scripts/test --all installs Open MPI")
@pytest.mark.parametrize("place", ["around", "inside"])
def test_open_mpi(place, on_loopback):
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 3]
    mpirun += ["--mca", "oob_tcp_if_include", "lo"]
    program = ["sh", "-c", f"sleep 0.2; exec {BIN / 'prof-sample-executor'} --cpu 2 1"]
    record = [PROF, "run", "-qfo", TRACE, "--"]
    run(*on_loopback, *(record + mpirun if place == "around" else mpirun + record), *program)
    assert len(files()) == (1 if place == "around" else 3)
    result = merge(*files())
    assert (result["world_size"], result["missing_ranks"]) == (3, [])
    assert query(
        """select p.rank, p.host, count(*) from span s join track t on t.id = s.track
        join process p on p.id = t.process where s.kind = 'step' and finished group by 1, 2""",
        "job.profdb",
    ) == [(rank, socket.gethostname(), 2) for rank in range(3)]


@unsanitized
@pytest.mark.skipif(not TORCH, reason="PyTorch is large; scripts/test --all fetches it")
def test_inside_torchrun_and_with_a_clock_that_is_set_wrong(monkeypatch, on_loopback):
    for name, value in (("OMP_NUM_THREADS", "1"), ("GLOO_SOCKET_IFNAME", "lo")):
        monkeypatch.setenv(name, value)
    torchrun = [*TORCH, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    torchrun += ["--master-addr=127.0.0.1", "--master-port=29500"]
    run(*on_loopback, *torchrun, PROF, "run", "-qo", TRACE, "--", *TORCH, "-B", DDP)
    assert files() == ["run.rank0.profdb", "run.rank1.profdb"]
    true = merge(*files())["inputs"]
    assert true[1]["placed_by"] == "same_clock"

    Path("job.profdb").unlink()
    late = "update property set value = value + 7000000000 where key = 'start_unix_ns'"
    run("sqlite3", "run.rank1.profdb", late)
    assert merge(*files())["inputs"][1]["placed_by"] == "collectives"
    # On the right clock, both have entered a collective before either leaves it.
    assert query(
        """select count(*), sum(entered <= left) >= 4 from (
        select max(start_ns) as entered, min(start_ns + duration_ns) as left from (
          select s.*, row_number() over (partition by t.process order by start_ns) as turn
          from span s join track t on t.id = s.track where s.name = 'gloo:all_reduce')
        group by turn)""",
        "job.profdb",
    ) == [(5, 1)]


def test_python_merges_as_the_command_does():
    from package import prof as package

    traces = [write_rank(rank, collective_ends(20, 0.2), offset_ns=rank * 10**7) for rank in (0, 1)]
    with pytest.warns(package.TraceWarning, match="no trace of rank 2"):
        result = package.merge(traces, "job.profdb", world_size=3)
    assert result.keys() == package.reports.Merge.__annotations__.keys()
    assert result["inputs"][1].keys() == package.reports.MergeInput.__annotations__.keys()
    assert result["inputs"][1]["offset_ns"] == 10**7
    assert list(package.load("job.profdb").query("select rank from process")) == [(0,), (1,)]
    with pytest.raises(package.Error, match=r"exists.*replace"):
        package.merge(traces, "job.profdb")
    assert package.merge(traces[:1], "job.profdb", replace=True)["world_size"] == 1


@pytest.mark.skipif(
    os.environ.get("PROF_TEST_ALL") != "1", reason="scripts/test --all fetches Dask"
)
def test_duckdb_reads_the_totals_that_dask_wrote():
    import duckdb
    import package  # noqa: F401

    Path("fleet").mkdir()
    for rank in range(3):
        shutil.move(write_rank(rank, collective_ends(20, 0.2), fillers=30), "fleet")
    prof("run", "-qo", "fleet/executor.profdb", BIN / "prof-sample-executor", "--cpu", 3)
    prof("run", "-qo", "fleet/no-spans.profdb", "true")
    expected = collections.defaultdict(collections.Counter)
    for trace in Path("fleet").iterdir():
        for row in report("summary", trace=trace)["rows"]:
            expected[row["name"]].update(
                {key: row[key] for key in ("calls", "total_ns", "self_ns")}
            )
    Path("fleet/broken.json").write_text("[1, 2")

    result = run(sys.executable, SOURCE / "samples/fleet_totals.py", "fleet", "out", status=1)
    assert "5 of 6 traces" in result.stdout
    assert "broken.json" in result.stderr
    sql = "select name, sum(calls), sum(total_ns), sum(self_ns) from 'out/*.parquet' group by name"
    assert {name: sums for name, *sums in duckdb.sql(sql).fetchall()} == {
        name: list(sums.values()) for name, sums in expected.items()
    }
