"""The job file: one TOML description of a loop, from which every front end builds the same objects."""

from reflexion.jobs.build import build, embedder, example_limits, fix, learning, lessons, memory, outside
from reflexion.jobs.job import Job, load

__all__ = ["Job", "build", "embedder", "example_limits", "fix", "learning", "lessons", "load", "memory", "outside"]
