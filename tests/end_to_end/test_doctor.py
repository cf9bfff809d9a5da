"""`prof doctor` on made-up jobs, each with one problem planted, and on their healthy twins."""

import json
import random
import sqlite3
from pathlib import Path

import pytest
from harness import BIN, TRACE, prof, query, record, report
from kineto_job import Job

PARTS = ["compute_ns", "exposed_communication_ns", "exposed_transfer_ns", "idle_ns"]
CAUSES = [f"idle_{cause}_ns" for cause in ("host", "data", "stream", "queue", "unknown")]
PATH_PARTS = ["host", "untraced", "compute", "communication", "transfer", "gap"]
LOADER = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
NCCL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
US = 1000


def examine(job, *arguments):
    """Also checks that everything adds up."""
    diagnosis = report("doctor", *arguments, trace=job.save() if isinstance(job, Job) else job)
    for device in diagnosis["devices"]:
        for split in [device, *device["steps"]]:
            assert sum(split[part] for part in PARTS) == split["window_ns"]
            assert sum(split[cause] for cause in CAUSES) == split["idle_ns"]
    if path := diagnosis["critical_path"]:
        assert sum(path[f"{part}_ns"] for part in PATH_PARTS) == path["duration_ns"]
    costs = [finding["cost_ns"] for finding in diagnosis["findings"]]
    assert costs == sorted(costs, reverse=True)
    return diagnosis


def ids(diagnosis):
    return [finding["id"] for finding in diagnosis["findings"]]


def times(culprits):
    return {one["name"]: one["time_ns"] for one in culprits}


def model(job, kernels=4, time=1000, **args):
    with job.scope("model"):
        for _ in range(kernels):
            with job.op("aten::mm"):
                job.launch("matmul", time, **args)


# Each makes one step, with its problem or with a harmless form of the same thing.
def launch_bound(job, _step, planted):
    for _ in range(50):
        job.work("dispatch", 40)
        job.launch("add", 5 if planted else 100)


def short_kernels(job, step, planted):
    if step == 1:
        job.launch("long", 3000)
    model(job, 40, 7 if planted else 100)


def host_work(job, _step, planted):
    job.work("tokenize", 9000 if planted else 2000)
    model(job)


def blocking_sync(job, step, planted):
    model(job)
    if planted or step == 10:
        with job.scope("log"), job.op("aten::item"):
            job.launch("Memcpy DtoH (Device -> Pinned)", 2, bytes=4)
            job.wait("cudaStreamSynchronize")
    job.work("prepare", 800)


def pageable_copies(job, _step, planted):
    with job.op("aten::to"):
        if planted:
            job.launch("Memcpy HtoD (Pageable -> Device)", 1500, blocks=True, bytes=1 << 24)
        else:
            job.launch("Memcpy HtoD (Pinned -> Device)", 1500, stream=8, bytes=1 << 24)
    model(job)


def tiny_copies(job, _step, planted):
    with job.scope("upload"):
        for _ in range(300 if planted else 2):
            job.launch("Memcpy HtoD (Pinned -> Device)", 2, bytes=16)
    model(job)


def page_migration(job, _step, planted):
    end = job.launch("touch", 2000)
    if planted:
        name = "Memcpy HtoD (Managed -> Managed)"
        job.add("gpu_memcpy", name, end - 1500, end - 100, 0, 9, device=0, stream=9, bytes=1 << 21)


def exposed_transfers(job, _step, planted):
    job.launch("Memcpy HtoD (Pinned -> Device)", 1500, stream=7 if planted else 8, bytes=1 << 24)
    model(job)


def exposed_communication(job, _step, planted):
    model(job)
    job.launch(NCCL, 2000, stream=7 if planted else 8)


def stream_wait(job, _step, planted):
    end = job.launch("first", 2000)
    job.launch("second", 2000, after=end + (900 if planted else 4))


def graph_gaps(job, _step, planted):
    end = job.launch("first", 2000)
    job.launch("node", 2000, after=end + (900 if planted else 4), call="cudaGraphLaunch")


def data_loader(job, _step, planted):
    job.work(LOADER, 7000 if planted else 3000)
    model(job)


