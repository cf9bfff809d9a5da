import importlib.util
import os
import sys
from collections.abc import Callable
from types import ModuleType

from ._paths import bundled_prefix

_NAME = "_prof_agent"


def load() -> ModuleType:
    """What records PyTorch, garbage collection and calls. `prof run` may have brought it."""
    if _NAME not in sys.modules:
        path = os.path.join(bundled_prefix(), "lib/prof/python", _NAME, "__init__.py")
        spec = importlib.util.spec_from_file_location(_NAME, path)
        assert spec is not None and spec.loader is not None
        sys.modules[_NAME] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_NAME])
    return sys.modules[_NAME]


def stack_sender() -> Callable[[], None]:
    """What an allocator with stacks calls before a hook."""
    load().read_frames()
    sender: Callable[[], None] = load().native.send_stack
    return sender
