"""Writes small traces as PyTorch's profiler would. Times are microseconds."""

import json
from pathlib import Path


class Timeline:
    def __init__(self):
        self.events = []
        self.allocated = 0

    def span(self, name, start, length, category="user_annotation", pid=1, tid=1, **args):
        event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "args": args}
        self.events.append({**event, "ts": round(start, 3), "dur": round(length, 3)})

    def step(self, start, length, pid=1):
        self.span(f"ProfilerStep#{len(self.events)}", start, length, pid=pid)

    def operator(self, name, start, length, tid=1):
        self.span(name, start, length, "cpu_op", tid=tid)

    def kernel(self, name, launch, start, length, stream=7):
        number = len(self.events) + 1
        self.span("cudaLaunchKernel", launch, 1, "cuda_runtime", correlation=number)
        where = {"correlation": number, "device": 0, "stream": stream}
        self.span(name, start, length, "kernel", pid=0, tid=stream, **where)

    def memory(self, time, address, size):
        """A negative size frees."""
        self.allocated += size
        args = {"Addr": address, "Bytes": size, "Total Allocated": self.allocated}
        args |= {"Device Type": 1, "Device Id": 0}
        event = {"ph": "i", "name": "[memory]", "pid": 1, "tid": 1}
        self.events.append({**event, "ts": time, "args": args})

    def save(self, path):
        Path(path).write_text(json.dumps({"traceEvents": self.events}))
        return path
