"""The PyTorch programs of scripts/gpu-check: torch_checks.py CASE [profiled]."""

import contextlib
import importlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]


def profiler(wanted: bool = True) -> Any:
    kinds = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    return torch.profiler.profile(activities=kinds) if wanted else contextlib.nullcontext()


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
    with torch.cuda.graph(graph), torch.cuda.nvtx.range("captured"):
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
    held = torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
    time.sleep(0.4)
    del held


def nccl() -> None:
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    torch.distributed.all_reduce(torch.ones(1024, device="cuda"))
    torch.cuda.synchronize()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
