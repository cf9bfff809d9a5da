"""Records the flat-out workload with LTTng-UST, through a session daemon of its own."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from measure import run


def record_with_lttng(count: int) -> tuple[float, int]:
    """Returns the seconds until the trace is closed, and its size. It waits rather than drops."""
    home = Path("lttng").resolve()
    home.mkdir()
    os.environ.update(LTTNG_HOME=str(home), LTTNG_UST_ALLOW_BLOCKING="1")
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    daemon = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet", "--sig-parent"])
    # If it does not answer, the system's own daemon is running, and serves as well.
    signal.sigtimedwait([signal.SIGUSR1], 3)
    session = f"prof-bench-{os.getpid()}"
    lttng = ["lttng", "--no-sessiond"]
    try:
        run(*lttng, "create", session, f"--output={home / 'trace'}")
        buffers = ["--subbuf-size=4M", "--num-subbuf=4", "--blocking-timeout=inf"]
        run(*lttng, "enable-channel", "--userspace", "-s", session, *buffers, "scopes")
        run(*lttng, "enable-event", "--userspace", "-s", session, "-c", "scopes", "bench:*")
        run(*lttng, "start", session)
        start = time.perf_counter()
        run("bench-lttng", count)
        run(*lttng, "destroy", session)
        seconds = time.perf_counter() - start
    finally:
        daemon.terminate()
        daemon.wait()
    size = sum(path.stat().st_size for path in (home / "trace").rglob("*") if path.is_file())
    shutil.rmtree(home)
    if size < 8 * count:
        raise RuntimeError("LTTng did not record the events")
    return seconds, size
