"""Adapters turn an agent that you already have into an actor. An agent's library is imported only when it is used."""

from reflexion.adapters.dspy import DSPy
from reflexion.adapters.langgraph import LangGraph
from reflexion.adapters.openai_agents import OpenAIAgents
from reflexion.adapters.pydantic_ai import PydanticAI
from reflexion.adapters.shell import Shell
from reflexion.adapters.smolagents import Smolagents

__all__ = ["DSPy", "LangGraph", "OpenAIAgents", "PydanticAI", "Shell", "Smolagents"]
