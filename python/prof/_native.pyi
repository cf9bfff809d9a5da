from collections.abc import Callable, Iterator, Sequence
import datetime
import enum
import os
import pathlib
from typing import Any, TypeVar, overload


# Made by the target prof_python_stub.
# mypy: disable-error-code="type-arg"

class Stacks(enum.Enum):
    samples = 0

    spans = 1

    peak = 2

    leaked = 3

    allocated = 4

class Trace:
    @staticmethod
    def open(path: str | os.PathLike) -> Trace: ...

    @property
    def path(self) -> pathlib.Path: ...

    @property
    def extent(self) -> tuple[int, int]: ...

    def window(self, start_ns: int | None, end_ns: int | None) -> Trace: ...

    def check(self) -> None: ...

    def export(self, path: str | os.PathLike, replace: bool, stacks: Stacks | None, allocator: str | None) -> None: ...

    def export_artifacts(self, folder: str | os.PathLike, replace: bool) -> int: ...

class Rows:
    def __init__(self, trace: Trace, sql: str) -> None: ...

    @property
    def columns(self) -> list[str]: ...

    def fetch(self) -> list[tuple[int | float | str | bytes | None, ...]]:
        """The next few rows, and none at the end."""

class ArrowQuery:
    def __init__(self, trace: Trace, sql: str) -> None: ...

    def stream(self) -> object: ...

class NodeInput:
    """An input of an operator."""

    @property
    def name(self) -> str: ...

    @property
    def dtype(self) -> str: ...

    @property
    def shape(self) -> list[int]: ...

    def __repr__(self) -> str: ...

class DeviceWork:
    """A kernel, copy or fill. What a device did not tell is 0, or empty."""

    @property
    def device(self) -> str: ...

    @property
    def context(self) -> int: ...

    @property
    def stream(self) -> int: ...

    @property
    def queued_ns(self) -> int | None: ...

    @property
    def submitted_ns(self) -> int | None: ...

    @property
    def completed_ns(self) -> int | None: ...

    @property
    def grid(self) -> list[int]: ...

    @property
    def block(self) -> list[int]: ...

    @property
    def static_shared_bytes(self) -> int: ...

    @property
    def dynamic_shared_bytes(self) -> int: ...

    @property
    def registers_per_thread(self) -> int: ...

    @property
    def local_bytes_per_thread(self) -> int: ...

    @property
    def blocks_per_sm(self) -> float: ...

    @property
    def warps_per_sm(self) -> float: ...

    @property
    def occupancy(self) -> float: ...

    @property
    def bytes(self) -> int: ...

    @property
    def direction(self) -> str: ...

    @property
    def source(self) -> str: ...

    @property
    def target(self) -> str: ...

    @property
    def fill_value(self) -> int: ...

    def __repr__(self) -> str: ...

class MemoryEvent:
    """An allocator's event, with its figures after it."""

    @property
    def allocator(self) -> str: ...

    @property
    def label(self) -> str:
        """A block's tag, or a segment's pool."""

    @property
    def place(self) -> str: ...

    @property
    def address(self) -> int: ...

    @property
    def bytes(self) -> int: ...

    @property
    def allocated_bytes(self) -> int: ...

    @property
    def reserved_bytes(self) -> int: ...

    @property
    def peak_allocated_bytes(self) -> int: ...

    @property
    def peak_reserved_bytes(self) -> int: ...

    def __repr__(self) -> str: ...

class Node:
    """A scope, a runtime call, a device's work, or a memory event."""

    @property
    def type(self) -> str:
        """'host', 'runtime', 'device' or 'memory'."""

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str: ...

    @property
    def start_ns(self) -> int: ...

    @property
    def end_ns(self) -> int: ...

    @property
    def duration_ns(self) -> int: ...

    @property
    def self_ns(self) -> int: ...

    @property
    def finished(self) -> bool: ...

    @property
    def id(self) -> int | None:
        """As in SQL. None for a memory event."""

    @property
    def parent_id(self) -> int | None: ...

    @property
    def correlation(self) -> int | None:
        """The same for a runtime call and its work."""

    @property
    def pid(self) -> int: ...

    @property
    def tid(self) -> int | None:
        """Of its thread, or the number of its stream."""

    @property
    def track(self) -> int | None: ...

    @property
    def track_name(self) -> str: ...

    @property
    def operator_id(self) -> int | None: ...

    @property
    def inputs(self) -> list[NodeInput]: ...

    @property
    def stack(self) -> list[str]:
        """Innermost first, where one was recorded."""

    @property
    def args(self, /) -> dict[str, Any]: ...

    @property
    def device_work(self) -> DeviceWork | None: ...

    @property
    def memory_event(self) -> MemoryEvent | None: ...

    def children(self) -> Iterator[Node]:
        """
        Its scopes and runtime calls, then its device work, then its memory events.
        """

    def descendants(self) -> Iterator[Node]:
        """Everything below it, each parent before its children."""

    def __repr__(self) -> str: ...

