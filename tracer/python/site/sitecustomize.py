"""Starts prof's agent in each Python under `prof run`, and then runs the sitecustomize it hides.

Any release of Python may run this, so it has no newer syntax, and so no functions.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
_has_gil = "t" not in getattr(sys, "abiflags", "")
if sys.version_info >= (3, 10) and sys.implementation.name == "cpython" and _has_gil:
    try:
        import _prof_agent

        _prof_agent.attach(python_calls=os.environ.get("PROF_PYTHON_CALLS") == "1")
    except ImportError:
        pass  # prof run warns of a Python that has no agent.

sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _folder]
sys.path_importer_cache.pop(_folder, None)
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    # The import that is under way looks for it there.
    sys.modules.setdefault("sitecustomize", _this)
