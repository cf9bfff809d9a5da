"""Made-up jobs as PyTorch's profiler writes them, on clocks that are wrong by known amounts."""

import json
import random
from pathlib import Path

BASE_NS = 1_790_000_000 * 10**9
KERNEL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def collective_ends(steps, jitter, seed=1):
    """In true nanoseconds, 10 ms apart on average."""
    rng = random.Random(seed)
    now, ends = 10**10, []
    for _ in range(steps):
        now += int(10**7 * (1 + rng.uniform(-jitter, jitter)))
        ends.append(now)
    return ends


def write_rank(rank, ends, *, offset_ns=0, ppm=0, noise_ns=0, steps=None, size=None, fillers=0):
    """`steps` are those that it recorded. Each rank reaches the collective at a time of its own."""
    rng = random.Random(rank)
    events = []

    def add(category, name, start, end, **args):
        start, end = ((time + (time - 10**10) * ppm // 10**6 + offset_ns) for time in (start, end))
        lane = {"pid": 0, "tid": 7} if category == "kernel" else {"pid": 100, "tid": 100}
        times = {"ts": start / 1000, "dur": (end - start) / 1000}
        events.append({"ph": "X", "cat": category, "name": name, **lane, **times, "args": args})

    for step in steps or range(len(ends)):
        end = ends[step]
        start, arrival = end - 6 * 10**6, end - rng.randrange(200_000, 3 * 10**6)
        add("user_annotation", f"work of {rank}", start, arrival, step=step)
        for at in range(start + 1000, start + 1000 + 2000 * fillers, 2000):
            add("cpu_op", f"aten::op{(at // 2000 + rank) % 70}", at, at + rng.randrange(1000))
        add(
            "cuda_runtime", "cudaLaunchKernel", arrival - 9000, arrival - 1000, correlation=step + 1
        )
        end += rng.randint(-noise_ns, noise_ns)
        add("kernel", KERNEL, arrival, end, correlation=step + 1, device=0, stream=7, step=step)
    job = {"rank": rank} | ({"world_size": size} if size else {})
    header = {"distributedInfo": job, "baseTimeNanoseconds": BASE_NS, "host_name": f"host{rank}"}
    path = Path(f"rank{rank}.json")
    path.write_text(json.dumps({**header, "traceEvents": events}))
    return path
