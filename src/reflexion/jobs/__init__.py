"""The job file: one TOML description of a loop, from which every front end builds the same objects."""

from reflexion.jobs.build import build, fix, learning, lessons, memory, outside
from reflexion.jobs.job import Job, load

__all__ = ["Job", "build", "fix", "learning", "lessons", "load", "memory", "outside"]
