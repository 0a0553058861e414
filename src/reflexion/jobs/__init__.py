"""The job file: one TOML description of a loop, from which every front end builds the same objects."""

import importlib
from typing import TYPE_CHECKING

from reflexion.jobs.job import Job
from reflexion.jobs.loading import load

__all__ = ["Job", "Runtime", "build", "embedder", "example_limits", "fix", "load"]

# These need the store's and the memory's libraries. Reading a job does not, so that a mistake in one shows at once.
if TYPE_CHECKING:
    from reflexion.jobs.building import build, embedder, example_limits, fix
    from reflexion.jobs.runtime import Runtime
else:

    def __getattr__(name: str) -> object:
        if name == "Runtime":
            return importlib.import_module("reflexion.jobs.runtime").Runtime
        if name in __all__:
            return getattr(importlib.import_module("reflexion.jobs.building"), name)
        raise AttributeError(f"module 'reflexion.jobs' has no attribute {name!r}")
