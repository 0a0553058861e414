"""The job file: one TOML description of a loop, from which every front end builds the same objects."""

from reflexion.jobs.build import build, embedder, example_limits, fix
from reflexion.jobs.job import Job, load
from reflexion.jobs.runtime import Runtime

__all__ = ["Job", "Runtime", "build", "embedder", "example_limits", "fix", "load"]
