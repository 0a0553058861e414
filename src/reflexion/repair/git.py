"""Running git, which knows what a project ignores and how a diff is written."""

import os
import subprocess
from pathlib import Path

from reflexion.core.errors import InputError


def git(folder: Path, *arguments: str | Path, stdin: bytes = b"") -> bytes:
    """Run git, and return its standard output. A failure prints nothing there, which callers read as "none"."""
    try:
        command = ["git", "-c", "core.quotePath=false", *arguments]
        return subprocess.run(command, cwd=folder, input=stdin, capture_output=True, env=without_git()).stdout
    except FileNotFoundError:
        raise InputError("fix needs git, also for a folder that is no repository; install it") from None


def paths(listing: bytes) -> list[str]:
    """Split the NUL-separated output of git into paths."""
    return [os.fsdecode(path).rstrip("/") for path in listing.split(b"\0") if path]


def without_git() -> dict[str, str]:
    """Return the environment without the variables by which a git hook points git at the user's own repository."""
    pointers = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR", "GIT_DIFF_OPTS")
    return {name: value for name, value in os.environ.items() if name not in pointers}
