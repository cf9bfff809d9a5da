"""Reports come from the bundled command, so each exists once and can always be interrupted."""

import json
import os
import re
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, cast

from . import reports
from ._error import Error, TraceWarning
from ._paths import bundled_command

# Where a keyword differs from its flag by more than underscores.
_FLAGS = {"classes": "--class", "plugins": "--plugin", "replace": "--force"}
_GATE_FAILED = 1  # The report says so too.


def _flag_of(keyword: str) -> str:
    return _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))


def _words_of(keyword: str, value: object) -> list[str]:
    if value is None or value is False:
        return []
    if value is True:
        return [_flag_of(keyword)]
    values = value if isinstance(value, list) else [value]
    return [word for one in values for word in (_flag_of(keyword), str(one))]


def _in_python_words(message: str, options: Mapping[str, object]) -> str:
    keywords = {_flag_of(keyword): keyword for keyword in options}
    message = message.removeprefix("prof: ")
    return re.sub(r"--[a-z-]+", lambda flag: keywords.get(flag[0], flag[0]), message)


def run_report(command: str, operands: Sequence[str], options: Mapping[str, object]) -> Any:
    """What `prof COMMAND --json OPTIONS OPERANDS` prints."""
    words = [word for keyword, value in options.items() for word in _words_of(keyword, value)]
    result = subprocess.run(
        [bundled_command(), *command.split(), "--json", *words, *operands],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    lines = result.stderr.decode(errors="replace").splitlines()
    messages = [_in_python_words(line, options) for line in lines]
    if result.returncode not in (0, _GATE_FAILED):
        raise Error("\n".join(messages) or f"prof {command} ended with {result.returncode}")
    for message in messages:
        warnings.warn(message, TraceWarning, stacklevel=4)
    return json.loads(result.stdout)


def devices(*, plugins: Sequence[str | os.PathLike[str]] = ()) -> reports.Machine:
    """This machine's devices with their properties, and what can be traced."""
    options = {"plugins": [os.fspath(plugin) for plugin in plugins]}
    return cast(reports.Machine, run_report("devices", [], options))
