"""The table for importing: a public PyTorch trace, repeated to the size wanted."""

import gzip
import json
import os
import random
import re
import sys
from pathlib import Path

from measure import MILLION, megabytes, print_table, run

SEED = "kineto-h100-qwen-stacks.json.gz"
NUMBERED = rb'("(?:ts|correlation|id|External id|Ev Idx|Python id)": )(\d+)'


def repeat(seed: bytes, size: int, path: Path, shuffled: bool) -> None:
    """Each copy has later times and ids, and durations of its own, so none compresses away."""
    start = seed.index(b"[", seed.index(b'"traceEvents"')) + 1
    end = seed.index(b"\n  ]", start)
    body = seed[start:end].strip().replace(b"%", b"%%")
    numbers = [int(number) for _, number in re.findall(NUMBERED, body)]
    template = re.sub(NUMBERED, rb"\1%d", body)
    copies = list(range(size // len(body) + 1))
    rng = random.Random(1)
    if shuffled:
        rng.shuffle(copies)
    with path.open("wb") as file:
        file.write(seed[:start])
        for copy in copies:
            text = template % tuple(number + copy * 1_000_003 for number in numbers)
            digits = rng.sample(range(10), 10)
            for digit in range(10):
                text = text.replace(b'%d,\n    "args"' % digit, b'%d,\n    "args" ' % digits[digit])
            file.write(
                text.replace(b'"args" :', b'"args":') + (b"\n" if copy == copies[-1] else b",\n")
            )
        file.write(seed[end:])


def importing(scale: int) -> None:
    seed = Path(os.environ.get("PROF_TEST_TRACES", ""), SEED)
    if not seed.exists():
        print("Importing is left out: PROF_TEST_TRACES does not name the public traces.\n")
        return
    os.environ["XDG_CACHE_HOME"] = str(Path("cache").absolute())
    rows = []
    for title, wanted, shuffled in [
        ("JSON", 381 * MILLION, False),
        ("JSON, gzipped", 381 * MILLION, False),
        ("JSON, out of order", 10_000 * MILLION, True),
    ]:
        source = path = Path("trace.json")
        repeat(gzip.decompress(seed.read_bytes()), wanted // scale, path, shuffled)
        size = path.stat().st_size
        if "gzipped" in title:
            run("gzip", "-kf", path)
            source = Path("trace.json.gz")
        finished = run("prof", "import", source, "-fo", "imported.profdb", watch_memory=True)
        spans = json.loads(run("prof", "info", "imported.profdb", "--json").output)["spans"]
        cells = [
            f"{title}, {megabytes(size)}, {spans:,} spans",
            f"{size / finished.seconds / 1e6:.0f} MB/s",
        ]
        if shuffled:
            cells += ["", ""]
        else:
            opener = "gzip.open" if "gzipped" in title else "open"
            script = (
                "import gzip, json, time; start = time.time();"
                f" kept = json.loads({opener}('{source}').read()); print(time.time() - start)"
            )
            cells.append(
                f"{float(run(sys.executable, '-c', script).output) / finished.seconds:.1f}x"
            )
            run("prof", "info", source)
            cells.append(f"{run('prof', 'info', source).seconds * 1e3:.0f} ms")
        share = size / Path("imported.profdb").stat().st_size
        rows.append([*cells, megabytes(finished.peak_bytes), f"1/{share:.0f}"])
        path.unlink()
    print_table(["Import", "Rate", "To `json.loads`", "A second command", "Memory", "Size"], rows)
