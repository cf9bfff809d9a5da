"""What `prof run` records of any Python program, and what it leaves alone."""

import os
import sys

from harness import TRACE, calls, prof, query, record, report, run, unsanitized
from pythons import every_python, record_script, write

pytestmark = unsanitized

SURROUNDINGS = """
    import sys
    print(sys.path, sys.getprofile(), getattr(sys.modules.get("sitecustomize"), "MARK", None))
    print(sorted(name for name in sys.modules if name.split(".")[0] not in
                 ("_prof_agent", "sitecustomize", "atexit", "gc", "__future__")))
"""


def python_calls():
    names = query("select name, count(*) from span where kind = 'python' group by 1")
    return {name.split(" (")[0]: count for name, count in names}


@every_python
def test_the_program_sees_the_same_python(python, monkeypatch):
    write("own/sitecustomize.py", "MARK = 'theirs'")
    for path in (None, "own", ":own:"):
        monkeypatch.setenv("PYTHONPATH", path or "")
        recorded = record_script(SURROUNDINGS, python=python)
        assert recorded.stdout == run(python, "script.py").stdout
        assert ("theirs" in recorded.stdout) == bool(path)
        assert recorded.stderr == ""


def test_an_error_in_the_users_sitecustomize_is_shown_as_it_would_be(monkeypatch):
    write("own/sitecustomize.py", "import absent_module")
    monkeypatch.setenv("PYTHONPATH", "own")
    errors = record_script("pass").stderr
    assert "absent_module" in errors
    assert errors == run(sys.executable, "script.py").stderr


def test_a_run_inside_a_run_has_one_agent():
    write("script.py", "import gc; gc.disable(); gc.collect(); print(len(gc.callbacks))")
    inner = ("run", "-qo", "inner.profdb", "--", sys.executable, "script.py")
    assert record(os.environ["PROF_BUILD"] + "/bin/prof", *inner).stdout == "1\n"
    assert calls("inner.profdb")["garbage collection"] >= 1


@every_python
def test_each_collection_is_a_pause(python):
    record_script(
        """
        import gc
        gc.disable()
        gc.collect()
        for _ in range(3):
            for _ in range(50):
                loop = []
                loop.append(loop)
            del loop
            gc.collect()
        """,
        python=python,
    )
    pauses = query("select kind, args ->> 'generation', args ->> 'collected' from span")
    assert pauses[-3:] == [("garbage_collection", 2, 50)] * 3


def test_pauses_alone_do_not_crowd_out_the_processes():
    write("script.py", "import gc; gc.collect()")
    closing = record(sys.executable, "script.py").stderr
    assert "garbage collection" in closing
    assert "processes by CPU time" in closing


@every_python
def test_every_call_on_every_thread(python):
    record_script(
        """
        import math, threading
        def leaf(): return math.sqrt(2)
        def walk(depth): return walk(depth - 1) if depth else leaf()
        def items():
            yield leaf()
            yield leaf()
        def fails(): {}.pop(1)
        def größe():
            walk(4)
            list(items())
            try: fails()
            except KeyError: leaf()
        threads = [threading.Thread(target=größe) for _ in range(3)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        größe()
        """,
        "--python-calls",
        python=python,
    )
    expected = {"größe": 4, "walk": 20, "items": 12, "fails": 4, "leaf": 16, "math.sqrt": 16}
    assert python_calls().items() >= expected.items()
    parents = "select p.name, count(*) from span s join span p on p.id = s.parent where s.name like"
    assert [
        (name.split()[0], count) for name, count in query(f"{parents} 'leaf %' group by 1")
    ] == [
        ("größe", 4),
        ("items", 8),
        ("walk", 4),
    ]
    assert [
        count for name, count in query(f"{parents} 'dict.pop' group by 1") if "fails" in name
    ] == [4]
    assert query(
        "select distinct name like '%/script.py:2)' from span where name like 'leaf %'"
    ) == [(1,)]
    info = report("info")
    assert (info["unfinished_spans"], info["dropped_events"], info["warnings"]) == (0, 0, [])


@every_python
def test_code_at_the_address_of_freed_code_has_its_own_name(python):
    record_script(
        """
        for number in range(300):
            exec(compile("pass", f"made-{number}.py", "exec"))
        """,
        "--python-calls",
        python=python,
    )
    assert query("select count(distinct name) from span where name like '%made-%'") == [(300,)]


@every_python
def test_calls_go_on_around_the_programs_own_profiler(python):
    result = record_script(
        """
        import sys
        def marked(): pass
        seen = []
        ours = sys.getprofile()
        sys.setprofile(lambda frame, event, _: seen.append(frame.f_code.co_name))
        (lambda: 0)()
        sys.setprofile(ours)
        marked()
        print("<lambda>" in seen)
        """,
        "--python-calls",
        python=python,
    )
    assert result.stdout == "True\n"
    assert python_calls()["marked"] == 1
    assert query("select depth from span where name like 'marked %'") == [(1,)]


def test_the_calls_that_were_open_at_a_kill_are_kept():
    source = "import os\ndef doomed(): os.kill(os.getpid(), 9)\ndoomed()"
    record_script(source, "--python-calls", status=137)
    open_calls = query("select name from span where not finished order by depth")
    assert [name.split()[0] for (name,) in open_calls] == ["<module>", "doomed", "posix.kill"]


def test_a_python_without_the_agent_is_named():
    busy = "import time\nwhile time.process_time() < 1.5: pass"
    result = prof("run", "-qo", TRACE, "--", sys.executable, "-I", "-c", busy)
    assert "a Python ran without prof's agent" in result.stderr
    assert record_script(busy).stderr == ""
