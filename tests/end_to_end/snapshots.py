"""Writes and reads PyTorch's memory snapshots."""

import json
import os
import pickle
from pathlib import Path

import pytest
from harness import prof

FILE = "snapshot.pickle"
PUBLIC = ["snapshot-windows.pickle", "snapshot-native-frames.pickle", "snapshot-44gib.pickle"]


def save(snapshot, protocol=4):
    Path(FILE).write_bytes(pickle.dumps(snapshot, protocol))


def mem(command, *arguments, trace=FILE):
    return json.loads(prof("mem", command, trace, *arguments, "--json").stdout)


def public_trace(name):
    folder = os.environ.get("PROF_TEST_TRACES")
    if not folder:
        pytest.skip("PROF_TEST_TRACES does not name the folder of public traces")
    return Path(folder) / name


class DataUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        raise pickle.UnpicklingError(f"{module}.{name} is not data")


def load(path):
    with path.open("rb") as file:
        return DataUnpickler(file).load()
