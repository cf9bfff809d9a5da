"""A span for each run of torch.compile, which PyTorch marks only for its own profiler."""

import sys
import threading
from typing import Any

from . import native
from .import_watch import ImportWatch

_MODULE = "torch._dynamo.callback"


def _attach() -> None:
    """Wraps what runs the callbacks, since torch.compiler.reset() drops any that are registered."""
    handler: Any = getattr(sys.modules[_MODULE], "callback_handler", None)
    start = getattr(handler, "run_start_callbacks", None)
    end = getattr(handler, "run_end_callbacks", None)
    if start is None or end is None or "run_end_callbacks" in vars(handler):
        return
    spans = threading.local()

    def begin_span(*arguments: object) -> None:
        vars(spans).setdefault("open", []).append(native.begin_scope("torch.compile"))
        start(*arguments)

    def end_span(*arguments: object) -> None:
        if vars(spans).get("open"):
            native.end(spans.open.pop())
        end(*arguments)

    handler.run_start_callbacks, handler.run_end_callbacks = begin_span, end_span


_watch = ImportWatch(_MODULE, _attach)


def watch() -> None:
    _watch.stop()  # An earlier recording's.
    _watch.start()
