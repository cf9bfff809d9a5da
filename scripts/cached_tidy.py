"""Runs clang-tidy on each file of a build, but not again on one that passed and has not changed.

Usage: cached_tidy.py BUILD_FOLDER CACHE_FOLDER, from the root of the checkout.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"
ROOT = Path.cwd()
OWN_FILES = r"/(cli|collector|memstats|python|tests|tracer|viewer)/.*\.(c|cpp|hpp)$"


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def library_option(compiler: str) -> str:
    """Clang would take the system's C++ library, which may be older than the compiler's."""
    folder = Path(output_of([compiler, "-print-libgcc-file-name"]).strip()).resolve().parent
    return f"--extra-arg=--gcc-install-dir={folder}"


def first_source(file: Path) -> Path:
    """The file itself, unless CMake made it to include several."""
    if file.parent.name != "Unity":
        return file
    return Path(ROOT, re.findall(r'#include "(.*)"', file.read_text())[0])


def settings_of(file: Path) -> list[Path]:
    """The nearest first."""
    folders = [folder for folder in first_source(file).parents if folder.is_relative_to(ROOT)]
    return [folder / ".clang-tidy" for folder in folders if (folder / ".clang-tidy").exists()]


def key_of(source: Path, command: str, tidy_version: str) -> str:
    """Covers all that the verdict depends on, by content and by path within the checkout."""
    words = shlex.split(command)
    output = words.index("-o")
    del words[output : output + 2]
    included = shlex.split(output_of([*words, "-M"]).replace("\\\n", " "))[1:]
    inputs = [path for path in [*map(Path, included), *settings_of(source)] if path.exists()]
    parts = [tidy_version, *words, *(f"{path} {digest_of(path)}" for path in inputs)]
    return hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def passes(entry: dict[str, str], build: Path, cache: Path, tidy_version: str) -> bool:
    stamp = cache / key_of(Path(entry["file"]), entry["command"], tidy_version)
    if stamp.exists():
        return True
    library = library_option(shlex.split(entry["command"])[0])
    command = [TIDY, "--quiet", library, "-p", str(build), entry["file"]]
    if first_source(file := Path(entry["file"])) != file:
        command += [f"--config-file={settings_of(file)[0]}", f"--header-filter={OWN_FILES}"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build, cache = map(Path, sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    version = output_of([TIDY, "--version"]).splitlines()[0]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda entry: passes(entry, build, cache, version), entries))
    print(f"clang-tidy: {sum(verdicts)} of {len(verdicts)} files are clean")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
