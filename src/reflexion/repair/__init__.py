"""Fixing a repository whose check fails. The work is done in a copy."""

from reflexion.repair.patch import Patch
from reflexion.repair.recipe import fix

__all__ = ["Patch", "fix"]
