import os

import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("COLUMNS", "RANK", "NVTX_INJECTION64_PATH", "PROF_COLLECTOR", "OPENCL_LAYERS"):
        # Set first, since readline exports COLUMNS where os.environ does not see it.
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    os.umask(0o022)