def device_allocation(job, step, planted):
    if planted or step == 1:
        with job.op("aten::empty"):
            job.wait("cudaFree", 300)
            job.work("cudaMalloc", 400, "cuda_runtime")
    model(job)


def low_occupancy(job, _step, planted):
    model(job, **{"blocks per SM": 12.0, "est. achieved occupancy %": 75})
    narrow = {"blocks per SM": 0.05, "est. achieved occupancy %": 1}
    job.launch("softmax_rows", 3000 if planted else 30, **narrow)


def recompilation(job, step, planted):
    if step == 1 or planted:
        job.work("_compile.compile_inner (dynamo_timed)", 30_000, "cpu_op")
    with job.op("Torch-Compiled Region"):
        model(job)


def garbage_collection(job, _step, planted):
    job.work("Python GC", 6000 if planted else 500)
    model(job)


def profiler_overhead(job, _step, planted):
    job.work("Activity Buffer Request", 6000 if planted else 500, "overhead")
    model(job)


def unexplained_idle(job, _step, planted):
    job.add("kernel", "unlaunched", job.now, job.now + 1000, 0, 7, device=0, stream=7)
    job.now += 3000 if planted else 1010


def slow_steps(job, step, planted):
    job.work("update", 1000 + step * 37 % 200)
    job.work("save", 9000 if planted and step == 6 else 10)


PLANTED = {
    launch_bound: "dispatch",
    short_kernels: "matmul",
    host_work: "tokenize",
    blocking_sync: "aten::item in log",
    pageable_copies: "aten::to",
    tiny_copies: "cudaMemcpyAsync in upload",
    page_migration: "Memcpy HtoD (Managed -> Managed)",
    exposed_transfers: "Memcpy HtoD (Pinned -> Device)",
    exposed_communication: NCCL,
    stream_wait: "second",
    graph_gaps: "node",
    data_loader: LOADER,
    device_allocation: "cudaMalloc in aten::empty",
    low_occupancy: "softmax_rows",
    recompilation: "_compile.compile_inner (dynamo_timed)",
    garbage_collection: "Python GC",
    profiler_overhead: "Activity Buffer Request",
    unexplained_idle: "unlaunched",
    slow_steps: "save",
}


def ten_steps(make_step, planted):
    job = Job()
    for step in job.steps(10):
        make_step(job, step, planted)
    return job


@pytest.mark.parametrize("problem", PLANTED)
def test_a_planted_problem_comes_first_and_leads_to_its_span(problem):
    first = examine(ten_steps(problem, True))["findings"][0]
    assert first["id"] == problem.__name__
    assert PLANTED[problem] in first["evidence"]
    assert first["advice"]
    culprit = next(one for one in first["culprits"] if one["name"] == PLANTED[problem])
    [(name,)] = query(f"select name from span where id = {culprit['span']}", "job.json")
    assert PLANTED[problem].startswith(name)


@pytest.mark.parametrize("problem", PLANTED)
def test_its_healthy_twin_has_no_finding(problem):
    assert ids(examine(ten_steps(problem, False))) == []


@pytest.mark.parametrize("problem", [blocking_sync, data_loader, pageable_copies, tiny_copies])
def test_the_cost_is_about_what_the_remedy_gains(problem):
    sick, cured = (examine(ten_steps(problem, planted)) for planted in (True, False))
    gain = sick["devices"][0]["window_ns"] - cured["devices"][0]["window_ns"]
    assert sick["findings"][0]["cost_ns"] == pytest.approx(gain, rel=0.3)


@pytest.mark.parametrize("problem", [data_loader, garbage_collection, recompilation])
def test_problems_of_the_host_need_no_device(problem):
    job = ten_steps(problem, True)
    job.events = [event for event in job.events if event["cat"] not in ("kernel", "cuda_runtime")]
    assert ids(examine(job)) == [problem.__name__]


def test_a_step_that_is_slow_only_on_the_device_names_its_kernel():
    job = Job()
    for step in job.steps(10):
        model(job)
        job.launch("sort", 20_000 if step == 4 else 100)
    [finding] = examine(job)["findings"]
    assert (finding["id"], finding["cost_ns"]) == ("slow_steps", 19_900 * US)
    assert times(finding["culprits"]) == {"step 4": 19_900 * US, "sort": 19_900 * US}


