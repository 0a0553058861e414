"""Which of the recalled lessons a prompt gets, and in what words."""

import re
from collections.abc import Iterable

from reflexion.memory.extract import pieces
from reflexion.memory.lesson import QUOTED, StoredLesson
from reflexion.memory.policy import Policy
from reflexion.parsing.terms import COMMON, terms

_NEGATION = re.compile(r"\b(?:no|not|never|avoid|without)\b|n't\b", re.IGNORECASE)


def wording(lesson: StoredLesson, task: str) -> str:
    """Models copy an example's value into answers where it is wrong. So only a task with the same input sees it."""
    if lesson.example and pieces.count(pieces.unquoted(lesson.example.wrong), task):
        return lesson.text
    return lesson.rule


def select(ranked: Iterable[StoredLesson], task: str, k: int, tokens: int) -> list[StoredLesson]:
    """The first `k` that fit within `tokens`, with no rule twice.

    A person may write a lesson that is longer than the default limit. One such is shown beside the others.
    """
    limit = tokens
    has_room_for_a_long_one = tokens == Policy.tokens
    chosen: dict[object, StoredLesson] = {}
    for lesson in ranked:
        if len(chosen) == k:
            break
        size = len(wording(lesson, task).encode()) // 4 + 2
        if size > limit and has_room_for_a_long_one:
            size = 0
            has_room_for_a_long_one = False
        if size <= tokens and chosen.setdefault(_outline(lesson.rule), lesson) is lesson:
            tokens -= size
    return list(chosen.values())


def _outline(rule: str) -> tuple[object, ...]:
    """Rules that differ in a negation, a value or the order of their words may be opposites."""
    content = tuple(stem for word in rule.split() for stem in sorted(terms(word) - COMMON))
    return content or rule, len(_NEGATION.findall(rule)), *QUOTED.findall(rule), *re.findall(r"[<>=+*/]+", rule)
