import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar, cast, overload

from . import _native, reports
from ._choices import choose
from ._query import Query
from ._reporting import run_report

_Path = str | os.PathLike[str]
_Report = TypeVar("_Report")
_SortKey = Literal[
    "total", "self", "calls", "min", "max", "mean", "p50", "p99", "device", "name", "first"
]


def load(path: _Path) -> "Trace":
    """Opens a .profdb, or imports anything else that prof reads."""
    return Trace(_native.Trace.open(path))


def _version_of(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class Trace:
    """A recording, read a piece at a time. Threads may share it, and then take turns.

    Each report is what the command of that name prints with --json, and its keywords are that
    command's flags.
    """

    def __init__(self, trace: _native.Trace) -> None:
        self._trace = trace
        self._path = trace.path.absolute()
        self._version = _version_of(self._path)
        self._range: str | None = None
        self._is_cut_short = False

    @property
    def path(self) -> Path:
        return self._path

    @property
    def start_ns(self) -> int:
        return self._trace.extent[0]

    @property
    def end_ns(self) -> int:
        return self._trace.extent[1]

    def window(self, start_ns: int | None = None, end_ns: int | None = None) -> "Trace":
        """The same trace with only what overlaps that time, and spans clipped to it."""
        window = Trace(self._trace.window(start_ns, end_ns))
        window._path, window._version = self._path, self._version
        window._is_cut_short = self._is_cut_short or (end_ns is not None and end_ns <= self.end_ns)
        window._range = f"{window.start_ns}ns:" + (
            f"{window.end_ns}ns" if window._is_cut_short else ""
        )
        return window

    def query(self, sql: str) -> Query:
        return Query(self._trace, sql)

    def check(self) -> None:
        """Reads the whole file, and raises if any part of it is damaged."""
        self._trace.check()

    def export(
        self,
        path: _Path,
        *,
        replace: bool = False,
        stacks: Literal["samples", "spans", "peak", "leaked", "allocated"] | None = None,
        allocator: str | None = None,
    ) -> None:
        """By the extension: .profdb, .json, .json.gz, .sqlite or .folded."""
        counted = None if stacks is None else choose(_native.Stacks, "stacks", stacks)
        self._trace.export(path, replace, counted, allocator)

    def export_artifacts(self, folder: _Path, *, replace: bool = False) -> int:
        """Writes the kernels' code, and returns the number of files."""
        return self._trace.export_artifacts(folder, replace)

    @cached_property
    def _nodes(self) -> _native.NodeTree:
        return _native.NodeTree(self._trace)

    def roots(self, track: int | None = None) -> Iterator[_native.Node]:
        """The nodes that have no parent."""
        return self._nodes.roots(track, deep=False)

    def nodes(self, track: int | None = None) -> Iterator[_native.Node]:
        """Every node, each parent before its children."""
        return self._nodes.roots(track, deep=True)

    def node(self, id: int) -> _native.Node | None:
        """By the id that it has in SQL."""
        return self._nodes.find(id)

    @contextlib.contextmanager
    def _as_file(self) -> Iterator[str]:
        """A copy stands in for a file that has changed or gone since it was opened."""
        if self._version is not None and _version_of(self._path) == self._version:
            yield str(self._path)
            return
        with tempfile.TemporaryDirectory(prefix="prof-") as folder:
            copy = os.path.join(folder, "copy.profdb")
            self.export(copy)
            yield copy

    def _report(self, _type: type[_Report], command: str, /, **options: object) -> _Report:
        with self._as_file() as file:
            return cast(_Report, run_report(command, [file], {**options, "range": self._range}))

    def info(self) -> reports.Info:
        """What is in it, how the run ended, and what was lost."""
        return self._report(reports.Info, "info")

    def doctor(
        self, *, top: int | None = None, steps: int | None = None, launched_only: bool = False
    ) -> reports.Diagnosis:
        """Where the time went, and what to do about it."""
        return self._report(
            reports.Diagnosis, "doctor", top=top, steps=steps, launched_only=launched_only
        )

    @overload
    def summary(
        self,
        view: Literal["spans", "scopes", "kernels"] = "spans",
        *,
        sort: _SortKey | None = None,
        top: int | None = None,
    ) -> reports.Summary: ...
    @overload
    def summary(
        self, view: Literal["samples"], *, sort: _SortKey | None = None, top: int | None = None
    ) -> reports.SampleSummary: ...
    @overload
    def summary(
        self, view: Literal["processes"], *, top: int | None = None
    ) -> reports.ProcessSummary: ...
    @overload
    def summary(
        self, view: Literal["transfers"], *, top: int | None = None
    ) -> reports.TransferSummary: ...
    @overload
    def summary(
        self, view: Literal["devices"], *, top: int | None = None
    ) -> reports.DeviceSummary: ...
    @overload
    def summary(
        self,
        view: Literal["executor"],
        *,
        classes: Mapping[str, str] | None = None,
        top: int | None = None,
    ) -> reports.ExecutorSummary: ...
    @overload
    def summary(
        self, view: Literal["precision"], *, top: int | None = None
    ) -> reports.PrecisionSummary: ...
    @overload
    def summary(
        self, view: Literal["artifacts"], *, top: int | None = None
    ) -> reports.ArtifactSummary: ...
    @overload
    def summary(self, view: Literal["kinds"], *, top: int | None = None) -> reports.KindSummary: ...
    @overload
    def summary(
        self, view: Literal["phases"], *, top: int | None = None
    ) -> reports.PhaseSummary: ...
    @overload
    def summary(
        self, view: Literal["overlap"], *, top: int | None = None
    ) -> reports.OverlapSummary: ...
    @overload
    def summary(
        self, view: Literal["operators"], *, sort: _SortKey | None = None, top: int | None = None
    ) -> reports.OperatorSummary: ...
    @overload
    def summary(
        self, view: Literal["memory"], *, top: int | None = None
    ) -> reports.ScopeMemorySummary: ...
    def summary(
        self,
        view: str = "spans",
        *,
        sort: _SortKey | None = None,
        top: int | None = None,
        classes: Mapping[str, str] | None = None,
    ) -> Any:
        """Calls and time by name, or another view."""
        pairs = [f"{name}={its_class}" for name, its_class in (classes or {}).items()]
        return self._report(object, "summary", view=view, sort=sort, top=top, classes=pairs)

    def tree(
        self, *, depth: int | None = None, top: int | None = None, bottom_up: bool = False
    ) -> reports.CallTree:
        """Time by call path."""
        return self._report(reports.CallTree, "tree", depth=depth, top=top, bottom_up=bottom_up)

    def diff(
        self,
        new: "Trace",
        *,
        fail_above: float | None = None,
        step: str | None = None,
        whole: bool = False,
        top: int | None = None,
    ) -> reports.Diff:
        """What changed from this run to `new`. A gate that fails only sets "failed"."""
        options = {"fail_above": fail_above, "step": step, "whole": whole, "top": top}
        ranges = {"old_range": self._range, "new_range": new._range}
        with self._as_file() as old_file, new._as_file() as new_file:
            return cast(reports.Diff, run_report("diff", [old_file, new_file], options | ranges))

    def mem_stats(
        self, *, allocator: str | None = None, top: int | None = None
    ) -> reports.MemStats:
        """Each allocator's totals, pools and anomalies."""
        return self._report(reports.MemStats, "mem stats", allocator=allocator, top=top)

    def mem_peak(self, *, allocator: str | None = None, top: int | None = None) -> reports.MemPeak:
        """What was live at the peak, by site."""
        return self._report(reports.MemPeak, "mem peak", allocator=allocator, top=top)

    def mem_leaks(
        self, *, allocator: str | None = None, top: int | None = None
    ) -> reports.MemLeaks:
        """The sites that keep growing, or were never freed."""
        return self._report(reports.MemLeaks, "mem leaks", allocator=allocator, top=top)

    def mem_sites(
        self,
        *,
        allocator: str | None = None,
        sort: Literal["allocations", "bytes", "temporary"] | None = None,
        top: int | None = None,
    ) -> reports.MemSites:
        """Who allocates the most."""
        return self._report(reports.MemSites, "mem sites", allocator=allocator, sort=sort, top=top)

    def mem_blocks(
        self,
        *,
        allocator: str | None = None,
        at: str | None = None,
        show: Literal["all", "used", "free", "small", "large"] | None = None,
        pool: str | None = None,
        sort: Literal["address", "size"] | None = None,
        top: int | None = None,
    ) -> reports.MemBlocks:
        """The blocks at a time such as "1.5s", at "peak" or "oom", or at the end."""
        return self._report(
            reports.MemBlocks,
            "mem blocks",
            allocator=allocator,
            at=at,
            show=show,
            pool=pool,
            sort=sort,
            top=top,
        )

    def mem_log(self, *, allocator: str | None = None, top: int | None = None) -> reports.MemLog:
        """Every event, in order."""
        return self._report(reports.MemLog, "mem log", allocator=allocator, top=top)

    def mem_oom(self, *, allocator: str | None = None, top: int | None = None) -> reports.MemOom:
        """Why each request failed, and what is to blame."""
        return self._report(reports.MemOom, "mem oom", allocator=allocator, top=top)

    def mem_whatif(
        self,
        *,
        allocator: str | None = None,
        policy: str | None = None,
        capacity: int | str | None = None,
        segment: int | str | None = None,
        split_limit: int | str | None = None,
    ) -> reports.MemWhatIf:
        """Replays the requests under other policies. Sizes are bytes, or as in "2GiB"."""
        return self._report(
            reports.MemWhatIf,
            "mem whatif",
            allocator=allocator,
            policy=policy,
            capacity=capacity,
            segment=segment,
            split_limit=split_limit,
        )

    def __repr__(self) -> str:
        return f"<prof.Trace {str(self._path)!r} from {self.start_ns} to {self.end_ns} ns>"
