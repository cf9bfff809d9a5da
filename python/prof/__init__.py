"""A profiler for people who train models and write executors.

with prof.profile("run.profdb") as recording:
    with prof.scope("load"):
        ...
    prof.step()
recording.trace.summary()
"""

from ._error import Error as Error
from ._error import TraceWarning as TraceWarning
from ._marks import __version__ as __version__
from ._marks import counter as counter
from ._marks import enabled as enabled
from ._marks import instant as instant
from ._marks import pause as pause
from ._marks import range as range
from ._marks import resume as resume
from ._marks import scope as scope
from ._marks import step as step
from ._marks import thread_name as thread_name
from ._marks import trigger as trigger

# The rest brings the collector, SQLite and libstdc++ with it, so it waits until it is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._api import *  # noqa: F403
else:

    def __getattr__(name):
        if name == "__all__":  # A star must not hide the built-in range.
            return [
                one for one in __dir__() if one[0] != "_" and one not in ("range", "TYPE_CHECKING")
            ]
        if not name.startswith("_"):
            from importlib import import_module

            api = import_module("._api", __name__)
            if name in api.__all__:
                return globals().setdefault(name, getattr(api, name))
        raise AttributeError(f"module 'prof' has no attribute {name!r}")

    def __dir__():
        from ._api import __all__ as names

        return sorted({*globals(), *names})
