"""Scopes, ranges, instants and counters from Python."""

import asyncio
import contextlib
import gc
import inspect
import json
import sys
import threading
import weakref

import harness
import pytest
from package import command_of, prof, rows, script

TREE = """select s.name, p.name from span s left join span p on p.id = s.parent
          where s.kind != 'overhead' order by s.start_ns"""
ON_TRACKS = """select s.name, t.kind from span s join track t on t.id = s.track
               where s.kind != 'overhead' order by s.start_ns"""


def test_marks_are_recorded_under_prof_run():
    source = """
        prof.thread_name("trainer")
        for step in range(3):
            with prof.scope("load", kind="data_load"), prof.scope("fine", level="operator"):
                prof.counter("depth", step)
            prof.step()
        prof.instant("saved", epoch=3)
        assert prof.enabled() and not prof.enabled("operator")
    """
    harness.record(*command_of(source))
    spans = (
        "select name, kind, count(*) from span where name in ('load', 'fine', 'step') group by 1"
    )
    assert harness.query(spans) == [("load", "data_load", 3), ("step", "step", 3)]
    assert harness.query("select value from counter where name = 'depth'") == [(0,), (1,), (2,)]
    assert harness.query("select args from instant where name = 'saved'") == [('{"epoch":3}',)]
    assert ("trainer",) in harness.query("select name from track")


def test_pause_and_resume():
    source = """
        prof.instant("before")
        prof.resume()
        prof.instant("during")
        prof.pause()
        prof.instant("after")
    """
    harness.prof("run", "--paused", "-o", harness.TRACE, "--", *command_of(source))
    marks = "select name from instant where name in ('before', 'during', 'after')"
    assert harness.query(marks) == [("during",)]


def test_importing_loads_only_the_recorder():
    source = """
        import re
        with prof.scope("x"): prof.step()
        print(*set(re.findall(r"libprof-\\w+|libsqlite3|libstdc", open("/proc/self/maps").read())))
    """
    assert script(source).stdout.split() == ["libprof-tracer"]


