import os
from collections.abc import Iterable
from typing import cast

from . import reports
from ._reporting import run_report

_Path = str | os.PathLike[str]


def merge(
    files: Iterable[_Path], output: _Path, *, replace: bool = False, world_size: int | None = None
) -> reports.Merge:
    """Puts the traces on one timeline in `output`, a .profdb, and says how each was placed."""
    if isinstance(files, str | os.PathLike):
        raise TypeError("files is a list of paths, not one path")
    operands = ["--", *(os.fspath(file) for file in files)]
    options = {"output": os.fspath(output), "replace": replace, "world_size": world_size}
    return cast(reports.Merge, run_report("merge", operands, options))
