"""Marking a reflection by its words, with no model. The rules are for English."""

import re
from dataclasses import astuple, dataclass

from reflexion.bench.parts.examples import Pair
from reflexion.parsing.replies import substance

_CHANGE = re.compile(
    r"\b(?:instead|rather than|should|must|needs? to|to fix|try)\b|(?:^|[.,:;!] |\bto |\bby )(?:us|replac|chang|add"
    r"|remov|mov|writ|return|start|convert|assign|swap|call|set|put|divid|multipl|loop|wrap|drop|initiali[sz]|handl"
    r"|includ|compar|sort|giv|mak|keep|leav|avoid|modif|updat|check)(?:e|y|[a-z]?ing)?\b",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Marks:
    cause: bool
    specific: bool
    actionable: bool
    no_echo: bool

    @property
    def score(self) -> float:
        return sum(astuple(self)) / 4


def mark(reflection: str, pair: Pair, feedback: str) -> Marks:
    """Mark a reflection on `pair`.

    It is specific if it has a word of the output or the ideal reflection that the task lacks. It is an echo if less
    than a third of its words go beyond the task and the feedback.
    """
    said = substance(reflection)
    task = substance(pair.task)
    output = substance(pair.output)
    new = said - task - substance(feedback)
    return Marks(
        cause=_names_the_cause(reflection, pair, feedback),
        specific=bool(said & ((output | substance(pair.reflection)) - task)),
        actionable=bool(said and _CHANGE.search(reflection)),
        no_echo=len(new) >= max(len(said) / 3, 1),
    )


def _names_the_cause(reflection: str, pair: Pair, feedback: str) -> bool:
    """Whether the reflection has one of the pair's `cause` phrases.

    If the pair has none, it needs a third of the words that the ideal reflection adds to the task and the feedback.
    """
    if pair.cause:
        return any(_has(reflection, phrase) for phrase in pair.cause)
    ideal = substance(pair.reflection)
    telling = (ideal - substance(pair.task) - substance(feedback)) or ideal
    return len(substance(reflection) & telling) >= max(len(telling) / 3, 1)


def _has(text: str, phrase: str) -> bool:
    """Whether `text` has `phrase`, ignoring case and spacing.

    It must start at a word, and a number must match whole.
    """
    pattern = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", phrase)))
    if not pattern:
        return False
    if phrase[0].isalnum():
        pattern = r"(?<!\w)" + pattern
    if phrase[-1].isdigit():
        pattern += r"(?!\d)"
    return bool(re.search(pattern, text, re.IGNORECASE))
