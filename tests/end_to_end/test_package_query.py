"""Queries from Python, as rows and as Arrow streams."""

import importlib.util
import shutil

import nanoarrow
import pytest
from package import prof, script

SPANS = 300_000
# More than a stream keeps from its look at the types.
MANY = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 800000) "
ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"
SLOW = "select a.id from span a, span b where a.self_ns + b.self_ns < 0"


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    with prof.profile(tmp_path_factory.mktemp("query") / "run.profdb") as recording:
        for index in range(SPANS // 2):
            with prof.scope("outer", index=index), prof.scope("innér"):
                pass
    return recording.trace


def read(query):
    """The types, and the rows."""
    array = nanoarrow.Array(query)
    return [field.type.name for field in array.schema.fields], list(array.iter_tuples())


def test_a_stream_equals_the_rows_each_time_and_comes_in_batches(trace):
    query = trace.query("select * from span where kind = 'scope'")
    expected = list(query)
    assert len(expected) == SPANS and query.columns[:2] == ["id", "parent"]
    assert read(query)[1] == read(query)[1] == expected
    assert max(len(batch) for batch in nanoarrow.ArrayStream(query)) < SPANS / 4


@pytest.mark.parametrize(
    ("values", "arrow_type", "expected"),
    [
        ("(null), (null)", "NULL", [None, None]),
        ("(null), (-9223372036854775807)", "INT64", [None, -(2**63) + 1]),
        ("(1), (2.5), (null)", "DOUBLE", [1.0, 2.5, None]),
        ("(9007199254740993), (0.1)", "LARGE_STRING", ["9007199254740993", "0.1"]),
        ("(1), (''), (null), ('a')", "LARGE_STRING", ["1", "", None, "a"]),
        ("(cast(x'61ff' as text))", "LARGE_STRING", ["a\ufffd"]),
        ("('a'), (x'00ff'), (x''), (2)", "LARGE_BINARY", [b"a", b"\0\xff", b"", b"2"]),
    ],
)
def test_a_column_gets_a_type_that_holds_all_its_values(trace, values, arrow_type, expected):
    assert read(trace.query(f"values {values}")) == ([arrow_type], [(one,) for one in expected])


def test_the_last_row_of_a_long_result_counts_too(trace):
    query = trace.query(MANY + "select iif(i < 800000, i, 0.5), iif(i < 800000, null, 7) from n")
    types, rows = read(query)
    assert (types, len(rows), rows[0], rows[-1]) == (
        ["DOUBLE", "INT64"],
        800000,
        (1, None),
        (0.5, 7),
    )


def test_declared_types_serve_empty_results_but_not_unions(trace):
    assert read(trace.query("select id, name from span where 0")) == (["INT64", "LARGE_STRING"], [])
    query = trace.query("select id from process union all select name from process")
    assert read(query)[0] == ["LARGE_STRING"]


def test_every_table_keeps_to_its_declared_types(trace):
    with pytest.raises(prof.Error, match="the tables are") as error:
        trace.query("select * from absent")
    for table in str(error.value).split("the tables are ")[1].split(", "):
        query = trace.query(f"select * from {table} limit 100")
        assert read(query)[1] == list(query)


def test_repeated_names_are_told_apart(trace):
    query = trace.query("select t.id, p.id from track t, process p")
    assert [field.name for field in nanoarrow.Array(query).schema.fields] == ["id", "id:2"]
    assert query.columns == ["id", "id:2"]


def test_slow_rows_do_not_wait_for_a_full_batch(trace):
    query = trace.query("select a.id from span a cross join span b where b.id + 0 = a.id")
    assert 0 < len(next(iter(nanoarrow.ArrayStream(query)))) < 100


def test_a_failure_in_the_middle_is_not_the_end(trace):
    query = trace.query("select id from span where json(iif(args ->> 'index' > 100000, '{', '1'))")
    with pytest.raises(prof.Error, match="malformed JSON"):
        list(query)
    with pytest.raises(RuntimeError, match="malformed JSON"):
        read(query)


def test_a_stream_takes_flat_memory(trace):
    source = f"""
        import nanoarrow, re
        query = prof.load({str(trace.path)!r}).query("select a.* from span a, span limit 2000000")
        print(sum(len(batch) for batch in nanoarrow.ArrayStream(query)))
        print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """
    rows, peak_kib = map(int, script(source).stdout.split())
    assert rows == 2_000_000 and peak_kib < 120_000


@pytest.mark.parametrize(
    "reading",
    [
        f"list(trace.query({ENDLESS!r}))",
        f"trace.query({ENDLESS!r}).__arrow_c_stream__()",
        f"nanoarrow.Array(trace.query({SLOW!r}))",
    ],
)
def test_ctrl_c_ends_a_query(trace, reading):
    source = f"""
        import nanoarrow, os, signal, threading, time
        trace = prof.load({str(trace.path)!r})
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            try:
                {reading}
            finally:
                time.sleep(0.01)
        except KeyboardInterrupt:
            print(list(trace.query("select 1")))
    """
    assert script(source).stdout == "[(1,)]\n"


def test_a_busy_trace_hangs_neither_a_child_nor_the_exit(trace):
    source = f"""
        import os, sys, threading, time
        trace = prof.load({str(trace.path)!r})
        unread = trace.query("select id from span").__arrow_c_stream__()
        other = prof.load(trace.path)
        def keep_querying():
            while True: list(other.query("select 1"))
        endless = trace.query({ENDLESS!r})
        threading.Thread(target=list, args=[endless], daemon=True).start()
        time.sleep(0.3)
        if os.fork() == 0:
            try: trace.query("select 1")
            except prof.Error as error: print(error)
            sys.exit()
        print(os.wait()[1])
        threading.Thread(target=keep_querying, daemon=True).start()
        time.sleep(0.05)
    """
    message, status = script(source).stdout.splitlines()
    assert "forked" in message and status == "0"


@pytest.mark.parametrize(
    ("library", "expression"),
    [
        (
            "pyarrow",
            "pyarrow.table(query).validate(full=True) or pyarrow.table(query)['i'].to_pylist()",
        ),
        ("pandas", "pandas.DataFrame.from_arrow(query)['i'].tolist()"),
        ("polars", "polars.DataFrame(query)['i'].to_list()"),
        (
            "duckdb",
            "duckdb.sql('select list(a.i) from query a join query using (id)').fetchall()[0][0]",
        ),
    ],
)
def test_data_frames_take_a_query(trace, library, expression):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    shutil.copy(trace.path, "run.profdb")
    source = f"""
        import {library}
        query = prof.load("run.profdb").query(
            "select *, args ->> 'index' as i, null, x'ff', 0.5 from span where name = 'outer'")
        assert sorted({expression}) == list(range({SPANS // 2}))
    """
    script(source)
