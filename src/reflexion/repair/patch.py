"""A set of changes to files, which can be shown as a diff and applied to the user's folder."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reflexion.core.errors import InputError
from reflexion.repair.git import git


@dataclass(frozen=True)
class File:
    data: bytes
    executable: bool = False

    @classmethod
    def at(cls, path: Path) -> File | None:
        """Read the file at `path`, or return None if it is not a regular file."""
        if path.is_symlink() or not path.is_file():
            return None
        return cls(path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))

    def write(self, path: Path) -> None:
        """Replace `path` in one step, and keep its other permissions."""
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name[:100]}.reflexion")
        try:
            draft.write_bytes(self.data)
            mode = stat.S_IMODE((path if path.exists() else draft).stat().st_mode)
            if bool(mode & stat.S_IXUSR) != self.executable:
                if self.executable:
                    mode |= (mode & 0o444) >> 2  # whoever may read it may run it
                else:
                    mode &= ~0o111
            draft.chmod(mode)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class FileChange:
    """A file before and after a change. None means that the file does not exist."""

    before: File | None
    after: File | None


class Patch(str):
    """A diff that `git apply` takes. `undone` names the edits that were left out, as they could weaken the check."""

    root: Path
    changes: Mapping[str, FileChange]
    undone: Sequence[str]

    @classmethod
    def of(cls, root: Path, changes: Mapping[str, FileChange], undone: Sequence[str] = ()) -> Patch:
        patch = cls(_diff(changes) if changes else "")
        patch.root = root
        patch.changes = changes
        patch.undone = undone
        return patch

    def apply(self) -> None:
        """Apply all changes to the original folder. If one of their files has changed meanwhile, apply none."""
        for name, change in self.changes.items():
            path = self.root / name
            moved = path.resolve() != path or (change.before is None and os.path.lexists(path))
            if moved or File.at(path) != change.before:
                raise InputError(
                    f"{name} has changed meanwhile, so nothing was applied; merge the diff, or run fix again"
                )
        done = []
        try:
            for name, change in self.changes.items():
                put(self.root / name, change.after)
                done.append(name)
        except BaseException as error:
            for earlier in done:
                put(self.root / earlier, self.changes[earlier].before)
            if isinstance(error, OSError):
                raise InputError(f"{name} cannot be written ({error.strerror}), so nothing was applied") from None
            raise


def put(path: Path, file: File | None) -> None:
    """Write `file` at `path`, or with None delete what is there."""
    if file:
        file.write(path)
    else:
        path.unlink(missing_ok=True)


def _diff(changes: Mapping[str, FileChange]) -> str:
    """Return the changes as a diff. It is made from git's trees, without converting line ends, so it is byte-exact."""
    with tempfile.TemporaryDirectory(prefix="reflexion-") as name:
        folder = Path(name)
        trees = []
        git(folder, "init", "--quiet", "--bare", "--template=")
        for side in ("before", "after"):
            entries = b""
            for path, change in changes.items():
                file = getattr(change, side)
                if file:
                    blob = git(folder, "--git-dir=.", "hash-object", "-w", "--stdin", stdin=file.data).strip()
                    entries += b"100%d %s\t%s\0" % (755 if file.executable else 644, blob, os.fsencode(path))
            (folder / "index").unlink(missing_ok=True)
            git(folder, "--git-dir=.", "update-index", "--add", "-z", "--index-info", stdin=entries)
            trees.append(git(folder, "--git-dir=.", "write-tree").decode().strip())
        diff = git(folder, "--git-dir=.", "diff-tree", "-r", "--patch", "--binary", *trees)
    return diff.decode(errors="surrogateescape")
