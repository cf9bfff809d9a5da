"""The tables for `prof run --heap` and for CPU samples, on programs that know nothing of prof."""

import json
import os
import re
import statistics
import sys
from pathlib import Path

from measure import median_seconds, megabytes, print_table, run

PYTHON = """
import json, sys
for turn in range(int(sys.argv[1])):
    rows = [{"id": n, "name": f"row {n}", "tags": [n / 3, str(n)]} for n in range(20_000)]
    assert len(sorted(json.loads(json.dumps(rows)), key=lambda row: row["name"])) == len(rows)
"""

SQL = """
create table t(id integer primary key, name text, value real);
with recursive n(i) as (select 1 union all select i + 1 from n where i < {rows})
  insert into t select i, printf('row %d', i * 7919 % 100003), i / 3.0 from n;
create index by_name on t(name);
select count(distinct upper(name) || hex(id % 97)), max(replace(name, 'o', '0')) from t;
select count(*) from (select group_concat(substr(name, 2)) from t group by id % 1000);
"""

CPP = """
#include <iostream>
#include <map>
#include <regex>
int main(int, char** words) {
  std::map<std::string, std::regex> patterns{{words[1], std::regex(words[2])}};
  for (auto& [name, pattern] : patterns) std::cout << std::regex_replace(name, pattern, "x");
}
"""


def programs(scale: int) -> dict[str, list[object]]:
    os.environ.update(PYTHONMALLOC="malloc", PYTHONHASHSEED="0")
    Path("work.py").write_text(PYTHON)
    Path("work.sql").write_text(SQL.format(rows=1_500_000 // scale))
    Path("work.cpp").write_text(CPP)
    # The compiler proper, since heaptrack does not follow g++ to its children. With -O1 or
    # more, heaptrack 1.4 takes all the machine's memory.
    compiler = run("g++", "-print-prog-name=cc1plus").output.strip()
    run("g++", "-E", "work.cpp", "-o", "work.ii")
    return {
        "CPython": [sys.executable, "work.py", 40 // scale],
        "sqlite3": ["sqlite3", ":memory:", ".read work.sql"],
        "g++": [compiler, "-quiet", "-O0", "work.ii", "-o", "work.s"],
    }


def brief_programs(scale: int) -> dict[str, list[object]]:
    """Those whose processes are shorter than a period, so that the fast clock runs."""
    loop = "for turn in $(seq {}); do {} > /dev/null; done"
    return {
        "Processes of 0.5 ms": ["sh", "-c", loop.format(2000 // scale, "/bin/true")],
        "Processes of 10 ms": ["sh", "-c", loop.format(150 // scale, "seq 700000")],
    }


def under_prof(name: str, *flags: object) -> list[object]:
    return ["prof", "run", "-q", "-f", "-o", f"{name}.profdb", *flags, "--"]


def seconds_of(prefixes: list[list[object]], program: list[object], runs: int) -> list[float]:
    """They take turns, so that a change in the machine's speed falls on all alike."""
    rounds = [[run(*prefix, *program).seconds for prefix in prefixes] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def heap_stats(name: str) -> dict[str, int]:
    words = ["prof", "mem", "stats", f"{name}.profdb", "--allocator", "heap", "--json"]
    stats: dict[str, int] = json.loads(run(*words).output)["allocators"][0]
    return stats


def heap(scale: int) -> None:
    costs, agreement, reports = [], [], []
    for title, program in programs(scale).items():
        plain, peer, full, sampled = seconds_of(
            [
                [],
                ["heaptrack", "-o", "peer"],
                under_prof("full", "--heap", "--sample", 0),
                under_prof("sampled", "--heap-sample", "512KiB", "--sample", 0),
            ],
            program,
            runs=3,
        )
        stats = heap_stats("full")
        each = 1e9 / stats["allocations"]
        costs.append(
            [
                f"{title}, {plain:.2f} s",
                f"{peer / plain:.2f}x, {(peer - plain) * each:.0f} ns",
                f"{full / plain:.2f}x, {(full - plain) * each:.0f} ns",
                f"{(full - plain) / (peer - plain):.2f}",
                f"{sampled / plain - 1:+.1%}",
            ]
        )

        peer_file = next(Path().glob("peer.*"))
        text = run("heaptrack_print", peer_file).output
        theirs = [
            re.findall(rf"^{label}: (\S+)", text, re.MULTILINE)[0]
            for label in (
                "calls to allocation functions",
                "peak heap memory consumption",
                "total memory leaked",
            )
        ]
        keys = ["allocations", "peak_allocated_bytes", "allocated_bytes"]
        estimates = heap_stats("sampled")
        agreement += [
            [title, "heaptrack", *theirs],
            ["", "`--heap`", *(f"{stats[key]:,}" for key in keys)],
            ["", "`--heap-sample 512KiB`", *(f"{estimates[key]:,}" for key in keys)],
        ]

        printing = median_seconds("heaptrack_print", peer_file, runs=3)
        cells = [title, f"{printing:.2f} s"]
        for command in ["peak", "leaks"]:
            seconds = median_seconds("prof", "mem", command, "full.profdb", runs=3)
            cells.append(f"{seconds:.3f} s, {seconds / printing:.2f}")
        sizes = [file.stat().st_size for file in (peer_file, Path("full.profdb"))]
        reports.append([*cells, ", ".join(map(megabytes, sizes))])
    print_table(["Program", "heaptrack", "`--heap`", "Added time, as a ratio", "Sampled"], costs)
    print_table(["Program", "By", "Allocations", "Peak bytes", "Leaked bytes"], agreement)
    titles = ["Program", "`heaptrack_print`", "`prof mem peak`", "`prof mem leaks`"]
    print_table([*titles, "File: heaptrack, prof"], reports)


def samples(scale: int) -> None:
    rows = []
    for title, program in (programs(scale) | brief_programs(scale)).items():
        prefixes = [[], under_prof("off", "--sample", 0), under_prof("on")]
        plain, off, on = seconds_of(prefixes, program, runs=7)
        count = json.loads(run("prof", "info", "on.profdb", "--json").output)["samples"]
        if count == 0:
            print("perf_event is denied here, so CPU samples are not measured\n")
            return
        added = Path("on.profdb").stat().st_size - Path("off.profdb").stat().st_size
        cells = [f"{off / plain - 1:+.1%}", f"{on / plain - 1:+.1%}"]
        rows.append([f"{title}, {plain:.2f} s", *cells, str(count), f"{added / count:.0f}"])
    print_table(["Program", "`--sample 0`", "By default", "Samples", "Bytes each"], rows)
