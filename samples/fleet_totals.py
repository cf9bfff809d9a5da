"""Summarises a folder of traces on Dask, and writes the rows as Parquet.

python fleet_totals.py TRACES OUT [--scheduler ADDRESS]
duckdb -c "select name, sum(total_ns) from 'OUT/*.parquet' group by name order by 2 desc"
"""

import argparse
import sys
from pathlib import Path

import prof
import pyarrow as pa  # type: ignore[import-not-found,import-untyped,unused-ignore]
import pyarrow.parquet as pq  # type: ignore[import-not-found,import-untyped,unused-ignore]
from distributed import Client  # type: ignore[import-not-found,unused-ignore]

ENDINGS = tuple(one + gz for one in (".profdb", ".json", ".sqlite") for gz in ("", ".gz"))
NUMBERS = ("calls", "total_ns", "self_ns", "device_ns", "min_ns", "max_ns")
SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("trace", "name", "kind")]
    + [(name, pa.int64()) for name in NUMBERS]
)


def write_totals(trace: Path, folder: Path) -> None:
    """Runs on a worker, so no trace and no row passes through the client."""
    rows = [{"trace": trace.name, **row} for row in prof.load(trace).summary()["rows"]]
    pq.write_table(pa.Table.from_pylist(rows, SCHEMA), folder / f"{trace.name}.parquet")


def main() -> int:
    parser = argparse.ArgumentParser(description="Writes each trace's totals by name as Parquet.")
    parser.add_argument("traces", type=Path, help="a folder that every worker can read")
    parser.add_argument("out", type=Path, help="a new folder that every worker can write")
    parser.add_argument("--scheduler", help="of a Dask cluster; by default one is started here")
    arguments = parser.parse_args()
    traces = sorted(
        one for one in arguments.traces.resolve().glob("*") if one.name.endswith(ENDINGS)
    )
    if not traces:
        parser.error(f"there is no trace in {arguments.traces}")
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists")
    arguments.out.mkdir(parents=True)

    local = {} if arguments.scheduler else {"host": "127.0.0.1", "dashboard_address": None}
    with Client(arguments.scheduler, **local) as client:  # type: ignore[no-untyped-call,unused-ignore]
        tasks = client.map(write_totals, traces, folder=arguments.out.resolve())
        errors = [error for task in tasks if (error := task.exception())]
    for error in errors:
        print(error, file=sys.stderr)
    print(f"{len(traces) - len(errors)} of {len(traces)} traces are in {arguments.out}")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
