"""Snapshots of a repository's files, as git trees. They are kept outside it, so the repository is never changed."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from reflexion.core.errors import InputError, ReflexionError
from reflexion.core.text import shorten

# What running a check or an agent leaves behind, also in a repository that does not ignore it.
_LEFT_OUT = ("**/__pycache__/**", ".claude/**", ".codex/**", ".gemini/**")
_POINTERS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR", "GIT_DIFF_OPTS")


def repository_around(folder: Path) -> Path:
    for candidate in (folder, *folder.parents):
        if os.path.exists(candidate / ".git"):  # noqa: PTH110  (pathlib raises for a folder that we may not read)
            return candidate
    raise InputError(f"{folder} is in no git repository, and git is how changes are found; run git init")


class Trees:
    """The snapshots of the repository at `root`, in the folder `scratch`."""

    def __init__(self, root: Path, scratch: Path) -> None:
        self._root = root
        self._scratch = scratch

    def clear(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)

    def snapshot(self) -> str:
        """Return the id of a tree with the files as they are now, but for those that git ignores."""
        index = self._scratch / "index"
        if not index.exists():
            (self._scratch / "objects").mkdir(parents=True, exist_ok=True)
            if self._own_paths[0].exists():  # with its times, git need not read the files that are unchanged
                shutil.copy2(self._own_paths[0], index)
        self._git("add", "--all", "--ignore-errors", "--", ".", *(f":(exclude,glob){one}" for one in _LEFT_OUT))
        return self._git("write-tree", must_work=True).decode().strip()

    def changed(self, old: str, new: str) -> list[str]:
        names = self._git("diff-tree", "-r", "--name-only", "-z", old, new, must_work=True)
        return [os.fsdecode(name) for name in names.split(b"\0") if name]

    def diff(self, old: str, new: str, names: Sequence[str]) -> str:
        paths = [f":(literal){name}" for name in names[:200]]
        return self._git("diff-tree", "-r", "--patch", old, new, "--", *paths).decode(errors="replace")

    def restore(self, tree: str, names: Sequence[str], copy: Path) -> None:
        """Make these files in a copy of the repository what they were in `tree`."""
        for name in names:
            if (copy / name).is_symlink() or (copy / name).is_file():
                (copy / name).unlink()
        listing = self._git("ls-tree", "-r", "--name-only", "-z", tree, must_work=True).split(b"\0")
        wanted = set(listing) & set(map(os.fsencode, names))
        self._git("read-tree", tree, index="old index", must_work=True)
        checkout = ("checkout-index", "--force", "-z", "--stdin", f"--prefix={copy}/")
        self._git(*checkout, index="old index", stdin=b"\0".join(wanted), must_work=True)

    @cached_property
    def _own_paths(self) -> list[Path]:
        """The repository's own index, and its folder of objects."""
        asked = ("rev-parse", "--git-path", "index", "--git-path", "objects")
        return [self._root / os.fsdecode(line) for line in self._run(asked, {}, must_work=True).splitlines()]

    def _git(self, *arguments: str, index: str = "index", stdin: bytes = b"", must_work: bool = False) -> bytes:
        elsewhere = {
            "GIT_INDEX_FILE": str(self._scratch / index),
            "GIT_OBJECT_DIRECTORY": str(self._scratch / "objects"),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(self._own_paths[1]),
        }
        return self._run(arguments, elsewhere, stdin, must_work)

    def _run(
        self, arguments: Sequence[str], more: dict[str, str], stdin: bytes = b"", must_work: bool = False
    ) -> bytes:
        env = {name: value for name, value in os.environ.items() if name not in _POINTERS} | more
        command = ["git", "-c", "core.quotePath=false", "-c", "core.splitIndex=false", *arguments]
        done = subprocess.run(command, cwd=self._root, input=stdin, capture_output=True, env=env)
        if done.returncode and must_work:
            raise ReflexionError(f"git {arguments[0]} failed ({shorten(done.stderr.decode(errors='replace'), 200)})")
        return done.stdout