def test_start_up_is_a_finding_only_where_no_steps_show_the_steady_state():
    for steps, expected in ((1, ["start_up"]), (5, [])):
        job = Job()
        for step in job.steps(steps):
            if step == 1:
                job.launch("first", 10)
                job.work("cudaStreamCreate", 900_000, "cuda_runtime")
            model(job)
        assert ids(examine(job)) == expected


def test_the_split_matches_a_count_of_every_microsecond():
    rng = random.Random(3)
    job = Job()
    sorts = [("kernel", "k"), ("gpu_memset", "Memset"), ("kernel", NCCL), ("gpu_memcpy", "Memcpy")]
    busy = [set(), set(), set()]
    for _ in job.steps(7):
        for _ in range(30):
            sort, start = rng.randrange(4), job.now + rng.randrange(900)
            end = start + rng.randrange(1, 60)
            job.add(*sorts[sort], start, end, 0, 7, device=0, stream=rng.randrange(3))
            busy[max(sort - 1, 0)] |= set(range(start, end))
        job.now += 800
    window = set(range(min(map(min, busy)), max(map(max, busy)) + 1))
    parts = [busy[0], busy[1] - busy[0], busy[2] - busy[1] - busy[0], window.difference(*busy)]

    def expected(start, end):
        return [len(part & set(range(start, end))) * US for part in parts]

    [device] = examine(job)["devices"]
    assert [device[part] for part in PARTS] == expected(0, 10_000)
    assert (device["communication_ns"], device["transfer_ns"]) == (
        len(busy[1]) * US,
        len(busy[2]) * US,
    )
    assert [(step["step"], [step[part] for part in PARTS]) for step in device["steps"]] == [
        (index + 1, expected(1000 + 802 * index, 1802 + 802 * index)) for index in range(7)
    ]
    [cut] = examine(job, "--range", "1ms:3ms", "--steps", 1)["devices"]
    assert [cut[part] for part in PARTS[:3]] == expected(2000, 4000)[:3]
    assert ([step["step"] for step in cut["steps"]], cut["step_count"]) == ([2], 3)


@pytest.mark.parametrize("seed", range(6))
def test_everything_adds_up_in_a_trace_that_makes_no_sense(seed):
    """Spans overlap or have no length, and work may start before its launch."""
    rng = random.Random(seed)
    job = Job()
    calls = ["cudaLaunchKernel", "cudaMemcpyAsync", "cudaStreamSynchronize", "cudaFree"]
    work = [("kernel", "k"), ("kernel", NCCL), ("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)")]

    def add(category, name, *where, **args):
        start = rng.randrange(20_000)
        job.add(category, name, start, start + rng.choice([0, 1, 9, 70, 70, 900]), *where, **args)

    for index in range(100):
        add(
            "user_annotation", rng.choice([LOADER, "scope", "Python GC"]), 10, rng.randrange(10, 13)
        )
        add("cuda_runtime", rng.choice(calls), 10, rng.randrange(10, 13), correlation=index)
        add(*rng.choice(work), 0, 7, correlation=rng.randrange(120), stream=rng.randrange(3))
    for _ in job.steps(9, first=0):
        job.now += rng.choice([0, 1000, 1000, 5000])
    for arguments in ([], ["--range", "3ms:9ms"], ["--launched-only"]):
        assert examine(job, *arguments)["devices"][0]["idle_ns"] > 0