class NodeTree:
    def __init__(self, trace: Trace) -> None: ...

    def roots(self, track: int | None, deep: bool) -> Iterator[Node]: ...

    def find(self, id: int) -> Node | None: ...

class Level(enum.Enum):
    default = 0

    operator = 1

    all = 2

class Schedule:
    """
    After `skip` steps it goes round closed, warm-up and record, `repeat` times or with 0 for ever. Each round is a recording of its own.
    """

    def __init__(self, *, skip: int = 0, closed: int = 0, warm_up: int = 0, record: int = 1, repeat: int = 0) -> None: ...

    @property
    def skip(self) -> int: ...

    @property
    def closed(self) -> int: ...

    @property
    def warm_up(self) -> int: ...

    @property
    def record(self) -> int: ...

    @property
    def repeat(self) -> int: ...

class Profiler:
    def __init__(self, *, output: str | os.PathLike | None, level: Level, replace: bool, host: bool, devices: bool, memory: bool, details: bool, plugins: Sequence[str | os.PathLike], device_timeout: datetime.timedelta, keep_last: int, slow_step: datetime.timedelta, max_windows: int, schedule: Schedule | None, has_callback: bool) -> None: ...

    def prepare(self) -> None: ...

    def start(self) -> None: ...

    def stop(self) -> Trace: ...

    def reset(self) -> None: ...

    @property
    def active(self) -> bool: ...

class Mobility(enum.Enum):
    """Whether offloading may take a block."""

    UNMARKED = 0

    MOVABLE = 1

    EXEMPT = 2

class Action(enum.Enum):
    """What an allocator's owner can do to make room."""

    RELEASE_CACHE = 0

    COMPACT = 1

    OFFLOAD = 2

    COLLECT_SHARED = 3

class BlockFilter(enum.Enum):
    ALL = 0

    USED = 1

    FREE = 2

    SMALL = 3

    LARGE = 4

class MemoryStats:
    @property
    def allocated_bytes(self) -> int: ...

    @property
    def peak_allocated_bytes(self) -> int: ...

    @property
    def reserved_bytes(self) -> int: ...

    @property
    def peak_reserved_bytes(self) -> int: ...

    @property
    def allocations(self) -> int: ...

    @property
    def frees(self) -> int: ...

    @property
    def failures(self) -> int: ...

    @property
    def bad_calls(self) -> int: ...

    @property
    def offloaded_bytes(self) -> int: ...

    def __repr__(self) -> str: ...

def memory_stats(place: str = 'host') -> MemoryStats:
    """Of all this process's allocators for a place, such as 'cuda:0'."""

def reset_peak(place: str = 'host') -> None:
    """Lowers a place's peaks to its current figures."""

class Block:
    """A used block, or a run of free bytes in a segment."""

    def __init__(self, address: int, bytes: int, *, is_free: bool = False, pool: str = '', segment: int = 0, requested_bytes: int = 0, stream: int = 0, tag: str = '', mobility: Mobility = Mobility.UNMARKED) -> None: ...

    @property
    def address(self) -> int: ...

    @property
    def bytes(self) -> int: ...

    @property
    def is_free(self) -> bool: ...

    @property
    def pool(self) -> str: ...

    @property
    def segment(self) -> int: ...

    @property
    def requested_bytes(self) -> int: ...

    @property
    def stream(self) -> int: ...

    @property
    def tag(self) -> str: ...

    @property
    def mobility(self) -> Mobility: ...

    def __repr__(self) -> str: ...

class BlockTally:
    @property
    def count(self) -> int: ...

    @property
    def bytes(self) -> int: ...

    @property
    def largest_bytes(self) -> int: ...

    @property
    def histogram(self) -> list[int]:
        """[k] counts the blocks above 2**(k-1) bytes, up to 2**k."""

    def __repr__(self) -> str: ...

