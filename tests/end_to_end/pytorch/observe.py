"""observe.py OUT SCRIPT [ARG...]: runs it under torch.profiler, and saves what that saw."""

import os
import runpy
import sys

import torch

if __name__ == "__main__":
    out = sys.argv[1].replace("%r", os.environ.get("RANK", "0"))
    sys.argv = sys.argv[2:]
    script = runpy.run_path(sys.argv[0])
    with (
        torch.profiler.profile(record_shapes=True) as profiler,
        torch.profiler.record_function("observing"),
    ):
        script["main"]()
    profiler.export_chrome_trace(out)
