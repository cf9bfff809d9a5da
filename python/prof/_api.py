"""The names that `prof` loads at first use."""

import prof.metrics as metrics
import prof.reports as reports

from ._merge import merge
from ._native import (
    Accelerator,
    Action,
    ActionRecord,
    Allocator,
    Block,
    BlockFilter,
    BlockTally,
    DeviceUsage,
    DeviceWork,
    MemoryEvent,
    MemoryStats,
    Mobility,
    Node,
    NodeInput,
    PoolReport,
    Prediction,
    Schedule,
    StreamTimer,
    load_plugin,
    memory_stats,
    reset_peak,
)
from ._profile import profile
from ._query import Query
from ._reporting import devices
from ._trace import Trace, load

__all__ = [
    "Accelerator",
    "Action",
    "ActionRecord",
    "Allocator",
    "Block",
    "BlockFilter",
    "BlockTally",
    "DeviceUsage",
    "DeviceWork",
    "MemoryEvent",
    "MemoryStats",
    "Mobility",
    "Node",
    "NodeInput",
    "PoolReport",
    "Prediction",
    "Query",
    "Schedule",
    "StreamTimer",
    "Trace",
    "devices",
    "load",
    "load_plugin",
    "memory_stats",
    "merge",
    "metrics",
    "profile",
    "reports",
    "reset_peak",
]
