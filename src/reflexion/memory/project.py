"""Finding the project that a program runs in."""

import os
from pathlib import Path

NO_REPOSITORY = "(no repository)"


def current_project() -> str:
    return project_of(Path.cwd())


def project_of(here: Path) -> str:
    """Return the folder of the git repository around `here`, or for a worktree its main checkout.

    This reads git's files, since the `git` command may be missing or may refuse another user's repository.
    """
    for folder in (here, *here.parents):
        if os.path.exists(folder / ".git"):  # noqa: PTH110  (pathlib raises for a folder that we may not read)
            return str(_main_checkout(folder))
    return NO_REPOSITORY


def _main_checkout(folder: Path) -> Path:
    marker = folder / ".git"
    if marker.is_dir():
        return folder
    private = folder / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
    pointer = private / "commondir"
    if not pointer.is_file():  # a submodule
        return folder
    common = (private / os.fsdecode(pointer.read_bytes()).strip()).resolve()
    if common.name == ".git":
        return common.parent
    return common
