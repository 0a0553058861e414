"""What git has recorded of a file."""

import subprocess
from pathlib import Path

_MOST_VERSIONS = 200


def versions_of(path: Path) -> list[str]:
    """Return the texts that the file has had in the commits that lead to HEAD. Outside a repository there are none."""
    path = path.resolve()
    asked = ("rev-list", "--full-history", f"--max-count={_MOST_VERSIONS}", "HEAD", "--", f":(literal){path.name}")
    commits = _git(path.parent, asked).decode().split()
    if not commits:
        return []
    names = "".join(f"{commit}:./{path.name}\n" for commit in commits)
    rest = _git(path.parent, ("cat-file", "--batch=%(objectsize)"), names.encode(errors="surrogateescape"))
    versions = []
    while rest:
        heading, _, rest = rest.partition(b"\n")
        if heading.isdigit():  # or this commit deleted the file
            size = int(heading)
            versions.append(rest[:size].decode(errors="surrogateescape"))
            rest = rest[size + 1 :]
    return versions


def _git(folder: Path, arguments: tuple[str, ...], stdin: bytes = b"") -> bytes:
    try:
        return subprocess.run(["git", *arguments], cwd=folder, input=stdin, capture_output=True).stdout
    except OSError:  # git is not installed
        return b""
