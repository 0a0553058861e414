"""The words by which texts are matched."""

import re
import unicodedata
from functools import lru_cache

from reflexion.parsing import english

_WORD = re.compile(r"[^\W_]+(?:'[a-z]{1,2}\b)?")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_LONGEST = 4000  # characters; a task's kind shows in its start


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    """Strip a word's ending, just enough that "dates", "dated" and "date" become the same."""
    word = re.sub(r"(?<=..)(?:ies|ied)$", "y", word.removesuffix("'s"))
    return re.sub(r"(?<=...)(?:ings?|ed|es|e|(?<![su])s)$", "", word)


# Words that say little about what a task is about. They still count a little, so that they can be searched for.
COMMON = frozenset(map(_stem, english.SAID_IN_ANY_TASK.split()))


def terms(text: str) -> set[str]:
    """Return the stems in `text`. A script without spaces gives each character and each pair of characters."""
    text = unicodedata.normalize("NFKC", text[:_LONGEST]).replace("’", "'")
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text).casefold()
    pieces = {run[i : i + size] for run in _UNSPACED.findall(text) for size in (1, 2) for i in range(len(run))}
    return pieces | set(map(_stem, _WORD.findall(_UNSPACED.sub(" ", text))))


def is_english_prose(text: str) -> bool:
    """Whether enough of its words are the common ones of English."""
    words = [_stem(word) for word in _WORD.findall(text[:_LONGEST].casefold())]
    return 6 * sum(word in COMMON for word in words) > len(words)
