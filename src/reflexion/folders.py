"""Where reflexion keeps its own files."""

import os
from pathlib import Path


def home() -> Path:
    """Return the folder for reflexion's data: REFLEXION_HOME, or else the user's data folder."""
    from platformdirs import user_data_path

    return Path(os.environ.get("REFLEXION_HOME") or user_data_path("reflexion", appauthor=False))


def downloads() -> Path:
    """Return the folder for downloaded files: REFLEXION_CACHE, or else the user's cache folder."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("REFLEXION_CACHE") or user_cache_path("reflexion", appauthor=False))


def make_private(file: Path) -> None:
    """Create `file`, unless it exists, so that only its owner can read it."""
    if not file.exists():
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)


def private_opener(path: str, flags: int) -> int:
    """An opener for `open(opener=)` that makes a new file readable only by its owner."""
    return os.open(path, flags, 0o600)
