"""Choosing which of the recalled lessons go into a prompt, and their wording."""

import re
from collections.abc import Iterable

from reflexion.memory.lesson import QUOTED, StoredLesson
from reflexion.parsing.feedback import pieces
from reflexion.parsing.terms import COMMON, terms
from reflexion.settings.lessons import Policy

NEGATION = re.compile(r"\b(?:no|not|never|avoid|without|cannot)\b|n['\u2019]t\b", re.IGNORECASE)


def wording(lesson: StoredLesson, task: str) -> str:
    """Return the lesson's text for a prompt. Its example is included only if the task has the same input.

    Models otherwise copy the example's value into answers where it is wrong.
    """
    if lesson.example and pieces.count(pieces.unquoted(lesson.example.wrong), task):
        return lesson.text
    return lesson.rule


def select(ranked: Iterable[StoredLesson], task: str, k: int, tokens: int) -> list[StoredLesson]:
    """Return the first `k` lessons that fit within `tokens`, with no rule twice.

    A person may write a lesson that is longer than the default limit. Under that limit, one such lesson is included
    without counting its size.
    """
    limit = tokens
    has_room_for_a_long_one = tokens == Policy.tokens
    chosen: dict[object, StoredLesson] = {}
    for lesson in ranked:
        if len(chosen) == k:
            break
        size = tokens_of(wording(lesson, task))
        if size > limit and has_room_for_a_long_one:
            size = 0
            has_room_for_a_long_one = False
        outline = _outline(lesson.rule)
        if size <= tokens and outline not in chosen:
            chosen[outline] = lesson
            tokens -= size
    return list(chosen.values())


def tokens_of(rule: str) -> int:
    """Estimate the tokens of a rule as an item of a list."""
    return len(rule.encode()) // 4 + 2


def _outline(rule: str) -> tuple[object, ...]:
    """Return a key that is equal for rules that say the same.

    Negations, quoted values, operators and word order count, since rules that differ in them may be opposites.
    """
    content = tuple(stem for word in rule.split() for stem in sorted(terms(word) - COMMON))
    return content or rule, len(NEGATION.findall(rule)), *QUOTED.findall(rule), *re.findall(r"[<>=+*/]+", rule)
