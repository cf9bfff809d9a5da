"""An installed tree, moved elsewhere, as other projects use it."""

import re
import shutil
from pathlib import Path

import pytest
from harness import BIN, BUILD, SOURCE, calls, run, unsanitized

pytestmark = unsanitized


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_the_samples_build_with_find_package_and_record(prefix):
    shutil.copytree(SOURCE / "samples", "samples")
    run("cmake", "-S", "samples", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run(
        "cmake", "--build", "build", "-j2", "--target", "prof-sample-primes", "prof-sample-embedded"
    )
    result = run(prefix / "bin/prof", "run", "--", "build/prof-sample-primes")
    assert result.stdout == "295947 primes below 4194304\n"
    assert calls("prof-sample-primes.profdb") == {"step": 64, "segment": 64, "sieve": 64}
    assert "sort: 10 calls" in run("build/prof-sample-embedded").stdout


def test_the_examples_of_the_guide_build_and_print_what_it_says(prefix):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (SOURCE / "docs/embedding.md").read_text(), re.S)
    project = ["cmake_minimum_required(VERSION 4.4)", "project(guide C CXX)"]
    project.append("add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)")
    expected = {}
    for index, (language, text) in enumerate(blocks):
        if language in ("c", "cpp"):
            name = f"example{index}"
            Path(f"{name}.{language}").write_text(text)
            project.append(f"add_executable({name} {name}.{language})")
            project.append(blocks[0][1].replace("app", name))
            expected[name] = None
        elif language == "text":
            expected[f"example{index - 1}"] = text
    assert len(expected) >= 8
    Path("CMakeLists.txt").write_text("\n".join(project))
    run("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build", "-j2")
    for name, text in expected.items():
        Path(name).mkdir()
        printed = run("env", "-C", name, Path("build", name).resolve()).stdout
        assert printed == text if text else printed.endswith("the device is unknown\n")


@pytest.mark.skipif(not (BIN / "nvtx-user").exists(), reason="this build found no NVTX headers")
def test_the_moved_tree_finds_its_nvtx_library(prefix):
    run(prefix / "bin/prof", "run", "--", BIN / "nvtx-user")
    assert calls("nvtx-user.profdb")["outer"] == 1


def test_the_recorder_is_a_guest(prefix):
    library = prefix / "lib/libprof-tracer.so"
    symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", library).stdout.split()
    assert symbols and all(symbol.startswith("prof_") for symbol in symbols)
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", library).stdout)
    assert all(name.startswith(("libc.so", "ld-linux")) for name in needed)


@pytest.mark.parametrize(
    ("compiler", "standard", "source"),
    [("gcc", "c99", "tests/tracer/c_api.c"), ("g++", "c++17", "tests/tracer/disabled.cpp")],
)
def test_prof_disable_leaves_no_trace_of_the_library(prefix, compiler, standard, source):
    strict = [f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"]
    run(
        compiler,
        *strict,
        "-DPROF_DISABLE=",
        "-I",
        prefix / "include",
        "-c",
        SOURCE / source,
        "-o",
        "out.o",
    )
    assert "prof_" not in run("nm", "--undefined-only", "out.o").stdout


@pytest.mark.parametrize(("compiler", "name"), [("gcc", "use.c"), ("g++", "use.cpp")])
def test_prof_scope_refuses_a_name_that_could_change(prefix, compiler, name):
    for argument, status in (("__func__", 0), ("name", 1)):
        Path(name).write_text(
            f"#include <prof/prof.h>\nvoid f(const char* name) {{ PROF_SCOPE({argument}); }}\n"
        )
        run(compiler, "-I", prefix / "include", "-fsyntax-only", name, status=status)
