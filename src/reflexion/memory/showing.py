"""Which of the recalled lessons a prompt gets, and in what words."""

import re
from collections.abc import Iterable

from reflexion.core.terms import COMMON, terms
from reflexion.memory.admission.fixes import mentions
from reflexion.memory.lesson import QUOTED, StoredLesson

_NEGATION = re.compile(r"\b(?:no|not|never|avoid|without)\b|n't\b", re.IGNORECASE)
_CASE = re.compile(r"Make sure that (?:not )?(?:\w+[.(])*(\w+)\(")
_EXAMPLE = re.compile(
    rf"(?:e\.g\.|such as|like|example|as in)[,:]? (?P<like>{QUOTED.pattern})"
    rf"|(?P<right>{QUOTED.pattern}),? (?:not|for|instead of) (?P<wrong>{QUOTED.pattern}|\w+)",
    re.IGNORECASE,
)


def wording(lesson: StoredLesson, task: str) -> str:
    """Models copy an example's value into answers where it is wrong. So only a task with the same input sees it."""
    return lesson.text if lesson.example and mentions(task, lesson.example.wrong) else lesson.rule


def select(ranked: Iterable[StoredLesson], task: str, k: int, tokens: int) -> list[StoredLesson]:
    """The first `k` that fit within `tokens`, with no rule twice."""
    chosen: list[StoredLesson] = []
    for lesson in ranked:
        size = len(wording(lesson, task).encode()) // 4 + 2
        if (case := _CASE.match(lesson.text)) and not mentions(task, case[1]):
            continue  # a test case of some other function
        if len(chosen) < k and size <= tokens and not any(_same_rule(lesson, other) for other in chosen):
            chosen.append(lesson)
            tokens -= size
    return chosen


def borrowed(shown: str, task: str, output: str) -> bool:
    """Whether `output` has an example's value from the text `shown`, although the task gave no cause for it."""
    return any(
        mentions(output, value) and not mentions(task, value) and not mentions(task, example["wrong"] or value)
        for example in _EXAMPLE.finditer(shown)
        for value in [example["like"] or example["right"]]
    )


def _same_rule(one: StoredLesson, other: StoredLesson) -> bool:
    if one.topic and one.topic == other.topic:
        return True
    # Rules that differ in a negation, a value or the order of their words may be opposites.
    return _outline(one.rule) == _outline(other.rule)


def _outline(rule: str) -> tuple[object, ...]:
    content = [stem for word in rule.split() for stem in sorted(terms(word) - COMMON)]
    return content or rule, len(_NEGATION.findall(rule)), QUOTED.findall(rule), re.findall(r"[<>=+*/]+", rule)
