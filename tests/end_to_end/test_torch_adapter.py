"""The adapter, with stand-ins for PyTorch and the compiler. test_pytorch.py has the real ones."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, TRACE, calls, prof, query, report, unsanitized
from pythons import every_python, record_script, write

pytestmark = unsanitized

SHIM = BUILD / "lib" / "liboperators-stand-in.so"


def compiler(body):
    """Notes each use. $out is the file to write."""
    script = f"#!/bin/sh\necho >> {Path('compiles').resolve()}\nfor out; do :; done\n{body}\n"
    write("compiler", script).chmod(0o700)


def compiles():
    return Path("compiles").read_text().count("\n")


def warnings():
    """The stand-in has no tensors, and on a busy machine brief ranks can go unsampled."""
    return [
        text for text in report("info")["warnings"] if not re.search("CPU (tensors|time)", text)
    ]


def operators(columns, name):
    return query(f"select {columns} from span where name = '{name}' order by start_ns")


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    home = Path("site-packages/torch")
    (home / "include/ATen").mkdir(parents=True)
    shutil.copy(Path(__file__).parent / "pytorch/stand_in.py", home / "__init__.py")
    compiler(f'cp {SHIM} "$out"')
    monkeypatch.setenv("PYTHONPATH", str(home.parent.resolve()))
    monkeypatch.setenv("CXX", str(Path("compiler").resolve()))


@every_python
def test_an_operator_has_its_inputs_and_the_users_line(python):
    write("site-packages/models.py", "import torch\ndef attend():\n    torch.op('mm')")
    record_script(
        """
        import importlib.util, threading
        assert importlib.util.find_spec("torch")
        import torch, models
        class Layer:
            def __init__(self):
                torch.op("add", '"shapes":[[2,3]]')
        for _ in range(100):
            Layer()
        torch.op("add", '"shapes":[[4]]')
        threading.Thread(target=lambda: torch.op("add", '"shapes":[[4]]')).start()
        models.attend()
        """,
        python=python,
    )
    file = str(Path("script.py").resolve())
    assert [json.loads(args) for (args,) in operators("args", "add")] == [
        *[{"shapes": [[2, 3]], "file": file, "line": 6}] * 100,
        {"shapes": [[4]], "file": file, "line": 9},
        {"shapes": [[4]], "file": file, "line": 10},
    ]
    assert operators("args ->> 'line', args ->> 'via'", "mm") == [(11, "models.py:3 (attend)")]
    assert warnings() == []


@every_python
def test_lines_stay_right_in_freed_code_deep_stacks_and_forks(python):
    record_script(
        """
        import os, torch
        for number in range(200):
            exec(compile("\\n" * number + "torch.op('made')", f"/ü{number}.py", "exec"))
        def deep(depth):
            return deep(depth - 1) if depth else torch.op("deep")
        deep(900)
        for _ in range(2):
            torch.op("forked")
            if os.fork():
                os.wait()
                break
        """,
        python=python,
    )
    assert operators("args ->> 'file', args ->> 'line'", "made") == [
        (f"/ü{number}.py", number + 1) for number in range(200)
    ]
    assert operators("args ->> 'line'", "deep") == [(5,)]
    assert operators("args ->> 'line'", "forked") == [(8,), (8,)]


def test_more_shapes_than_a_thread_remembers():
    record_script("""
        import torch
        for size in [*range(6000)] * 2:
            torch.op("add", f'"shapes":[[{size}]]')
        """)
    assert operators("args ->> '$.shapes[0][0]'", "add") == [(size,) for size in range(6000)] * 2


def test_a_description_that_is_not_json_never_reaches_the_trace():
    record_script("""
        import torch
        torch.op("good")
        torch.op("bad", '"shapes":[')
        """)
    assert query("select min(json_valid(args)), sum(name = 'bad') from span") == [(1, 0)]
    assert query("select distinct cause from loss where cause like 'buffer%'") == [
        ("buffer_damaged",)
    ]


def test_a_backward_node_names_the_operator_that_made_it():
    record_script("""
        import threading, torch
        torch.op("idle")
        torch.op("linear", inside=lambda: [torch.op(name, makes_node=True) for name in ("t", "mm")])
        torch.op("custom", makes_node=True, inside=lambda: torch.op("inner", makes_node=True))
        threading.Thread(target=torch.backward, args=(3, 2, 1, 0, -1)).start()
        """)
    links = query("""
        select f.name from span b left join span f
          on f.args ->> 'sequence' = b.args ->> 'forward_sequence'
        where b.name = 'Backward' order by b.start_ns""")
    assert links == [("inner",), ("custom",), ("mm",), ("t",), (None,)]


LOOP = """
    import time, torch
    time.sleep(0.2)
    for _ in range(5):
        torch.load()
        for _ in range(2):
            numbers = [torch.op("mm", makes_node=True) for _ in range(3)]
            torch.backward(*numbers)
        time.sleep(0.02)
        torch.optimize("Wrapper", inside=torch.optimize)
        torch.optimize("Second")
