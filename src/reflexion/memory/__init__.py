"""Lessons: what a check has confirmed, kept for later tasks for as long as outcomes show that it helps."""

from reflexion.memory import embedders
from reflexion.memory.lesson import StoredLesson
from reflexion.memory.lessons import Lessons

__all__ = ["Lessons", "StoredLesson", "embedders"]
