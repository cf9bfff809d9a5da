"""Writes the inputs that each fuzz target starts from: seeds.py FOLDER."""

import json
import pickle
import sys
from pathlib import Path

folder = Path(sys.argv[1])
args = {"text": 'a "\u00e9\U0001f600"', "list": [[1, -2.5e3], {"name": None}], "rate": float("inf")}
events = [
    {"ph": "X", "name": "a\n", "cat": "b", "ts": 1.25, "dur": "2", "pid": 1, "args": args},
    {"name": "c", "ph": "b", "ts": 3, "tid": "t", "id2": {"local": 4}, "scope": "s", "sf": True},
    {},
]
for number, value in enumerate([events, {"before": args, "traceEvents": events, "after": 1}]):
    (folder / "trace_events.corpus" / str(number)).write_text(json.dumps(value, indent=number))
for protocol in range(2, 6):
    data = pickle.dumps([args, args, (1 << 70, b"bytes", False)], protocol)
    (folder / "pickle.corpus" / str(protocol)).write_bytes(data)
