"""PyTorch programs to time: torch_work.py WORK SECONDS [profiled].

Prints the best round's nanoseconds for each repeat, the number of repeats, and when it ended.
"""

import contextlib
import itertools
import random
import sys
import time
from collections.abc import Callable

import torch  # type: ignore[import-not-found,unused-ignore]

Work = tuple[Callable[[], object], int]


def tiny() -> Work:
    """One operator, with its block."""
    left, right = torch.ones(4), torch.ones(4)
    return lambda: torch.add(left, right), 2000


def training(lengths: list[int]) -> Work:
    layer = torch.nn.TransformerEncoderLayer(32, 4, 64, dropout=0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4)
    optimizer = torch.optim.AdamW(model.parameters())
    batches = itertools.cycle([torch.randn(2, length, 32) for length in lengths])

    def step() -> None:
        optimizer.zero_grad()
        model(next(batches)).square().mean().backward()
        optimizer.step()

    return step, len(lengths)


def transformer() -> Work:
    return training([8] * 4)


def ragged() -> Work:
    """More shapes than a thread remembers."""
    return training(random.Random(1).sample(range(1, 41), 40))


def main(name: str, seconds: str, profiled: str = "") -> None:
    torch.set_num_threads(1)
    body, repeats = globals()[name]()
    body()
    profiler = torch.profiler.profile(record_shapes=True, profile_memory=True, with_stack=True)
    rounds: list[int] = []
    with profiler if profiled else contextlib.nullcontext():
        while sum(rounds) < float(seconds) * 1e9:
            start = time.perf_counter_ns()
            for _ in range(repeats):
                body()
            rounds.append(time.perf_counter_ns() - start)
        rounds.sort()
        print(rounds[len(rounds) // 4] / repeats, len(rounds) * repeats, time.time(), flush=True)
        if profiled == "profiled":
            import os

            os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
