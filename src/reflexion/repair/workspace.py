"""The copy of the project in which the agent and the check run."""

import os
import re
import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

from reflexion.repair import redirect
from reflexion.repair.copying import copy_project, root_of
from reflexion.repair.git import git, paths, without_git
from reflexion.repair.patch import File, FileChange, put

_Stamp = tuple[int, int, int, int]  # mode, inode, size and ctime


class Workspace:
    """A copy of the project around `folder`, made in the empty folder `scratch`. `cwd` is `folder`'s place in it."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.root = root_of(folder)
        self.copy = scratch / "copy" / (self.root.name or "root")
        self.cwd = self.copy / folder.relative_to(self.root)
        self._base = scratch / "base"
        self.site = scratch / "site"
        self.sources = copy_project(self.root, self.copy, self._base)
        self._at_first = self._scan()
        self._links = {
            name: (self.copy / name).readlink() for name, one in self._at_first.items() if stat.S_ISLNK(one[0])
        }
        self.site.mkdir()
        shutil.copy(redirect.__file__, self.site / "sitecustomize.py")

    def changes(self) -> dict[str, FileChange]:
        """Return the changes made in the copy, to the files that git does not ignore."""
        now = self._scan()
        touched = {name for name in self.sources if now.get(name) != self._at_first[name]}
        new = [name for name, stamp in now.items() if stat.S_ISREG(stamp[0]) and name not in self._at_first]
        asked = b"\0".join(b"./" + os.fsencode(name) for name in new)
        ignored = {
            name[2:] for name in paths(git(self._base, "check-ignore", "--no-index", "-z", "--stdin", stdin=asked))
        }
        found = {}
        for name in sorted(touched | (set(new) - ignored)):
            after = None
            if name in now:
                after = File.at(self.copy / name)
            before = File.at(self._base / name)
            if after != before and (after or name not in now):  # a link is no edit
                found[name] = FileChange(before, after)
        return found

    def reset(self, changes: Mapping[str, FileChange]) -> None:
        """Restore the copy to the project plus `changes`. All other changes are undone, even to ignored files."""
        # This runs before each check, so that a pass means that the diff alone is enough.
        now = self._scan()
        for name in sorted(now, reverse=True):  # what is in a folder comes before the folder
            first = self._at_first.get(name)
            if not first or stat.S_IFMT(first[0]) != stat.S_IFMT(now[name][0]):
                mode = now.pop(name)[0]
                if stat.S_ISDIR(mode):
                    (self.copy / name).rmdir()
                else:
                    (self.copy / name).unlink()
        for name in sorted(name for name, first in self._at_first.items() if now.get(name) != first):
            if name not in changes:
                self._restore(name)
        for name, change in changes.items():
            if File.at(self.copy / name) != change.after:
                put(self.copy / name, change.after)

    def environment(self) -> dict[str, str]:
        """Return the user's environment, with search paths into the original project redirected to the copy."""
        env = without_git()
        env |= {name: self.moved(env[name]) for name in ("PATH", "PYTHONPATH", "NODE_PATH") if name in env}
        return env | self.python_settings(env.get("PYTHONPATH", "")) | {"PWD": str(self.cwd), "NO_COLOR": "1"}

    def python_settings(self, search_path: str = "") -> dict[str, str]:
        """Return the environment variables that make Python import the copy and leave the original alone."""
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, (str(self.site), search_path))),
            redirect.ORIGINAL: str(self.root),
            redirect.COPY: str(self.copy),
            "PYTHONDONTWRITEBYTECODE": "1",  # a compiled file can outlive an edit made within the same second
            "UV_NO_SYNC": "1",  # `uv run` would install the copy into the user's environment
        }

    def moved(self, text: str) -> str:
        """`text` with the copy's path in place of the project's."""
        return re.sub(rf"(?<![\w./-]){re.escape(str(self.root))}(?![\w.-])", lambda _: str(self.copy), text)

    def relative(self, text: str) -> str:
        """`text` without the copy's random path, so that the same fault reads the same each time."""
        return text.replace(f"{self.copy}/", "").replace(str(self.copy), ".")

    def _restore(self, name: str) -> None:
        path = self.copy / name
        if stat.S_ISDIR(self._at_first[name][0]):
            path.mkdir(exist_ok=True)
        elif name in self._links:
            path.unlink(missing_ok=True)
            path.symlink_to(self._links[name])
        elif name in self.sources:
            original = File.at(self._base / name)
            if File.at(path) != original:
                put(path, original)  # with a new time, so that a build tool sees it
        else:
            path.unlink(missing_ok=True)
            if (self.root / name).is_file():
                shutil.copy2(self.root / name, path)

    def _scan(self) -> dict[str, _Stamp]:
        """Return a stamp for each path in the copy. It includes the ctime, which no program can set back."""
        found: dict[str, _Stamp] = {}
        pending = [""]
        while pending:
            prefix = pending.pop()
            with os.scandir(self.copy / prefix) as entries:
                for entry in entries:
                    name = prefix + entry.name
                    if name == ".git":
                        continue
                    info = entry.stat(follow_symlinks=False)
                    found[name] = (info.st_mode, info.st_ino, info.st_size, info.st_ctime_ns)
                    if stat.S_ISDIR(info.st_mode):
                        found[name] = (stat.S_IFDIR, 0, 0, 0)
                        pending.append(f"{name}/")
        return found
