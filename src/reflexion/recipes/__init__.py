"""Recipes: the parts put together, each as one call."""

from reflexion.recipes.critique import Revision, single_pass, writer_and_critic
from reflexion.repair.patch import Patch
from reflexion.repair.recipe import fix

__all__ = ["Patch", "Revision", "fix", "single_pass", "writer_and_critic"]
