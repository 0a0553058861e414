"""The sandbox's back ends: the command that each wraps the supervisor in, and what confined code may read."""

import json
import os
import shutil
import site
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

_HERE = Path(__file__).parent
SUPERVISOR = (sys.executable, "-E", "-S", "-B", str(_HERE / "supervisor.py"))

# Not all of /usr: images keep applications, and their secrets, in /usr/src.
_SYSTEM = (
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"),
    *(f"/usr/{name}" for name in ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include")),
    *("/usr/local/bin", "/usr/local/lib", "/usr/local/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types"),
)
_MACOS = ("/System/Library", "/System/Volumes/Preboot", "/Library/Frameworks", "/private/var/db", "/dev")
_HOMEBREW = ("/opt/homebrew/Cellar", "/opt/homebrew/opt", "/usr/local/Cellar", "/usr/local/opt")


@lru_cache(maxsize=8)
def readable(*more: Path) -> list[str]:
    """Return the paths that confined code may read: the system's programs, this Python, its packages, and `more`.

    Only parts of a Python prefix are listed, because the prefix may be a project's folder.
    """
    prefixes = {sys.prefix, sys.base_prefix, sys.exec_prefix, sys.base_exec_prefix}
    paths = [Path(prefix, name) for prefix in prefixes for name in ("bin", "lib", "lib64", "pyvenv.cfg")]
    link = Path(sys.executable)
    while link.is_symlink():
        link = Path(os.path.normpath(link.parent / link.readlink()))
        paths += [link.parent / name for name in (link.name, "../lib")]
    paths += [_HERE, *more, *map(Path, (*_SYSTEM, *_package_folders()))]
    names = sorted({name for path in paths if path.exists() for name in (os.path.normpath(path), str(path.resolve()))})
    return [name for name in names if not any(name.startswith(f"{other}/") for other in names)]


def environment(folder: Path) -> dict[str, str]:
    """Return the whole environment of confined code. It inherits no variable."""
    own = site.getsitepackages()
    return {
        "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
        "PYTHONPATH": os.pathsep.join(path for path in _package_folders() if path not in own),
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONDONTWRITEBYTECODE": "1",
        # A thread for each core would use up the cap on address space on a large machine.
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "MALLOC_ARENA_MAX": "2",
    }


def _package_folders() -> list[str]:
    return [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]


def _bubblewrap(folder: Path, readable: list[str]) -> list[str]:
    return [
        shutil.which("bwrap") or "bwrap",
        *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
        *(word for path in readable for word in ("--ro-bind", path, path)),
        *("--proc", "/proc", "--dev", "/dev", "--bind", str(folder), str(folder), "--chdir", str(folder)),
        *("--bind", str(folder), "/dev/shm"),  # multiprocessing keeps its locks there
        *("--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"),
    ]


def _seatbelt(folder: Path, readable: list[str]) -> list[str]:
    paths = " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in (*readable, *_MACOS, *_HOMEBREW))
    profile = f"""(version 1) (deny default)
        (allow process-exec sysctl-read file-read-metadata) (allow signal (target self))
        (allow file-read* file-map-executable (literal "/") {paths})
        (allow file-read* file-write* (literal "/dev/null") (subpath {json.dumps(str(folder), ensure_ascii=False)}))"""
    return ["/usr/bin/sandbox-exec", "-p", profile]


BACKENDS: dict[str, Callable[[Path, list[str]], list[str]]] = {
    "bubblewrap": _bubblewrap,
    "landlock": lambda folder, readable: [],  # the supervisor applies it
    "seatbelt": _seatbelt,
    "none": lambda folder, readable: [],
}


def for_this_system() -> list[str]:
    """Return the names of the back ends to try on this operating system, in order of preference."""
    if sys.platform == "darwin":
        return ["seatbelt"]
    return ["bubblewrap", "landlock"]
