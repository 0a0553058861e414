"""Actors make the attempts. Any function from a brief to an output is one too."""

from reflexion.actors.mcp import MCP
from reflexion.actors.player import Player
from reflexion.actors.prompt import Prompt
from reflexion.actors.react import ReAct
from reflexion.actors.supervisor import Supervisor

__all__ = ["MCP", "Player", "Prompt", "ReAct", "Supervisor"]