"""


def test_steps_and_their_phases():
    record_script(LOOP)
    phases = "('data_load', 'forward', 'backward', 'optimize')"
    kinds = [
        kind for (kind,) in query(f"select kind from span where kind in {phases} order by start_ns")
    ]
    assert kinds == ["data_load", *["forward", "backward"] * 2, "optimize", "optimize"] * 5
    steps = operators("start_ns, start_ns + duration_ns", "step")
    assert len(steps) == 5
    assert steps[0][0] == query("select min(start_ns) from span where kind = 'data_load'")[0][0]
    # A pass ends with its last operator, and not with the wait after it.
    ends = operators("start_ns + duration_ns", "Backward")[2::3]
    for (phase_end,), (last_end,) in zip(
        operators("start_ns + duration_ns", "backward"), ends, strict=True
    ):
        assert phase_end <= last_end


def test_a_window_of_steps_follows_the_optimizer():
    record_script(LOOP, "--steps", "2:4")
    assert operators("args ->> 'step'", "step") == [(2,), (3,)]
    assert calls()["mm"] == 12
    assert {line for (line,) in operators("args ->> 'line'", "mm")} == {6}


def test_a_collective_can_end_on_another_thread():
    record_script("""
        import threading, torch
        work = torch.Label("gloo:all_reduce", '"shapes":[[8]]', is_async=True).__enter__()
        torch.op("meanwhile")
        threading.Thread(target=work.__exit__).start()
        """)
    columns = "kind, finished, args ->> 'bytes', args ->> 'line'"
    assert operators(columns, "gloo:all_reduce") == [("communication", 1, 14, 2)]
    assert operators("parent", "meanwhile") == [(None,)]
    assert warnings() == []


def start_ranks(count):
    script = write("script.py", "import torch; torch.op('add')")
    ranks = f"for rank in $(seq {count}); do {sys.executable} {script} & done; wait"
    return prof("run", "-qfo", TRACE, "--", "sh", "-c", ranks)


def test_eight_ranks_compile_once_into_a_private_cache():
    compiler(f'sleep 1; cp {SHIM} "$out"')
    for _ in range(2):
        start_ranks(8)
        assert (compiles(), calls()["add"]) == (1, 8)
    cache = Path(os.environ["XDG_CACHE_HOME"], "prof/torch")
    assert cache.stat().st_mode & 0o777 == 0o700

    with open("site-packages/torch/__init__.py", "a") as source:
        source.write("version.git_version = '1'\n")
    start_ranks(1)
    assert compiles() == 2


def test_a_cache_that_others_can_write_to_is_not_used(monkeypatch):
    cache = Path(os.environ["XDG_CACHE_HOME"], "prof")
    cache.mkdir()
    cache.chmod(0o777)
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    start_ranks(1)
    assert calls()["add"] == 1
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (None, "CXX names .* which was not found"),
        (
            "echo 'a.h:1: error: no such thing'; exit 1",
            "no such thing.*All it said is in .*Set CXX",
        ),
        ('echo text > "$out"', "does not load .* set CXX"),
    ],
)
def test_without_an_adapter_the_script_runs_and_the_rest_is_recorded(body, reason):
    compiler(body)
    if body is None:
        Path("compiler").unlink()
    result = record_script("import gc, torch; gc.collect(); print('ran')")
    assert result.stdout == "ran\n"
    assert re.search("operators and steps were not recorded: .*" + reason, result.stderr)
    assert "garbage collection" in calls()

    compiler(f'cp {SHIM} "$out"')
    start_ranks(1)
    assert (calls()["add"], warnings()) == (1, [])


def test_ranks_do_not_repeat_a_compile_that_failed():
    compiler("exit 1")
    start_ranks(4)
    assert (compiles(), len(warnings())) == (1, 1)
