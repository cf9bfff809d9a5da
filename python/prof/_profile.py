import atexit
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Literal

from . import _agent, _marks, _native
from ._choices import choose
from ._error import Error
from ._trace import Trace


class profile:
    """Records this process, with no `prof run`. One can be active at a time.

    `output` is a .profdb, by default a new name in the current folder. `host`, `devices`, `memory`
    and `details` say what to record, and `python_calls` adds every call. `keep_last` is in bytes,
    and times are in seconds.
    `on_result` gets each recording on a thread of prof's; stop() waits for it, and raises what it
    raised.
    """

    def __init__(
        self,
        output: str | os.PathLike[str] | None = None,
        *,
        schedule: _native.Schedule | None = None,
        on_result: Callable[[Trace], object] | None = None,
        level: Literal["default", "operator", "all"] = "default",
        replace: bool = False,
        host: bool = True,
        devices: bool = True,
        memory: bool = True,
        details: bool = True,
        python_calls: bool = False,
        plugins: Sequence[str | os.PathLike[str]] = (),
        device_timeout: float | timedelta = 0.5,
        keep_last: int = 0,
        slow_step: float | timedelta = 0,
        max_windows: int = 10,
    ) -> None:
        self._has_schedule = schedule is not None
        self._python_calls = python_calls
        self._trace: Trace | None = None
        self._profiler = _native.Profiler(
            output=output,
            level=choose(_native.Level, "level", level),
            replace=replace,
            host=host,
            devices=devices,
            memory=memory,
            details=details,
            plugins=plugins,
            device_timeout=_as_timedelta(device_timeout),
            keep_last=keep_last,
            slow_step=_as_timedelta(slow_step),
            max_windows=max_windows,
            schedule=schedule,
            has_callback=on_result is not None,
        )
        if on_result is not None:
            vars(self._profiler)["on_result"] = lambda trace: on_result(Trace(trace))

    def prepare(self) -> None:
        """Loads the device plug-ins now. OpenCL needs that before its first call."""
        self._profiler.prepare()

    def start(self) -> None:
        self._profiler.start()
        self._trace = None
        self._started()

    def stop(self) -> Trace:
        """Returns the latest recording, so a spare call is harmless."""
        try:
            self._trace = Trace(self._profiler.stop())
        finally:
            self._stopped()
        return self._trace

    def reset(self) -> None:
        """Stops, and deletes the recording that was under way."""
        self._trace = None
        self._profiler.reset()
        self._stopped()

    def _started(self) -> None:
        global _running  # noqa: PLW0603
        _running = self
        _agent.load().attach(python_calls=self._python_calls)
        _marks._set_steps_may_wait(self._has_schedule)

    def _stopped(self) -> None:
        global _running  # noqa: PLW0603
        if _running is self and not self.active:
            _running = None
            _agent.load().detach(python_calls=self._python_calls)
            _marks._set_steps_may_wait(False)

    @property
    def active(self) -> bool:
        """From start() to stop(), wherever the schedule is. Never in a forked child."""
        return self._profiler.active

    @property
    def trace(self) -> Trace:
        """What stop() returned."""
        if self._trace is None:
            raise Error("a profile has its trace once it has stopped")
        return self._trace

    def __enter__(self) -> "profile":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self.active:
            self.stop()


def _as_timedelta(time: float | timedelta) -> timedelta:
    return time if isinstance(time, timedelta) else timedelta(seconds=time)


# This also keeps it alive.
_running: profile | None = None


@atexit.register
def _stop_at_exit() -> None:
    """While the callback can still run."""
    if _running is not None and _running.active:
        _running.stop()
