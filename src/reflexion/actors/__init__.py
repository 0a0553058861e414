"""Actors: what makes an attempt. Any function from a brief to an output is one too."""

from reflexion.actors.prompt import Prompt

__all__ = ["Prompt"]
