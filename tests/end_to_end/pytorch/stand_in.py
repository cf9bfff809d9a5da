"""Copied to torch/__init__.py, it is as much of PyTorch as the agent looks at."""

import ctypes
import types
from pathlib import Path

__version__ = "2.9.0"
version = types.SimpleNamespace(git_version="0", cuda=None)
_C = None
_nodes = 0
_shim = []


def compiled_with_cxx11_abi():
    return True


def _load():
    """Without the GIL, as PyTorch's operators run."""
    if not _shim:
        lines = Path("/proc/self/maps").read_text().splitlines()
        _shim.append(ctypes.CDLL(next(line.split()[-1] for line in lines if "/operators-" in line)))
        _shim[0].stand_in_begin.restype = ctypes.c_void_p
    return _shim[0]


class Call:
    role = 0

    def __init__(self, name, members="", sequence=-1, is_async=False):
        self.arguments = name.encode(), self.role, is_async, sequence, members.encode()

    def __enter__(self):
        self.span = _load().stand_in_begin(*self.arguments)
        return self

    def __exit__(self, *error):
        _load().stand_in_end(ctypes.c_void_p(self.span), _nodes)


class Node(Call):
    role = 1


class Label(Call):
    role = 2


def op(name, members="", makes_node=False, inside=lambda: None):
    global _nodes  # noqa: PLW0603
    number = _nodes
    with Call(name, members, number):
        _nodes += makes_node
        inside()
    return number


def backward(*numbers):
    for number in numbers:
        with Node("Backward", sequence=number):
            op("gradient")


def optimize(name="SGD", inside=lambda: None):
    with Label(f"Optimizer.step#{name}.step"):
        op("update", inside=inside)


def load():
    with Label("enumerate(DataLoader)#_Iter.__next__"):
        op("stack")
