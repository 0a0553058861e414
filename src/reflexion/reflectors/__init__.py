"""Reflectors turn a failure into advice. Any function from trials to a str or None is one too."""

from reflexion.reflectors.auto import Auto
from reflexion.reflectors.critic import Critic
from reflexion.reflectors.feedback import Feedback
from reflexion.reflectors.panel import Panel
from reflexion.reflectors.retry import Retry
from reflexion.reflectors.rules import Rules

__all__ = ["Auto", "Critic", "Feedback", "Panel", "Retry", "Rules"]
