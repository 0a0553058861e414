"""Telling words that say something from words that would fit any failure."""

import re

from reflexion.core.text import words
from reflexion.parsing import english

_GENERIC = frozenset(english.SAID_OF_ANY_FAILURE.split())
_OPERATOR = re.compile(r"[-+*/%<>=!]{1,3}(?=\s|[.,`]|$)(?<!\w!)")


def substance(text: str) -> set[str]:
    """Return the words and operators in `text` that are specific."""
    specific_words = set(words(text)) - _GENERIC
    return specific_words | set(_OPERATOR.findall(text))