class PoolReport:
    @property
    def pool(self) -> str: ...

    @property
    def segments(self) -> int: ...

    @property
    def blocks(self) -> int: ...

    @property
    def bytes(self) -> int: ...

    @property
    def used(self) -> BlockTally: ...

    @property
    def free(self) -> BlockTally: ...

    @property
    def fragmentation(self) -> float: ...

    def __repr__(self) -> str: ...

class Prediction:
    @property
    def gained_bytes(self) -> int: ...

    @property
    def fits(self) -> bool: ...

    def __repr__(self) -> str: ...

class ActionRecord:
    @property
    def action(self) -> str: ...

    @property
    def attempt(self) -> int: ...

    @property
    def requested_bytes(self) -> int: ...

    @property
    def duration_ns(self) -> int: ...

    @property
    def gained_bytes(self) -> int: ...

    @property
    def blocks_before(self) -> int: ...

    @property
    def blocks_after(self) -> int: ...

    @property
    def reserved_bytes_before(self) -> int: ...

    @property
    def reserved_bytes_after(self) -> int: ...

    @property
    def allocations(self) -> int: ...

    def __repr__(self) -> str: ...

T = TypeVar("T")

class Allocator:
    """Tells prof what an allocator does. Addresses are never followed."""

    def __init__(self, name: str, place: str = 'host', *, capacity_bytes: int = 0, max_retries: int = 3, stacks: bool = False, lister: Callable[[], Sequence[Block]] | None = None) -> None:
        """A lister gives every block, in place of the hooks."""

    def reserved(self, base: int, bytes: int, *, pool: str = '', stream: int = 0) -> None:
        """It got a segment, to cut blocks from."""

    def resized(self, base: int, bytes: int) -> None:
        """The segment has grown or shrunk at its end."""

    def released(self, base: int) -> None: ...

    def allocated(self, address: int, bytes: int, *, requested_bytes: int = 0, stream: int = 0, tag: str = '', mobility: Mobility = Mobility.UNMARKED) -> None: ...

    def freed(self, address: int) -> None: ...

    def freed_all(self) -> None: ...

    def out_of_memory(self, bytes: int, *, pool: str = '', stream: int = 0) -> None:
        """
        The request has failed for good. With no recording, this saves a snapshot.
        """

    def tag(self, address: int, tag: str) -> None: ...

    def mark(self, address: int, mobility: Mobility) -> None: ...

    def offloaded(self, bytes: int) -> None:
        """How many bytes are offloaded now."""

    def warming_up(self, is_warming_up: bool) -> None:
        """Growth while warming up is not taken for a leak."""

    def refresh(self) -> None:
        """Catches up with the lister."""

    def stats(self) -> MemoryStats: ...

    def reset_peak(self) -> None: ...

    def blocks(self, which: BlockFilter = BlockFilter.ALL, *, pool: str = '', stream: int = 0) -> list[Block]:
        """In order of address."""

    def largest_free_bytes(self, count: int = 1, *, pool: str = '', stream: int = 0) -> int:
        """The sum of the `count` largest free blocks."""

    def would_fit(self, requests: Sequence[int], *, pool: str = '', stream: int = 0) -> bool: ...

    def predict(self, action: Action, request: int, *, pool: str = '', stream: int = 0) -> Prediction:
        """What the action would gain. Nothing is changed."""

    def report(self) -> list[PoolReport]:
        """One for each pool."""

    def dump(self) -> str:
        """The statistics, the report and every block, as text."""

    def history(self) -> list[ActionRecord]:
        """The latest actions and calls of the OOM callback."""

    def set_oom_callback(self, callback: Callable[[str, int], int] | None) -> None:
        """
        with_retries() calls it with the place and the request, for the bytes freed.
        """

    def set_hook(self, action: Action, hook: Callable[[], int] | None) -> None:
        """act() calls it, for the bytes gained."""

    def act(self, action: Action, request: int = 0) -> int: ...

    def with_retries(self, bytes: int, attempt: Callable[[], T | None], *, pool: str = '', stream: int = 0) -> T | None:
        """
        Returns attempt(). While that is None it calls the OOM callback and tries again, and at last calls out_of_memory().
        """

class Distribution:
    @property
    def count(self) -> int: ...

    @property
    def sum(self) -> float: ...

    @property
    def sum_of_squares(self) -> float: ...

    @property
    def min(self) -> float: ...

    @property
    def max(self) -> float: ...

    @property
    def bounds(self) -> list[float]:
        """The highest value of each bucket."""

    @property
    def buckets(self) -> list[int]:
        """One more than the bounds."""

    def __repr__(self) -> str: ...

