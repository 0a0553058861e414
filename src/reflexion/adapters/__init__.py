"""Adapters: an agent that you already have, as an actor. Each agent's library is imported only when it is used."""

from reflexion.adapters.langgraph import LangGraph
from reflexion.adapters.openai_agents import OpenAIAgents
from reflexion.adapters.pydantic_ai import PydanticAI
from reflexion.adapters.shell import Shell

__all__ = ["LangGraph", "OpenAIAgents", "PydanticAI", "Shell"]
