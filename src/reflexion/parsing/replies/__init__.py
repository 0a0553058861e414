"""Finding the answer in a model's untidy reply."""

from reflexion.parsing.replies.auto import presented
from reflexion.parsing.replies.code import defines_something, python_code
from reflexion.parsing.replies.data import json_text
from reflexion.parsing.replies.ending import has_answered, has_json
from reflexion.parsing.replies.languages import language_of, suffix_of
from reflexion.parsing.replies.prose import final_answer, sentences, split_reasoning
from reflexion.parsing.replies.thinking import without_thinking
from reflexion.parsing.replies.vagueness import substance

__all__ = [
    "defines_something",
    "final_answer",
    "has_answered",
    "has_json",
    "json_text",
    "language_of",
    "presented",
    "python_code",
    "sentences",
    "split_reasoning",
    "substance",
    "suffix_of",
    "without_thinking",
]