class CounterCell:
    @property
    def value(self) -> int: ...

    @overload
    def add(self) -> None: ...

    @overload
    def add(self, arg: int, /) -> None: ...

class Counter:
    """A whole number that only grows."""

    def __init__(self, name: str, description: str = '', labels: Sequence[str] = ()) -> None: ...

    def __call__(self, *labels: str) -> CounterCell:
        """The cell with a value for each label. Keep it, to skip the search."""

class GaugeCell:
    @property
    def value(self) -> float: ...

    def set(self, arg: float, /) -> None: ...

class Gauge:
    """A number."""

    def __init__(self, name: str, description: str = '', labels: Sequence[str] = ()) -> None: ...

    def __call__(self, *labels: str) -> GaugeCell:
        """The cell with a value for each label. Keep it, to skip the search."""

class IntGaugeCell:
    @property
    def value(self) -> int: ...

    def set(self, arg: int, /) -> None: ...

    def add(self, arg: int, /) -> None: ...

class IntGauge:
    """A whole number."""

    def __init__(self, name: str, description: str = '', labels: Sequence[str] = ()) -> None: ...

    def __call__(self, *labels: str) -> IntGaugeCell:
        """The cell with a value for each label. Keep it, to skip the search."""

class BoolGaugeCell:
    @property
    def value(self) -> bool: ...

    def set(self, arg: bool, /) -> None: ...

class BoolGauge:
    """True or false."""

    def __init__(self, name: str, description: str = '', labels: Sequence[str] = ()) -> None: ...

    def __call__(self, *labels: str) -> BoolGaugeCell:
        """The cell with a value for each label. Keep it, to skip the search."""

class TextGaugeCell:
    @property
    def value(self) -> str: ...

    def set(self, arg: str, /) -> None: ...

class TextGauge:
    """Text."""

    def __init__(self, name: str, description: str = '', labels: Sequence[str] = ()) -> None: ...

    def __call__(self, *labels: str) -> TextGaugeCell:
        """The cell with a value for each label. Keep it, to skip the search."""

class HistogramCell:
    @property
    def value(self) -> Distribution: ...

    def add(self, arg: float, /) -> None: ...

class Histogram:
    """Its buckets end at scale, scale * factor, and so on."""

    def __init__(self, name: str, description: str = '', labels: Sequence[str] = (), *, scale: float, factor: float, buckets: int) -> None: ...

    def __call__(self, *labels: str) -> HistogramCell:
        """The cell with a value for each label. Keep it, to skip the search."""

def prometheus_text() -> str:
    """All metrics, in Prometheus's text format."""

def snapshot() -> dict[str, int | float]:
    """Each number, by its name in Prometheus's text."""

class DeviceUsage:
    """What is not known is -1."""

    @property
    def used_bytes(self) -> int: ...

    @property
    def free_bytes(self) -> int: ...

    @property
    def busy_percent(self) -> int: ...

    def __repr__(self) -> str: ...

class Accelerator:
    """
    A device of this machine. A stream is the vendor's handle, as a number.
    """

    @staticmethod
    def all() -> list[Accelerator]: ...

    @staticmethod
    def find(name: str) -> Accelerator:
        """As in 'cuda:1' or 'gpu:0'."""

    @staticmethod
    def current() -> Accelerator: ...

    @property
    def type(self) -> str: ...

    @property
    def ordinal(self) -> int: ...

    @property
    def label(self) -> str: ...

    def make_current(self) -> None: ...

    def usage(self) -> DeviceUsage: ...

    def wait(self, stream: int | None = None) -> None:
        """For a stream, or for the whole device."""

    def is_idle(self, stream: int = 0) -> bool: ...

    def __repr__(self) -> str: ...

def load_plugin(path: str | os.PathLike) -> None:
    """Adds a device plug-in to the built-in ones."""

class StreamTimer:
    """Times pairs of a start and a stop as the device ran them."""

    def __init__(self, device: Accelerator | None = None) -> None: ...

    def start(self, stream: int = 0) -> None: ...

    def stop(self) -> None: ...

    def total_ns(self) -> int:
        """Waits for the pairs."""

    def each_ns(self) -> list[int]:
        """Waits for the pairs."""

    def reset(self) -> None:
        """Forgets the pairs, and keeps their events for the next."""

    def reserve(self, pairs: int) -> None: ...

    def __len__(self) -> int: ...
