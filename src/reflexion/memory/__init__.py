"""Lessons and examples: what a check has confirmed, kept for later tasks for as long as outcomes show that it helps."""

from reflexion.memory import embedders
from reflexion.memory.answering import FromMemory
from reflexion.memory.examples.rows import StoredExample
from reflexion.memory.lesson import StoredLesson
from reflexion.memory.lessons import Lessons
from reflexion.memory.playbook import Playbook

__all__ = ["FromMemory", "Lessons", "Playbook", "StoredExample", "StoredLesson", "embedders"]
