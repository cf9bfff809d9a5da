"""The PyTorch programs of scripts/gpu-check: torch_checks.py CASE [profiled]."""

import contextlib
import importlib
import os
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]

MIB = 1 << 20
GIB = 1 << 30


def profiler(wanted: bool = True) -> Any:
    kinds = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    if not wanted:
        return contextlib.nullcontext()
    # With what prof records.
    return torch.profiler.profile(
        activities=kinds, record_shapes=True, profile_memory=True, with_stack=True
    )


def ns_for_each(count: int, body: Callable[[], object]) -> int:
    torch.cuda.synchronize()
    start = time.perf_counter_ns()
    for _ in range(count):
        body()
    torch.cuda.synchronize()
    return (time.perf_counter_ns() - start) // count


def print_times(processes: int, count: int, make_body: Callable[[], Callable[[], object]]) -> None:
    """Each process's best of ten, inside torch.profiler if the command line asks for that.

    One process can be a tenth slower than the next for its whole life.
    """
    importlib.import_module("torch._dynamo")  # once, not in each process: it takes seconds
    for _ in range(processes):
        if os.fork() == 0:
            body = make_body()
            with profiler("profiled" in sys.argv):
                print(min(ns_for_each(count, body) for _ in range(10)), flush=True)
                os._exit(0)  # torch.profiler would take seconds to stop
        os.wait()


def training_step(width: int, batch: int) -> Callable[[], None]:
    layers = [torch.nn.Linear(width, width) for _ in range(8)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    data = torch.randn(batch, width, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        model(data).square().mean().backward()
        optimizer.step()

    return step


def tiny_kernels() -> None:
    def make_body() -> Callable[[], object]:
        values = torch.zeros(16, device="cuda")
        return lambda: values.add_(1)

    print_times(5, 2000, make_body)


def small_model() -> None:
    print_times(5, 20, lambda: training_step(256, 64))


def large_model() -> None:
    print_times(1, 1, lambda: training_step(4096, 8192))


def eager() -> None:
    step = training_step(256, 64)
    for _ in range(10):
        step()
    torch.cuda.synchronize()
    lines = Path("/proc/self/maps").read_text().splitlines()
    print(len({line.split()[-1] for line in lines if "libcupti" in line}))


def compiled() -> None:
    torch.compile(lambda x: (x.sin() + 1).relu())(torch.randn(1024, device="cuda")).sum().item()


def graphed() -> None:
    values = torch.zeros(16, device="cuda")
    values.add_(1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values.add_(1)
    for _ in range(10):
        graph.replay()
    torch.cuda.synchronize()


def profiler_first() -> None:
    with profiler():
        eager()
    eager()


def profiler_later() -> None:
    eager()
    profiler_first()


def allocations() -> None:
    held = torch.empty(GIB, dtype=torch.uint8, device="cuda")
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
    time.sleep(0.4)
    del held


def cached_blocks() -> None:
    """Prints PyTorch's own figures: the bytes at the peaks and at the end, and the allocations."""
    chance = random.Random(1)
    held = []
    for turn in range(2000):
        size = chance.randint(1, chance.choice([MIB, 9 * MIB, 70 * MIB]))
        held.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
        if len(held) > 50:
            del held[chance.randrange(len(held))]
        if turn % 500 == 250:
            torch.cuda.empty_cache()
    stats = torch.cuda.memory_stats()
    kinds = ["allocated_bytes", "reserved_bytes"]
    figures = [stats[f"{kind}.all.{when}"] for when in ("peak", "current") for kind in kinds]
    print(*figures, stats["allocation.all.allocated"], flush=True)
    os._exit(0)  # with the tensors still held


def leak() -> None:
    """Prints the line that leaks."""
    step = training_step(256, 64)
    kept = []
    for _ in range(20):
        step()
        kept.append((torch.ones(MIB, device="cuda"), sys._getframe().f_lineno))
    print(kept[0][1], flush=True)
    os._exit(0)


def out_of_memory() -> None:
    """Dies at a limit of 1.5 GiB, since a small block has split a cached segment of 1 GiB."""
    torch.cuda.set_per_process_memory_fraction(1.5 * GIB / torch.cuda.mem_get_info()[1])
    torch.empty(GIB, dtype=torch.uint8, device="cuda")
    held = [torch.empty(4 * MIB, dtype=torch.uint8, device="cuda")]
    held.append(torch.empty(GIB, dtype=torch.uint8, device="cuda"))


def profiled_kernels() -> None:
    """Prints whether torch.profiler got any."""
    with profiler() as profile:
        torch.ones(16, device="cuda").add_(1)
        torch.cuda.synchronize()
    print(int(any(event.device_type.name == "CUDA" for event in profile.events())))


def nccl() -> None:
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    torch.distributed.all_reduce(torch.ones(1024, device="cuda"))
    torch.cuda.synchronize()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
