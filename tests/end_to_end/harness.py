"""Runs the built programs as a user would. ctest sets PROF_BUILD."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

BUILD = Path(os.environ["PROF_BUILD"])
SOURCE = Path(__file__).resolve().parents[2]
BIN = BUILD / "bin"
PROF = BIN / "prof"
SCENARIOS = BIN / "scenarios"
TRACE = "run.profdb"
TIMEOUT = 120

SANITIZERS = os.environ.get("PROF_SANITIZE", "")
unsanitized = pytest.mark.skipif(
    bool(SANITIZERS), reason="a sanitizer's runtime changes memory use, threads and loading"
)


def run(*command, status=0, **options):
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
        **options,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def prof(*arguments, **options):
    return run(PROF, *arguments, **options)


def record(*command, **options):
    return prof("run", "-o", TRACE, "--", *command, **options)


def report(command, *arguments, trace=TRACE):
    return json.loads(prof(command, trace, *arguments, "--json").stdout)


def query(sql, trace=TRACE):
    return [tuple(row.values()) for row in report("query", sql, trace=trace)]


def calls(trace=TRACE):
    """Calls by name, without the collector's own stalls."""
    rows = report("summary", trace=trace)["rows"]
    return {row["name"]: row["calls"] for row in rows if row["kind"] != "overhead"}


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Running:
    """`prof run` in the background, in a session of its own that ends with the test."""

    def __init__(self, *command, trace=TRACE, options=()):
        self.process = subprocess.Popen(
            [str(word) for word in (PROF, "run", *options, "-o", trace, "--", *command)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.pid = self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.communicate()

    def line(self):
        return self.process.stdout.readline().strip()

    def proceed(self, line=""):
        """Sends a line, and returns the next that the program prints."""
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()
        return self.line()

    def wait(self):
        return self.process.wait(TIMEOUT)
