"""Hooks an imported PyTorch. What cannot be hooked is a warning, and the rest goes on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from . import native, torch_build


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
