"""Makes Python import the copy of a project that is installed in editable mode, and not the original.

The check's own Python loads this file as `sitecustomize`, so it keeps to the standard library of any Python 3.8 or
newer.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

ORIGINAL = "REFLEXION_FIX_ORIGINAL"
COPY = "REFLEXION_FIX_COPY"


def _moved(path: str) -> str:
    """Return the place in the copy for a path in the original project. Other paths are returned unchanged."""
    real = os.path.realpath(path)
    original = os.environ[ORIGINAL]
    inside = real == original or real.startswith(original + os.sep)
    twin = os.environ[COPY] + real[len(original) :]
    # What the copy only links to, such as the environment itself, stays where it is.
    if path and inside and os.path.realpath(twin) != real:
        return twin
    return path


class _Finder:
    """Redirects whatever another finder finds to the copy, since some editable installs add a finder and not a path."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.has_location and spec.origin and _moved(spec.origin) != spec.origin:
            return importlib.util.spec_from_file_location(name, _moved(spec.origin))
        return spec


def _load_the_one_that_this_hides() -> None:
    """Run the environment's own `sitecustomize`, which this file shadows."""
    rest = [path for path in sys.path if Path(path) != Path(__file__).parent]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", rest)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    if ORIGINAL in os.environ:
        sys.path[:] = map(_moved, sys.path)
        sys.meta_path.insert(0, _Finder())
    _load_the_one_that_this_hides()
