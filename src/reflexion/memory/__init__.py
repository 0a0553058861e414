"""Memory across runs: lessons and examples that a check has confirmed, kept for later tasks while they help."""

from reflexion.memory import embedders
from reflexion.memory.answering import FromMemory
from reflexion.memory.examples.rows import StoredExample
from reflexion.memory.lesson import StoredLesson
from reflexion.memory.lessons import Lessons
from reflexion.memory.playbook import Playbook

__all__ = ["FromMemory", "Lessons", "Playbook", "StoredExample", "StoredLesson", "embedders"]
