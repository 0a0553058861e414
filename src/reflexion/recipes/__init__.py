"""Recipes: the parts put together, each as one call."""

from reflexion.recipes.critique import single_pass, writer_and_critic
from reflexion.recipes.repair import Patch, fix

__all__ = ["Patch", "fix", "single_pass", "writer_and_critic"]
