"""PyTorch programs to time: torch_work.py WORK ROUNDS [timed|table].

Prints the nanoseconds for each repeat in a fast round, the number of repeats, and when it ended.
With a last word it runs in torch.profiler, and `table` then makes that one's summary.
"""

import contextlib
import itertools
import os
import random
import resource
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


def main(name: str, rounds: str, mode: str = "") -> None:
    torch.set_num_threads(1)
    body, repeats = globals()[name]()
    body()
    # With stacks its table would have Python's calls too, and so more events than prof's.
    profiler = torch.profiler.profile(
        record_shapes=True, profile_memory=True, with_stack=mode == "timed"
    )
    times = []
    with profiler if mode else contextlib.nullcontext():
        for _ in range(int(rounds)):
            start = time.perf_counter_ns()
            for _ in range(repeats):
                body()
            times.append(time.perf_counter_ns() - start)
        print(
            sorted(times)[len(times) // 4] / repeats, len(times) * repeats, time.time(), flush=True
        )
        if mode == "timed":
            os._exit(0)  # It would take a minute to stop.
    if mode == "table":
        profiler.key_averages().table()
        print(time.time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024, flush=True)
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
