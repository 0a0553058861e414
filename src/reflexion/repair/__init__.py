"""Mending a repository whose check fails, in a copy of it."""

from reflexion.repair.patch import Patch
from reflexion.repair.recipe import fix

__all__ = ["Patch", "fix"]
