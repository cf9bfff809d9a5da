"""Compiles the shims against the installed PyTorch, once for each build of it."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from . import native

_SOURCES = Path(__file__).parent / "shim"
_SYSTEM_HEADERS = Path("/usr/include")
_OLDEST = (2, 4)
_TIMEOUT_S = 600


class BuildError(Exception):
    """Says why, and what to do about it."""


@contextmanager
def shim(torch: ModuleType, name: str) -> Iterator[Path]:
    """The library, to be loaded in the block. One that does not load is not kept."""
    if tuple(map(int, torch.__version__.split(".")[:2])) < _OLDEST:
        raise BuildError(f"this is PyTorch {torch.__version__}, and prof needs 2.4 or later")
    library = _cache_folder() / f"{name}-{_key(torch)}.so"
    if not library.exists():
        span = native.begin_overhead("prof: compiling the PyTorch adapter")
        try:
            _build_once(torch, name, library)
        finally:
            native.end(span)
    try:
        yield library
    except OSError as error:
        if str(library) not in str(error):
            raise
        library.unlink(missing_ok=True)
        raise BuildError(
            f"the adapter does not load ({error}). The next run compiles it again: set CXX to a "
            "compiler whose C++ library is no newer than the one that PyTorch runs with"
        ) from error


def _home(torch: ModuleType) -> Path:
    return Path(torch.__path__[0])


def _key(torch: ModuleType) -> str:
    """By content, so that hosts and environments with the same build share one."""
    libraries = sorted((_home(torch) / "lib").glob("lib[ct][1o]*.so"))
    build = [torch.__version__, torch.version.git_version, os.uname().machine]
    build += [os.confstr("CS_GNU_LIBC_VERSION"), *(path.stat().st_size for path in libraries)]
    digest = hashlib.sha256(repr(build).encode())
    for source in [Path(__file__), *sorted(_SOURCES.iterdir())]:
        digest.update(source.read_bytes())
    return digest.hexdigest()[:24]


def _cache_folder() -> Path:
    """Code is loaded from it, so no other user may be able to write there."""
    cache = os.environ.get("XDG_CACHE_HOME", "")
    places = [
        Path(cache if os.path.isabs(cache) else os.path.expanduser("~/.cache"), "prof"),
        Path(os.environ.get("TMPDIR", "/tmp"), f"prof-{os.geteuid()}"),
    ]
    for place in filter(Path.is_absolute, places):
        with suppress(OSError):
            if _make_private(place) and _make_private(place / "torch"):
                return place / "torch"
    raise BuildError(
        f"there is no private folder for the adapter in {places[0]} or {places[1]}. "
        "Set XDG_CACHE_HOME to one that only you can write to"
    )


def _make_private(folder: Path) -> bool:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    is_own = status.st_uid == folder.lstat().st_uid == os.geteuid()
    return is_own and not status.st_mode & 0o022 and os.access(folder, os.W_OK)


def _build_once(torch: ModuleType, name: str, library: Path) -> None:
    """The first process compiles, and the others of its run take what came of that."""
    run = os.environ.get("PROF_COLLECTOR", str(os.getpid()))
    with open(library.with_suffix(".lock"), "a+", encoding="utf-8") as lock:
        with suppress(OSError):  # Some network file systems have none; then each compiles.
            fcntl.lockf(lock, fcntl.LOCK_EX)
        if library.exists():
            return
        lock.seek(0)
        failed_run, _, reason = lock.read().partition("\n")
        if failed_run == run:
            raise BuildError(reason)
        lock.truncate(0)
        try:
            _compile(torch, name, library)
        except BuildError as error:
            lock.write(f"{run}\n{error}")
            raise


def _compiler() -> list[str]:
    given = shlex.split(os.environ.get("CXX", ""))
    for command in [given] if given else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    raise BuildError(
        f"CXX names {given[0]}, which was not found. Set it to a C++ compiler"
        if given
        else "the adapter needs a C++ compiler, once. Install g++, or set CXX to one"
    )


def _options(torch: ModuleType, name: str) -> list[str]:
    home = _home(torch)
    # conda-forge keeps them in the environment's own folders.
    prefixes = [path for path in (home, Path(sys.prefix)) if (path / "include/ATen").is_dir()]
    if not prefixes:
        raise BuildError(f"{home} has no include folder. Install PyTorch with its headers")
    return [
        "-std=c++17" if torch.__version__ < "2.10" else "-std=c++20",
        *("-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-plt", "-w"),
        "-DNDEBUG",  # RecordFunction has another field without it.
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *(f"-isystem{prefix / 'include'}" for prefix in prefixes),
        str(_SOURCES / f"{name}.cpp"),
        *(f"-L{prefix / 'lib'}" for prefix in (home, *prefixes)),
        *(_cuda_options(torch) if name == "cuda_memory" else ["-ltorch_cpu"]),
        "-lc10",
    ]


def _cuda_options(torch: ModuleType) -> list[str]:
    packages = _home(torch).parent
    toolkits = filter(None, [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")])
    folders = [
        packages / "nvidia" / f"cu{torch.version.cuda.split('.')[0]}" / "include",
        packages / "nvidia/cuda_runtime/include",
        Path(sys.prefix, "targets", f"{os.uname().machine}-linux", "include"),
        *(Path(toolkit, "include") for toolkit in (*toolkits, "/usr/local/cuda")),
        # The runtime's wheel lacks the crt folder, which Triton brings.
        packages / "triton/backends/nvidia/include",
    ]
    folders = [folder for folder in folders if folder.is_dir()]
    if not any((folder / "cuda_runtime_api.h").exists() for folder in [*folders, _SYSTEM_HEADERS]):
        raise BuildError("CUDA's headers were not found. Set CUDA_HOME to a toolkit that has them")
    return [*(f"-isystem{folder}" for folder in folders), "-lc10_cuda"]


def _compile(torch: ModuleType, name: str, library: Path) -> None:
    partial = library.with_suffix(f".{os.urandom(4).hex()}.part")
    command = [*_compiler(), *_options(torch, name), "-o", str(partial)]
    # The compiler is no part of the program, and its errors are searched below.
    environment = {key: value for key, value in os.environ.items() if key != "PROF_COLLECTOR"}
    environment["LC_ALL"] = "C"
    if os.isatty(2):
        os.write(2, f"prof: compiling the adapter for PyTorch {torch.__version__}, once\n".encode())
    try:
        result = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_TIMEOUT_S,
            check=False,
        )
        if result.returncode == 0 and partial.exists():
            partial.replace(library)
            return
        output = result.stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired) as error:
        output = str(error)
    finally:
        partial.unlink(missing_ok=True)
    log = library.with_suffix(".log")
    log.write_text(f"{shlex.join(command)}\n{output}", encoding="utf-8", errors="replace")
    lines = [line for line in output.splitlines() if "error" in line] or output.splitlines()
    raise BuildError(
        f"{command[0]} could not compile the adapter ({lines[0][-200:] if lines else 'no output'})"
        f". All it said is in {log}. Set CXX to a compiler that can build extensions for PyTorch "
        f"{torch.__version__}"
    )
