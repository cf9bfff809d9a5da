"""The shim, the mirror and the replay against PyTorch's own allocator, on a stand-in for CUDA."""

import json
import os
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, TRACE, prof, run, unsanitized
from pythons import listed_in
from snapshots import mem

PYTHONS = listed_in("PROF_TEST_TORCH")
ASK = "import torch; print(torch.__path__[0]); print(int(torch.compiled_with_cxx11_abi()))"
SETTINGS = ["", "expandable_segments:True", "max_split_size_mb:64", "roundup_power2_divisions:4"]

pytestmark = unsanitized


@pytest.fixture(scope="module", params=PYTHONS or [None])
def command(request, tmp_path_factory):
    if request.param is None:
        pytest.skip("PROF_TEST_TORCH names no Python that has a CUDA wheel of PyTorch")
    torch, abi = run(request.param, "-c", ASK).stdout.splitlines()
    packages, folder = Path(torch).parent, tmp_path_factory.mktemp("torch")
    cuda = next(packages.glob("nvidia/*/include/cuda_runtime_api.h")).parent
    includes = ["-isystem", cuda, "-idirafter", packages / "triton/backends/nvidia/include"]
    stand_in = folder / "libcuda.so.1"
    run(
        "cc", "-shared", "-fPIC", *includes, SOURCE / "tests/cuda/stand_in/memory.c", "-o", stand_in
    )
    (folder / "libnvidia-ml.so.1").symlink_to(stand_in)
    run(
        *["c++", "-std=c++20", "-Wall", "-Werror", f"-D_GLIBCXX_USE_CXX11_ABI={abi}", *includes],
        *["-isystem", f"{torch}/include", "-I", SOURCE, "-o", folder / "program"],
        *[SOURCE / "tests/cuda/torch_allocator.cpp", SOURCE / "tracer/torch/shim/cuda_memory.cpp"],
        *[BUILD / "memstats/libprof_torch_cache.a", f"-L{BUILD}/lib", f"-L{torch}/lib"],
        *["-lprof-memstats", "-lprof-tracer", "-lc10_cuda", "-lc10"],
        f"-Wl,-rpath,{BUILD}/lib:{torch}/lib",
    )
    return ["env", f"LD_PRELOAD={stand_in}", f"LD_LIBRARY_PATH={folder}", folder / "program"]


@pytest.mark.parametrize("unseen", [0, 1000])
@pytest.mark.parametrize("settings", SETTINGS)
def test_the_figures_are_pytorchs_own_and_the_replay_repeats_it(command, settings, unseen):
    environment = {**os.environ, "PYTORCH_CUDA_ALLOC_CONF": settings}
    printed = prof("run", "-q", "--no-device", "-o", TRACE, "--", *command, unseen, env=environment)
    expected = json.loads(printed.stdout)
    assert expected["failure_count"] > 0
    stats = mem("stats", trace=TRACE)
    (allocator,) = stats["allocators"]
    assert {key: allocator[key] for key in expected} == expected
    assert (stats["anomalies"], allocator["capacity_bytes"]) == ([], 4 << 30)
    for failure in mem("oom", trace=TRACE)["failures"]:
        advised = {remedy["name"] for remedy in failure["remedies"] if remedy["advice"]}
        assert advised and "memory_fraction" not in advised
        assert not any(settings.startswith(name) for name in advised - {"max_split_size"})

    (replay,) = mem("whatif", trace=TRACE)["allocators"]
    own = replay["policies"]["expandable" in settings]
    assert own["peak_reserved_bytes"] == pytest.approx(allocator["peak_reserved_bytes"], rel=0.01)
    if unseen and "expandable" in settings:
        return  # A listing does not show the unmapped pages below the first run.
    # Releases differ in which of two equal segments they give up.
    assert own["blocks_as_recorded"] >= own["compared_blocks"] - ("max_split" in settings) * 5
    assert {key: own[key] for key in replay["recorded"]} == replay["recorded"]
