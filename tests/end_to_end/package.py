"""The Python package of the build tree, for the tests to import and for the programs they run."""

import os
import sys
import textwrap

import pytest
from harness import BUILD, run

FOLDER = BUILD / "python"
if not any(FOLDER.glob("prof/_native*.so")):
    pytest.skip("this build has no Python package", allow_module_level=True)
sys.path.insert(0, str(FOLDER))
os.environ["PYTHONPATH"] = str(FOLDER)

import prof  # noqa: E402

__all__ = ["FOLDER", "command_of", "prof", "rows", "script"]


def command_of(source):
    return [sys.executable, "-B", "-c", "import prof\n" + textwrap.dedent(source)]


def script(source, **options):
    """Runs it in a process of its own."""
    return run(*command_of(source), **options)


def rows(recording, sql):
    return list(recording.trace.query(sql))
