import os

import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("COLUMNS", "RANK", "NVTX_INJECTION64_PATH", "PROF_COLLECTOR", "OPENCL_LAYERS"):
        # Set first, since readline exports COLUMNS where os.environ does not see it.
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    os.umask(0o022)
