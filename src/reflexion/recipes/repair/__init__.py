"""Mending a repository whose check fails, in a copy of it."""

from reflexion.recipes.repair.patch import Patch
from reflexion.recipes.repair.recipe import fix

__all__ = ["Patch", "fix"]
