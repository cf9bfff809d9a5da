import os

from . import _marks


def bundled_prefix() -> str:
    """The installed tree inside the package, with bin/ and lib/."""
    # In an editable install only what was compiled lies beside it.
    return os.path.join(os.path.dirname(_marks.__file__), "_prefix")


def bundled_command() -> str:
    return os.path.join(bundled_prefix(), "bin", "prof")
