"""`python -m prof`, for where the command is not on the PATH."""

import os
import signal
import sys

from ._paths import bundled_command

if __name__ == "__main__":
    # Python ignores these, and may set LC_CTYPE. The program of `prof run` would inherit both.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as original:
        variables = [entry.partition(b"=") for entry in original.read().split(b"\0")]
    environment = {name: value for name, _, value in variables if name}
    os.execve(bundled_command(), ["prof", *sys.argv[1:]], environment)
