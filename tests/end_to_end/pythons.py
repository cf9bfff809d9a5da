"""The interpreters that the tests run, besides their own."""

import os
import sys
import textwrap
from pathlib import Path

import pytest
from harness import TRACE, prof


def listed_in(variable):
    return [path for path in os.environ.get(variable, "").split(":") if path]


every_python = pytest.mark.parametrize("python", [sys.executable, *listed_in("PROF_TEST_PYTHONS")])


def write(name, source):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source).lstrip("\n"))
    return path


def record_script(source, *options, python=sys.executable, **keywords):
    script = write("script.py", source)
    return prof("run", "-qf", *options, "-o", TRACE, "--", python, script, **keywords)
