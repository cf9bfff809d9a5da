"""Real programs on the releases of PyTorch in PROF_TEST_TORCH, which `scripts/test --all` sets."""

import collections
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, TRACE, calls, prof, query, record, report, run, unsanitized
from pythons import listed_in, record_script, write

PROGRAMS = Path(__file__).parent / "pytorch"
PYTHONS = listed_in("PROF_TEST_TORCH")
pytestmark = [
    unsanitized,
    pytest.mark.skipif(not PYTHONS, reason="PyTorch is large; scripts/test --all fetches it"),
    pytest.mark.parametrize("python", PYTHONS or [None]),
]


@pytest.fixture(autouse=True)
def compile_once(in_empty_folder, tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.getbasetemp() / "torch-cache"
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.setenv("PYTHONPATH", str(PROGRAMS))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def needs(python, module):
    code = f"import importlib.util as u; exit(not u.find_spec({module!r}))"
    if subprocess.run([python, "-c", code], check=False).returncode:
        pytest.skip(f"{module} is installed only beside the newest PyTorch")


def digests(result):
    return sorted(line for line in result.stdout.splitlines() if line.startswith("weights"))


def our_operators(where):
    rows = query(f"select name, args from span s where kind = 'operator' and {where}")
    return collections.Counter(
        signature(name, json.loads(args), "shapes", "dtypes") for name, args in rows
    )


def their_operators(path):
    """Of the main thread, since it sees only some of the others."""
    return collections.Counter(
        signature(event["name"], event["args"], "Input Dims", "Input type")
        for event in json.loads(Path(path).read_text())["traceEvents"]
        if event.get("cat") == "cpu_op" and event["tid"] == event["pid"]
    )


def signature(name, args, shapes, dtypes):
    return name, str(args.get(shapes, [])), str(args.get(dtypes, []))


def check_against_torch_profiler(launcher, script, *arguments, rank="null"):
    """Alone, and then under both profilers."""
    alone = digests(run(*launcher, PROGRAMS / script, *arguments))
    assert alone
    observed = (PROGRAMS / "observe.py", "theirs-%r.json", PROGRAMS / script, *arguments)
    assert digests(record(*launcher, *observed)) == alone
    theirs = their_operators("theirs-0.json")
    assert theirs.total() > 100
    # What ran during the imports was before torch.profiler started.
    ((track, start),) = query(f"""
        select s.track, s.start_ns from span s join track t on t.id = s.track
        join process p on p.id = t.process where s.name = 'observing' and p.rank is {rank}""")
    main = f"s.track = {track} and s.start_ns >= {start}"
    assert our_operators(main) == theirs
    assert (report("info")["dropped_events"], report("info")["warnings"]) == (0, [])


def test_many_sorts_of_operator(python):
    check_against_torch_profiler([python], "layers.py")
    assert calls().items() >= {"step": 3, "forward": 3, "backward": 3, "model": 3}.items()
    assert query("select distinct args ->> 'line' from span where name = 'aten::stack'") == [(25,)]
    links = query("""
        with f as materialized (select name, args ->> 'sequence' as n from span where n is not null)
        select distinct b.name, f.name from span b
        left join f on f.n = b.args ->> 'forward_sequence'
        where b.args ->> 'forward_sequence' is not null""")
    assert {("DoubleBackward", "Double"), ("AddmmBackward0", "aten::addmm")} <= set(links)
    assert ("IndexBackward0", "aten::index") in links
    assert [backward for backward, forward in links if forward is None] == []


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_resnet_with_loader_workers(python, start):
    needs(python, "torchvision")
    check_against_torch_profiler([python], "resnet.py", start)
    assert calls()["step"] == 6
    by_process = query("""
        select count(*) from span s join track t on t.id = s.track
        where s.name = 'aten::stack' and s.args ->> '$.shapes[0][0][0]' = 3 group by t.process""")
    assert by_process == [(3,), (3,)]
    # A worker has its own tensors, and not its parent's.
    peaks = sorted(
        one["peak_allocated_bytes"]
        for one in json.loads(prof("mem", "stats", TRACE, "--json").stdout)["allocators"]
    )
    assert peaks[-1] > 100e6 > 1e6 > peaks[-2] > 0


def test_the_hugging_face_trainer(python, monkeypatch):
    needs(python, "transformers")
    monkeypatch.setenv("HF_HOME", str(Path(python).parents[1] / "models"))
    check_against_torch_profiler([python], "finetune.py")
    assert calls().items() >= {"step": 4, "backward": 8}.items()
    assert query("""
        select distinct args ->> 'file' like '%/finetune.py', args ->> 'via' like 'pytorch_utils%'
        from span where name = 'aten::addmm'""") == [(1, 1)]


def test_two_ranks_over_gloo(python):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [python, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    check_against_torch_profiler(torchrun, "ddp.py", rank=0)
    assert query("""
        select p.rank, s.name, s.args ->> 'bytes', count(*) from span s
        join track t on t.id = s.track join process p on p.id = t.process
        where s.name in ('step', 'gloo:all_reduce') group by 1, 2, 3
        """) == [
        (rank, name, size, 5)
        for rank in (0, 1)
        for name, size in (("gloo:all_reduce", 4 * (64 * 32 + 32)), ("step", None))
    ]


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_a_leak_of_one_tensor_a_step_comes_first(python, ending):
    record_script(
        f"""
        import os, torch
        model = torch.nn.Linear(512, 512)
        optimizer = torch.optim.Adam(model.parameters())
        history = []
        for step in range(30):
            output = model(torch.randn(16, 512))
            output.sum().backward()
            history.append(output.detach().mean(0))
            optimizer.step()
            optimizer.zero_grad()
        {ending}
        """,
        python=python,
        status=0 if ending == "pass" else 137,
    )
    first = json.loads(prof("mem", "leaks", TRACE, "--json").stdout)["sites"][0]
    assert (first["stack"][0]["file"], first["stack"][0]["line"]) == (
        str(Path("script.py").resolve()),
        8,
    )
    assert first["count"] == 30
    assert "script.py:2" in prof("mem", "peak", TRACE).stdout


def test_a_leak_shows_with_no_steps_though_python_frees_it_at_exit(python):
    source = """
        import torch
        kept = []
        for _ in range(300):
            kept.append((torch.ones(64, 64) * 2).sum(0))
        """
    record_script(source, python=python)
    first = json.loads(prof("mem", "leaks", TRACE, "--json").stdout)["sites"][0]
    assert (first["state"], first["stack"][0]["line"]) == ("growing", 4)


def test_a_failed_allocation_raises_as_it_would_and_gets_a_verdict(python):
    source = """
        import torch
        try:
            torch.empty(1 << 60, dtype=torch.uint8)
        except RuntimeError as error:
            print(str(error).splitlines()[0])
        """
    result = record_script(source, python=python)
    assert result.stdout == run(python, "script.py").stdout != ""
    assert "ran out of memory" in result.stderr
    assert "script.py:3" in result.stderr


def test_compiled_nested_and_subclassed_tensors(python):
    result = record_script(
        """
        import threading, torch
        compiled = torch.compile(lambda x: (x @ x.t()).relu(), backend="aot_eager", dynamic=True)
        for rows in (2, 3, 4):
            compiled(torch.ones(rows, 5, requires_grad=True)).sum().backward()
        for layout in (torch.strided, torch.jagged):
            torch.nested.nested_tensor([torch.ones(2, 3), torch.ones(4, 3)], layout=layout).mul(2)
        seen = []
        class Watching(torch.utils._python_dispatch.TorchDispatchMode):
            def __torch_dispatch__(self, function, types, args=(), kwargs=None):
                seen.append(str(function))
                return function(*args, **kwargs or {})
        with Watching():
            torch.ones(3).neg()
        print(seen)
        threading.Thread(target=lambda: torch.ones(7).cosh()).start()
        """,
        python=python,
    )
    assert result.stdout == "['aten.ones.default', 'aten.neg.default']\n"
    assert sum(count for name, count in calls().items() if "Torch-Compiled Region" in name) == 3
    assert query(
        "select args ->> 'shapes', args ->> 'line' from span where name = 'aten::cosh'"
    ) == [("[[7]]", 15)]
    assert (report("info")["dropped_events"], report("info")["unfinished_spans"]) == (0, 0)


def test_the_cuda_adapter_builds_and_loads_with_the_wheels_alone(python, monkeypatch):
    monkeypatch.delenv("CUDA_HOME", raising=False)
    record_script(
        """
        import torch
        (attach,) = [one for one, _ in torch.cuda._queued_calls if "_prof_agent" in one.__module__]
        torch.cuda.init() if torch.cuda.is_available() else attach()
        """,
        python=python,
    )
    assert set(report("info")["warnings"]) <= {
        "PyTorch's CUDA tensors were not recorded: PyTorch has not initialised CUDA"
    }
    assert list(Path(os.environ["XDG_CACHE_HOME"]).glob("prof/torch/cuda_memory-*.so"))


def test_a_profile_in_the_script_needs_no_prof_run(python):
    source = """
        import sys, torch
        sys.path.insert(0, sys.argv[1])
        import prof
        torch.ones(1).sin()
        with prof.profile("own.profdb") as recording:
            kept = torch.ones(1000).cos()
        torch.ones(1).tan()
        print(*sorted(root.name for root in recording.trace.roots()))
        print(recording.trace.mem_leaks()["sites"][0]["stack"][0]["line"])
        """
    output = run(python, write("script.py", source), BUILD / "python").stdout
    assert [word for word in output.split() if "aten" in word] == ["aten::cos", "aten::ones"]
    assert output.endswith("\n6\n")


def test_the_doctor_finds_recompilation_a_slow_loader_and_the_collector(python):
    record_script(
        """
        import gc, time, torch
        def slowly(batch):
            time.sleep(0.2)
            return torch.ones(batch[0] + 2, 4)
        model = torch.nn.Linear(4, 4)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        square = torch.compile(lambda x: x * x, backend="eager", dynamic=False)
        for batch in torch.utils.data.DataLoader(range(4), collate_fn=slowly):
            square(model(batch)).sum().backward()
            gc.collect()
            optimizer.step()
        """,
        python=python,
    )
    findings = {one["id"]: one["culprits"][0] for one in report("doctor")["findings"]}
    assert findings.keys() >= {"recompilation", "data_loader", "garbage_collection"}
    assert (findings["recompilation"]["name"], findings["recompilation"]["count"]) == (
        "torch.compile",
        3,
    )