def test_idle_time_goes_to_its_cause_and_its_scope():
    job = Job()
    job.launch("a", 100)
    end = job.launch("queued", 100)
    job.now = job.launch("elsewhere", 100, stream=8, after=end + 20)
    job.work(LOADER, 300)
    job.work("augment", 500)
    end = job.launch("late", 100)
    job.add("kernel", "unlaunched", end + 70, end + 80, 0, 7, device=0, stream=7)
    [device] = examine(job)["devices"]
    assert [device[cause] // US for cause in CAUSES] == [508, 300, 20, 1, 70]
    assert times(device["idle_scopes"]) == {
        "augment": 500 * US,
        LOADER: 300 * US,
        "cudaLaunchKernel": 8 * US,
    }
    [launched] = examine(job, "--launched-only")["devices"]
    assert device["window_ns"] - launched["window_ns"] == 80 * US


def test_the_critical_path_crosses_threads_launches_streams_and_waits():
    job = Job()
    job.work("prepare", 1000, "cpu_op")
    with job.scope("backward"):
        job.tid, job.now = 11, job.now + 20
        job.work("gradient", 2000, "cpu_op")
        end = job.launch("producer", 3000)
        job.launch("beside", 500, stream=9)
        job.launch("consumer", 4000, stream=8, after=end + 2)
        job.tid, job.now = 10, job.now + 20
    job.work("hidden", 3000, "cpu_op")
    job.wait()
    job.work("finish", 5000, "cpu_op")
    path = examine(job)["critical_path"]
    owners = {name: time // US for name, time in times(path["owners"]).items() if time > 100 * US}
    assert owners == {
        "finish": 5000,
        "consumer": 4000,
        "producer": 3000,
        "gradient": 2000,
        "prepare": 1000,
    }
    assert path["compute_ns"] == 7000 * US


def test_a_busy_thread_that_nobody_waits_for_stays_off_the_path():
    job = Job()
    for index in range(200):
        job.add("cpu_op", "background", 1000 + index * 100, 1050 + index * 100, tid=11)
    job.work("solve", 10_000)
    job.work("report", 11_000)
    assert set(times(examine(job)["critical_path"]["owners"])) == {"solve", "report"}


def test_a_long_trace_is_followed_across_its_chunks():
    job = Job()
    for _ in range(9000):
        job.work("think", 20)
        job.launch("step", 10)
        job.wait()
    diagnosis = examine(job)
    assert times(diagnosis["critical_path"]["owners"])["think"] == 9000 * 20 * US
    assert diagnosis["critical_path"]["compute_ns"] == 9000 * 10 * US
    assert times(diagnosis["devices"][0]["idle_scopes"])["think"] == 8999 * 20 * US


def ranks_of(late_rank_of, on_device, also_late=(), absent=None):
    """Four ranks that meet once a step."""
    jobs = [Job(pid=10 + rank) for rank in range(4)]
    for step in range(1, 13):
        starts = [job.now for job in jobs]
        for rank, job in enumerate(jobs):
            job.work("augment", 3000 if rank in (late_rank_of(step), *also_late) else 100)
            job.work("model", 4000)
        end = max(job.now for job in jobs) + 100
        for job, start in zip(jobs, starts, strict=True):
            if on_device:
                job.launch(NCCL, end - job.now - 8)
                job.wait()
            else:
                job.work("gloo:all_reduce", end - job.now)
            job.add("user_annotation", f"ProfilerStep#{step}", start, job.now)
    for rank, job in enumerate(jobs):
        if absent is not None:
            job.work("stuck" if rank == absent else "gloo:all_reduce", 900_000)
        for event in job.events:
            if event["cat"] == "kernel":
                event["pid"] = event["args"]["device"] = rank
    jobs[0].events = [event for job in jobs for event in job.events]
    prof("import", jobs[0].save(), "-o", TRACE)
    # A Kineto file has one rank, so the others' are set here.
    with sqlite3.connect(TRACE) as database:
        database.execute("update process set rank = pid - 10 where pid >= 10")
        database.execute("update process set exit_code = 1 where rank = ?", (absent,))
        if on_device:
            owner = "(select id from process where rank = ordinal)"
            database.execute(f"update device set process = {owner}")
            owner = "(select process from device where id = track.device)"
            database.execute(f"update track set process = {owner} where device")
    database.close()
    return examine(TRACE)


@pytest.mark.parametrize("on_device", [False, True])
def test_the_straggler_is_named_with_what_it_was_doing(on_device):
    diagnosis = ranks_of(lambda _step: 2, on_device)
    [finding] = [one for one in diagnosis["findings"] if one["id"] == "straggler"]
    assert (finding["rank"], finding["cost_ns"]) == (2, 12 * 2900 * US)
    assert times(finding["culprits"]) == {"augment": 12 * 2900 * US}
    assert [one["last_arrivals"] for one in diagnosis["ranks"]] == [0, 0, 12, 0]
    assert [one["waited_ns"] // (12 * US) for one in diagnosis["ranks"]] == [2900, 2900, 0, 2900]
    assert diagnosis["critical_path"]["rank"] == 2
    assert "exposed_communication" not in ids(diagnosis)


def test_ranks_that_are_late_together_are_all_named():
    finding = ranks_of(lambda _step: 1, False, also_late=(2, 3))["findings"][0]
    assert (finding["id"], finding["rank"], finding["cost_ns"]) == ("straggler", 1, 12 * 2900 * US)
    assert finding["evidence"].endswith("rank 2, 3.")


def test_a_rank_that_never_arrives_comes_before_one_that_is_late():
    finding = ranks_of(lambda _step: 0, False, absent=2)["findings"][0]
    assert (finding["id"], finding["rank"], finding["cost_ns"]) == ("straggler", 2, 900_000 * US)
    assert finding["culprits"][0]["name"] == "stuck"


def test_with_no_steps_only_collections_between_operators_count():
    for order, expected in (("gog", []), ("gogog", [5000 * US])):
        job = Job()
        for letter in order:
            name, category = (
                ("Python GC", "user_annotation") if letter == "g" else ("aten::mm", "cpu_op")
            )
            job.add(category, name, job.now, job.now + 5000)
            job.now += 5000
        findings = examine(job.save(f"{order}.json"))["findings"]
        assert [one["cost_ns"] for one in findings] == expected


@pytest.mark.parametrize("late_rank_of", [lambda _step: None, lambda step: step % 4])
def test_ranks_that_keep_pace_or_take_turns_have_no_straggler(late_rank_of):
    diagnosis = ranks_of(late_rank_of, False)
    assert "straggler" not in ids(diagnosis)
    assert [one["collectives"] for one in diagnosis["ranks"]] == [12] * 4


@pytest.mark.parametrize("leaks", [True, False])
def test_memory_that_grows_with_the_steps(leaks):
    job = Job()

    def note(size, address):
        args = {"Bytes": size, "Addr": address, "Device Type": 1, "Device Id": 0}
        where = {"pid": job.pid, "tid": job.tid, "ts": job.now}
        job.events.append({"ph": "i", "name": "[memory]", "args": args} | where)

    for step in job.steps(20):
        with job.scope("keep"):
            note(1 << 20, step << 20)
        job.work("update", 1000)
        if not leaks:
            note(-1 << 20, step << 20)
    findings = examine(job)["findings"]
    assert [one["id"] for one in findings] == ["memory_growth"] * leaks
    assert all("keep, by 1.00 MiB a step" in one["evidence"] for one in findings)


def test_a_recording_and_its_export_get_the_same_diagnosis():
    record(BIN / "prof-sample-executor", 5)
    prof("export", TRACE, "-o", "run.json")
    recorded, imported = examine(TRACE), examine("run.json")
    assert times(recorded["critical_path"]["owners"]) == times(imported["critical_path"]["owners"])
    assert ids(recorded) == ids(imported)
    assert [[one[key] for key in PARTS + CAUSES] for one in recorded["devices"]] == [
        [one[key] for key in PARTS + CAUSES] for one in imported["devices"]
    ]


def test_the_report_fits_the_terminal_and_keeps_names_as_text(monkeypatch):
    name = 'x\x1b[2J{}"\n'
    job = Job()
    for _ in job.steps(12):
        job.work(name, 9000)
        model(job)
    assert name in examine(job)["findings"][0]["evidence"]
    monkeypatch.setenv("COLUMNS", "80")
    text = prof("doctor", "job.json").stdout
    assert text.startswith("1. The device waits while the host does other work")
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 80
    assert "10 of 12 steps" in text


def test_a_trace_with_no_spans_says_so():
    record("true")
    assert "no spans" in prof("doctor", TRACE).stdout
    assert examine(TRACE) == {"findings": [], "critical_path": None, "ranks": [], "devices": []}
    Path("bad.json").write_text(json.dumps({"no": "trace"}))
    assert "bad.json" in prof("doctor", "bad.json", status=2).stderr
