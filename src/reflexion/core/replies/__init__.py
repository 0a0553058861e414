"""Finding the answer in a model's untidy reply."""

from reflexion.core.replies.auto import presented
from reflexion.core.replies.code import defines_something, python_code
from reflexion.core.replies.data import json_text
from reflexion.core.replies.ending import has_answered, has_json
from reflexion.core.replies.prose import final_answer, sentences, split_reasoning
from reflexion.core.replies.thinking import without_thinking
from reflexion.core.replies.vagueness import substance

__all__ = [
    "defines_something",
    "final_answer",
    "has_answered",
    "has_json",
    "json_text",
    "presented",
    "python_code",
    "sentences",
    "split_reasoning",
    "substance",
    "without_thinking",
]
