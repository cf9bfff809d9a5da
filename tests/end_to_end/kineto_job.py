"""Writes the file that PyTorch's profiler would, for a made-up job. Times are microseconds."""

import contextlib
import json
from pathlib import Path

LATENCY = 3


class Job:
    """One host thread that launches onto streams, which run their work in order."""

    def __init__(self, pid=10, now=1000):
        self.pid, self.tid, self.now = pid, pid, now
        self.events = []
        self.free_at = {}

    def add(self, category, name, start, end, pid=None, tid=None, **args):
        where = {"pid": self.pid if pid is None else pid, "tid": self.tid if tid is None else tid}
        times = {"ts": start, "dur": end - start}
        self.events.append({"ph": "X", "cat": category, "name": name, "args": args} | where | times)

    @contextlib.contextmanager
    def scope(self, name, category="user_annotation"):
        start = self.now
        self.now += 1
        yield
        self.now += 1
        self.add(category, name, start, self.now)

    def op(self, name):
        return self.scope(name, "cpu_op")

    def steps(self, count, first=1):
        for number in range(first, first + count):
            with self.scope(f"ProfilerStep#{number}"):
                yield number

    def work(self, name, time, category="user_annotation"):
        self.add(category, name, self.now, self.now + time)
        self.now += time

    def launch(self, name, time, *, stream=7, after=0, blocks=False, call=None, **args):
        """Returns when the work ends."""
        category = "gpu_memcpy" if name.startswith("Memcpy") else "kernel"
        call = call or ("cudaMemcpyAsync" if name.startswith("Memcpy") else "cudaLaunchKernel")
        correlation = self.pid * 1_000_000 + len(self.events)
        start = max(self.now + 5 + LATENCY, self.free_at.get(stream, 0) + 1, after)
        end = self.free_at[stream] = start + time
        returns = end + 2 if blocks else self.now + 5
        self.add("cuda_runtime", call, self.now, returns, correlation=correlation)
        args |= {"correlation": correlation, "device": 0, "stream": stream}
        self.add(category, name, start, end, 0, stream, **args)
        self.now = returns
        return end

    def wait(self, call="cudaDeviceSynchronize", then=2):
        start, self.now = self.now, max([self.now, *self.free_at.values()]) + then
        self.add("cuda_runtime", call, start, self.now)

    def save(self, path="job.json"):
        Path(path).write_text(json.dumps({"traceEvents": self.events}))
        return path
