"""Hooks an imported PyTorch. What cannot be hooked is a warning, and the rest goes on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from . import native, torch_build, torch_compiles


@contextmanager
def _or_warn(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        native.warn(f"PyTorch's {what} were not recorded: {error}")


def attach(torch: ModuleType) -> None:
    if not hasattr(torch, "_C"):  # Some other module of that name.
        return
    with _or_warn("CPU tensors"):
        native.attach_cpu_memory()
    with _or_warn("operators and steps"), torch_build.shim(torch, "operators") as path:
        native.attach_operators(os.fsencode(path))
    torch_compiles.watch()
    if torch.version.cuda:
        # Its allocator takes no tracker before CUDA is initialised, which may never happen.
        torch.cuda._lazy_call(lambda: _attach_cuda_memory(torch))
        if "libprof-cuda" in os.environ.get("CUDA_INJECTION64_PATH", ""):
            _watch_profiler(torch.autograd.profiler)


def _attach_cuda_memory(torch: ModuleType) -> None:
    with _or_warn("CUDA tensors"), torch_build.shim(torch, "cuda_memory") as path:
        native.attach_cuda_memory(os.fsencode(path))


def _watch_profiler(module: ModuleType) -> None:
    """Says why torch.profiler has no kernels, since its own message names no tool."""
    prepare = getattr(module, "_prepare_profiler", None)
    if prepare is None:
        return

    def prepare_and_warn(config: object, activities: Any, *more: object, **named: object) -> Any:
        if module.ProfilerActivity.CUDA in activities:
            vars(module)["_prepare_profiler"] = prepare
            native.warn(
                "torch.profiler got no CUDA events: only one tool can trace CUDA, and prof has "
                "it. prof run --no-device leaves it to torch.profiler"
            )
        return prepare(config, activities, *more, **named)

    vars(module)["_prepare_profiler"] = prepare_and_warn
