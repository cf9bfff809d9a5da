"""The package as it is shipped: its types, its manual, its command, and `pip install .`."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, PROF, SOURCE, calls, run
from package import FOLDER, prof, script

INHERITED = ["sh", "-c", "grep '^Sig[IB]' /proc/self/status; env | grep -v 'PROF_\\|^_=' | sort"]


def examples():
    """Each with what it prints."""
    pattern = r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?"
    return re.findall(pattern, (SOURCE / "docs/python.md").read_text(), re.S)


def test_the_examples_of_the_manual_print_what_it_says():
    assert len(examples()) >= 5
    for source, expected in examples():
        assert script(source).stdout == expected


def test_the_examples_pass_mypy_and_a_mistake_does_not():
    mistakes = "prof.load('x').mem_peak()['sites'][0]['byte']\nprof.scope('x', kind='fast')\n"
    for index, (source, _) in enumerate([*examples(), (mistakes + "prof.nothing\n", "")]):
        Path(f"example{index}.py").write_text(
            ("" if "import" in source else "import prof\n") + source
        )
    errors = run(sys.executable, "-m", "mypy", "--strict", ".", status=1).stdout
    assert re.findall(r"^(\S+:\d+): error", errors, re.M) == [
        f"example{index}.py:{line}" for line in (2, 3, 4)
    ], errors


def test_the_stubs_agree_with_the_modules():
    run(
        sys.executable,
        "-m",
        "nanobind.stubgen",
        "-m",
        "prof._native",
        "-p",
        SOURCE / "python/stub_patterns.txt",
        "-o",
        "made.pyi",
    )
    assert Path("made.pyi").read_text() == (SOURCE / "python/prof/_native.pyi").read_text(), (
        "build the target prof_python_stub"
    )
    run(sys.executable, "-m", "mypy.stubtest", "prof._marks")
    kinds = re.search(
        r"names\[\] = {(.*?)}", (SOURCE / "tracer/include/prof/types.h").read_text(), re.S
    )
    assert list(prof.reports.Kind.__args__) == re.findall(r'"(\w+)"', kinds[1])
    assert all(hasattr(prof, name) for name in dir(prof))
    assert {"scope", "Trace", "range"} & set(prof.__all__) == {"scope", "Trace"}


def check_is_transparent(*command, native=PROF):
    def inherited(*command):
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(FOLDER), "LANG": "C"}
        return run(*command, "run", "--", *INHERITED, env=environment).stdout

    assert inherited(*command) == inherited(native)
    run(*command, "run", "--", "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)


def test_the_launcher_and_the_module_change_nothing_for_the_program():
    packages = Path("env/lib/python{}.{}/site-packages".format(*sys.version_info))
    packages.mkdir(parents=True)
    shutil.copytree(FOLDER / "bin", "env/bin")
    assert "-m prof" in run("env/bin/prof", status=127).stderr
    (packages / "prof").symlink_to(FOLDER / "prof")
    check_is_transparent("env/bin/prof")
    check_is_transparent(sys.executable, "-B", "-m", "prof")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """With this build's settings, and a folder beside it, so that ccache has every object."""
    if os.environ.get("PROF_TEST_ALL") != "1":
        pytest.skip("it builds the project again; set PROF_TEST_ALL=1")
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    same = r"^(PROF_WERROR|CMAKE_C(?:XX)?_COMPILER(?:_LAUNCHER)?):\w+=(.*)$"
    defines = re.findall(same, (BUILD / "CMakeCache.txt").read_text(), re.M)
    settings = [
        f"build-dir={BUILD}-pip",
        *(f"cmake.define.{key}={value}" for key, value in defines),
    ]
    command = [
        folder / "bin/pip",
        "install",
        SOURCE,
        *(f"--config-settings={one}" for one in settings),
    ]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": ""})
    return folder


def test_pip_installs_the_package_and_the_command(installed, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    command, python = installed / "bin/prof", installed / "bin/python"
    source = """if True:
        import importlib.metadata, prof
        with prof.profile("own.profdb") as recording, prof.scope("work"): pass
        assert "work" in [row["name"] for row in recording.trace.summary()["rows"]]
        print("prof", importlib.metadata.version("prof"))
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libprof-" in line})
    """
    plugin = BUILD / "lib/libtest-plugin.so"
    result = run(command, "run", "--plugin", plugin, "-o", "run.profdb", "--", python, "-c", source)
    version, libraries = result.stdout.splitlines()
    assert version == run(command, "--version").stdout.strip()
    assert calls()["work"] == 1
    names = [Path(path).name.split(".")[0] for path in libraries.split()]
    assert len(names) == len(set(names))
    assert all(path.startswith(str(installed)) for path in libraries.split())
    [package] = installed.glob("lib/*/site-packages/prof")
    for path in ("py.typed", "_native.pyi", "_prefix/include/prof/prof.hpp"):
        assert (package / path).exists()
    check_is_transparent(command, native=package / "_prefix/bin/prof")