def test_arguments_keep_their_types():
    class Scalar:
        def __float__(self):
            return 0.25

    given = {"n": -3, "big": 2**64 - 1, "x": 1.5, "on": True, "name": "é", "shape": (2, 3)}
    odd = {"huge": 10**30, "none": None, "mixed": [1, "a"], "scalar": Scalar(), "path": "\udcff"}
    with prof.profile() as recording, prof.scope("op\udc80", kind="operator", **given, **odd) as op:
        op.arg("late", 7)
        op.input("weight", "float32", [64, 32])
    [(name, args)] = rows(recording, "select name, args from span where kind = 'operator'")
    assert name == "op\\udc80"
    assert json.loads(args) == given | {
        "shape": [2, 3],
        "huge": str(10**30),
        "none": "None",
        "mixed": "[1, 'a']",
        "scalar": 0.25,
        "path": "\\udcff",
        "late": 7,
        "inputs": ["weight"],
        "dtypes": ["float32"],
        "shapes": [[64, 32]],
    }


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (prof.scope, TypeError, "1 positional"),
        (lambda: prof.scope(7), TypeError, "must be a str"),
        (lambda: prof.scope(7, rows=1), TypeError, "must be a str"),
        (lambda: prof.scope("x", kind="fast"), ValueError, "data_load"),
        (lambda: prof.range("x", level=1), TypeError, "level must be a str"),
        (lambda: prof.scope("x")(dict), TypeError, "functions and methods"),
        (prof.scope("x"), TypeError, "1 positional"),
        (lambda: prof.scope("x").input("w", "f32", [1.5]), TypeError, "integer"),
        (lambda: prof.counter("x", "3"), TypeError, "real number"),
        (lambda: prof.instant(b"x"), TypeError, "must be a str"),
        (lambda: prof.enabled("some"), ValueError, "operator"),
    ],
)
def test_misuse_is_refused_with_no_recording_too(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_exceptions_pass_through_and_end_the_scope():
    class Unprintable:
        def __str__(self):
            raise KeyError

    with prof.profile() as recording:
        with pytest.raises(ZeroDivisionError), prof.scope("fails"):
            divmod(1, 0)
        with pytest.raises(KeyError), prof.scope("bad argument", value=Unprintable()):
            pass
        prof.scope("dropped").begin()
        with prof.scope("next"):
            pass
    assert [parent for _, parent in rows(recording, TREE)] == [None] * 4


def test_a_decorated_function_keeps_its_name_and_signature():
    class Model:
        @prof.scope
        def forward(self, depth: int = 1) -> int:
            """Recurses."""
            return depth and self.forward(depth - 1) + 1

        @prof.scope("make")
        @classmethod
        def make(cls):
            return cls()

    with prof.profile() as recording:
        assert Model.make().forward() == 1
    name = Model.forward.__qualname__
    assert rows(recording, TREE) == [("make", None), (name, None), (name, name)]
    assert name.endswith("Model.forward") and Model.forward.__doc__ == "Recurses."
    assert str(inspect.signature(Model().forward)) == "(depth: int = 1) -> int"


def test_a_generator_is_timed_only_while_it_runs():
    closed = []

    @prof.scope("produce")
    def produce():
        try:
            try:
                yield (yield 1)
            except KeyError:
                yield "caught"
            return "done"
        finally:
            closed.append(True)

    assert inspect.isgeneratorfunction(produce)
    with prof.profile() as recording:
        items = produce()
        assert next(items) == 1
        with prof.scope("consume"):
            pass
        assert (items.send(2), items.throw(KeyError())) == (2, "caught")
        with pytest.raises(StopIteration, match="done"):
            next(items)
    assert rows(recording, TREE) == [("produce", None), ("consume", None)] + [("produce", None)] * 3
    early = produce()
    next(early)
    early.close()
    assert closed == [True, True]


def test_async_functions_are_ranges_that_end_with_their_own_task():
    closed = []

    @prof.scope("task")
    async def task(may_end):
        await may_end.wait()

    @prof.scope("feed")
    async def feed():
        try:
            yield (yield 1)
        finally:
            closed.append(True)

    async def main():
        events = [asyncio.Event(), asyncio.Event()]
        tasks = [asyncio.create_task(task(event)) for event in events]
        await asyncio.sleep(0)
        for event, running in zip(events, tasks, strict=True):
            event.set()
            await running
        assert [item async for item in feed()] == [1, None]
        items = feed()
        assert (await anext(items), await items.asend(2)) == (1, 2)
        await items.aclose()

    assert inspect.iscoroutinefunction(task) and inspect.isasyncgenfunction(feed)
    with prof.profile() as recording:
        asyncio.run(main())
    assert set(rows(recording, ON_TRACKS)) == {("task", "async"), ("feed", "async")}
    ends = "select start_ns + duration_ns from span where name = 'task' order by start_ns"
    first, second = rows(recording, ends)
    assert first < second and closed == [True, True]


@pytest.mark.parametrize("indirect", [False, True])
def test_threads_share_one_scope(indirect):
    shared = prof.scope("shared")
    entered, may_leave = threading.Event(), threading.Event()

    def other():
        with shared:
            entered.set()
            may_leave.wait()
            shared.arg("owner", "other")

    thread = threading.Thread(target=other)
    with prof.profile() as recording:
        with contextlib.ExitStack() as stack, contextlib.nullcontext() if indirect else shared:
            if indirect:
                stack.enter_context(shared)
            thread.start()
            entered.wait()
            shared.arg("owner", "main")
        may_leave.set()
        thread.join()
    by_end = "select args ->> 'owner' from span where name = 'shared' order by start_ns+duration_ns"
    assert rows(recording, by_end) == [("main",), ("other",)]
    assert recording.trace.info()["warnings"] == []


def test_a_range_ends_on_another_thread():
    with prof.profile() as recording:
        queued = prof.range("queued").begin()
        thread = threading.Thread(target=queued.end)
        thread.start()
        thread.join()
        queued.end()
    assert rows(recording, ON_TRACKS) == [("queued", "async")]
    assert rows(recording, "select finished from span where name = 'queued'") == [(1,)]


def test_scopes_leak_nothing():
    class Owner:
        pass

    owner = Owner()
    owner.scope = prof.scope("cycle", owner=owner)
    gone = weakref.ref(owner)
    del owner
    gc.collect()
    assert gone() is None

    name = "".join(["na", "me"])
    before = sys.getrefcount(name)
    with prof.profile():
        for _ in range(100):
            with prof.scope(name, kind="forward", text=name, items=[name]):
                prof.instant(name, text=name)
    assert sys.getrefcount(name) == before
