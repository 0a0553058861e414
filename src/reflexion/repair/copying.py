"""Copying a project as it lies on disk: uncommitted changes and ignored build folders included."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from reflexion.core.ambient import warn
from reflexion.core.errors import InputError
from reflexion.repair.git import git, paths

# Stale compiled files would hide an edit, and the caches of test runners would make one run differ from the next.
_LEFT_OUT = (".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
_ALWAYS_IGNORED = (*_LEFT_OUT, "node_modules", "*.pyc", ".coverage", ".DS_Store", "*.orig", "*.rej", "*.bak", ".aider*")
_PLAIN_COMMIT = (
    *("-c", "user.name=reflexion"),
    *("-c", "user.email="),
    *("-c", "commit.gpgSign=false"),
    *("-c", f"core.hooksPath={os.devnull}"),
    *("-c", "gc.auto=0"),
)
_IGNORED_WITHOUT_GIT = ("/target/", "/build/", "/dist/", ".tox/", ".env", "*.egg-info/")
_MOST_FILES = 200_000
_MOST_SOURCE_GB = 2
_LARGEST_IGNORED_GB = 1


def root_of(folder: Path) -> Path:
    """The repository that `folder` is part of, or else the folder itself."""
    top = os.fsdecode(git(folder, "rev-parse", "--show-toplevel").rstrip(b"\n"))
    if top and not git(folder, "check-ignore", folder):
        return Path(top).resolve()
    return folder


def copy_project(root: Path, copy: Path, base: Path) -> set[str]:
    """Copy the project into `copy`, and return the names of its sources: the files that git does not ignore.

    The sources are also copied into `base`, which becomes a repository with the same ignore rules.
    """
    in_git = (root / ".git").exists()
    base.mkdir()
    git(base, "init", "--quiet", "--template=")
    own = root / os.fsdecode(git(root, "rev-parse", "--git-path", "info/exclude").strip())
    rules: list[str] = []
    if not in_git:
        rules += _IGNORED_WITHOUT_GIT
    elif own.is_file():
        rules.append(own.read_text(errors="replace"))
    excludes = base / ".git/info/exclude"
    excludes.parent.mkdir()
    excludes.write_text("\n".join([*rules, *_ALWAYS_IGNORED]) + "\n")
    listing = ("--work-tree=.", "ls-files", "-z", "--others", "--exclude-standard")
    listed = set(paths(git(root, f"--git-dir={base / '.git'}", *listing)))
    if in_git:
        listed.update(paths(git(root, "ls-files", "-z")))
        # Agents and version tools need a history. The remote is removed so that nothing is pushed to the original.
        git(base, "clone", "--quiet", "--shared", "--no-checkout", "--template=", root, copy)
        git(copy if copy.exists() else base, "remote", "remove", "origin")
    copy.mkdir(parents=True, exist_ok=True)
    sources = _Copier(root, copy, base, listed).run()
    if (copy / ".git").exists():
        # Left uncommitted, the user's work would vanish at an agent's `git stash` or `git checkout .`.
        git(copy, "reset", "--quiet")
        git(copy, "add", "--all")
        git(copy, *_PLAIN_COMMIT, "commit", "--quiet", "--message", "Uncommitted changes")
    return sources


@dataclass
class _Copier:
    root: Path
    copy: Path
    base: Path
    listed: set[str]
    sources: set[str] = field(default_factory=set)

    def run(self) -> set[str]:
        root = self.root
        if _exceeds((root / name for name in self.listed if not _in_environment(root, name)), _MOST_SOURCE_GB):
            raise InputError(
                f"{root} has over {_MOST_FILES:,} files or {_MOST_SOURCE_GB} GB that git does not ignore;"
                " run fix in the project's folder, or ignore the data"
            )
        self._with_sources = {str(parent) for name in self.listed for parent in PurePosixPath(name).parents}
        self._folder(root, is_source=False, is_size_checked=False)
        return self.sources

    def _folder(self, folder: Path, is_source: bool, is_size_checked: bool) -> None:
        for path in sorted(folder.iterdir()):
            if path.name not in _LEFT_OUT and path != self.base.parent:
                try:
                    self._entry(path, is_source, is_size_checked)
                except (PermissionError, FileNotFoundError) as error:
                    warn(f"{path.relative_to(self.root)} is missing from the copy: {error.strerror}")

    def _entry(self, path: Path, is_source: bool, is_size_checked: bool) -> None:
        name = path.relative_to(self.root).as_posix()
        # Git lists a submodule as one entry, so everything in it is a source.
        is_source = name in self.listed or (is_source and path.name not in _ALWAYS_IGNORED)
        ignored = not is_source and name not in self._with_sources
        twin = self.copy / name
        if path.is_symlink():
            twin.symlink_to(self._link_target(path))
        elif _is_environment(path) or (ignored and not is_size_checked and _exceeds([path], _LARGEST_IGNORED_GB)):
            if not _is_environment(path):
                warn(f"{name} is too large to copy and is linked, so what the check writes there reaches the original")
            twin.symlink_to(path)
        elif path.is_dir():
            twin.mkdir()
            self._folder(path, is_source, is_size_checked or ignored)
        elif path.is_file():
            shutil.copy2(path, twin)
            if is_source:
                (self.base / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(twin, self.base / name)
                self.sources.add(name)

    def _link_target(self, link: Path) -> str | Path:
        """Return the target for a link's copy.

        A link within the project stays within the copy; others keep their target.
        """
        target = Path(os.path.normpath(link.parent / link.readlink()))
        root = self.root
        if link.readlink().is_absolute() and not target.is_relative_to(root):
            target = target.parent.resolve() / target.name
        if target.is_relative_to(root):
            return os.path.relpath(target, link.parent)
        return target


def _is_environment(path: Path) -> bool:
    """Whether `path` is a Python environment. Its scripts hold its own path, so a copy of it would not work."""
    return (path / "pyvenv.cfg").is_file() or (path / "conda-meta").is_dir()


def _in_environment(root: Path, name: str) -> bool:
    return "/site-packages/" in name and _is_environment(root / name.partition("/")[0])


def _exceeds(tops: Iterator[Path] | list[Path], gigabytes: int) -> bool:
    """Whether the files at or under `tops` are too many, or larger than `gigabytes` in all."""
    count = 0
    size = 0
    for top in tops:
        for path in _files_under(top):
            count += 1
            if os.path.lexists(path):
                size += path.lstat().st_size
            if count > _MOST_FILES or size > gigabytes * 1e9:
                return True
    return False


def _files_under(top: Path) -> Iterator[Path]:
    """Yield the files in the folder `top`, or `top` itself if it is a file or a link."""
    if not os.path.isdir(top) or top.is_symlink():  # noqa: PTH112
        yield top
        return
    for folder, _, names in os.walk(top):
        for name in names:
            yield Path(folder, name)
