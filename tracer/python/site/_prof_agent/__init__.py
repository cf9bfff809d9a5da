"""What prof records of a Python program with no help from it.

Every Python under `prof run` imports this, so it imports next to nothing itself.
"""

import atexit
import gc
import sys

from . import native
from .import_watch import ImportWatch

# One for `prof run`, and one for each prof.profile(): whether it wants every call.
_users: list[bool] = []


def attach(*, python_calls: bool) -> None:
    if not read_frames():
        native.warn(
            "Python stacks and calls were not recorded: this prof cannot read the frames of "
            f"Python {sys.version.split()[0]}"
        )
    if not _users:
        gc.callbacks.append(native.on_collection)
        _torch_watch.start()
    _users.append(python_calls)
    if python_calls and _users.count(True) == 1 and read_frames():
        from . import calls

        calls.start()


def detach(*, python_calls: bool) -> None:
    _users.remove(python_calls)
    if python_calls and not any(_users):
        from . import calls

        calls.stop()
    if _users:
        return
    if native.on_collection in gc.callbacks:
        gc.callbacks.remove(native.on_collection)
    _torch_watch.stop()
    native.detach_operators()


def read_frames() -> bool:
    return native.start_frames(sys.version_info.minor)


def _attach_torch() -> None:
    from . import torch_adapter

    torch_adapter.attach(sys.modules["torch"])


_torch_watch = ImportWatch("torch", _attach_torch)
atexit.register(native.stop_frames)
