"""Turns the recording of every function call on and off."""

import atexit
import sys

from . import native

if sys.version_info >= (3, 12):
    _EVENTS = sys.monitoring.events
    _HOOKS = {
        _EVENTS.PY_START: native.on_enter,
        _EVENTS.PY_RESUME: native.on_enter,
        _EVENTS.PY_THROW: native.on_enter,
        _EVENTS.PY_RETURN: native.on_leave,
        _EVENTS.PY_YIELD: native.on_leave,
        _EVENTS.PY_UNWIND: native.on_leave,
        _EVENTS.CALL: native.on_call,
        _EVENTS.C_RETURN: native.on_native_return,
        _EVENTS.C_RAISE: native.on_native_return,
    }
    # Neither is any sort of tool's by convention, so cProfile, debuggers and coverage keep theirs.
    _TOOLS = (4, 3)

    def _hook() -> None:
        for tool in _TOOLS:
            if sys.monitoring.get_tool(tool) is None:
                sys.monitoring.use_tool_id(tool, "prof")
                for event, hook in _HOOKS.items():
                    sys.monitoring.register_callback(tool, event, hook)
                sys.monitoring.set_events(tool, sum(_HOOKS))
                return
        native.warn("Python calls were not recorded: other tools have taken sys.monitoring")

    def _unhook() -> None:
        for tool in _TOOLS:
            if sys.monitoring.get_tool(tool) == "prof":
                sys.monitoring.set_events(tool, 0)
                sys.monitoring.free_tool_id(tool)

else:
    import threading

    def _hook() -> None:
        if threading.active_count() > 1:
            native.warn("before Python 3.12, calls in threads that already run are not recorded")
        if sys.getprofile() is None:
            threading.setprofile(native.on_first_event)
            sys.setprofile(native.on_first_event)

    def _unhook() -> None:
        if threading.getprofile() is native.on_first_event:
            threading.setprofile(None)
        if sys.getprofile() is native.on_first_event:
            sys.setprofile(None)
        elif threading.current_thread() is threading.main_thread():
            native.warn("some Python calls were not recorded: another tool took sys.setprofile()")


def start() -> None:
    atexit.register(stop)
    _hook()


def stop() -> None:
    atexit.unregister(stop)
    _unhook()
    native.end_calls()
