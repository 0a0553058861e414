"""Comparing a short answer with the right one."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Any

from reflexion.core.errors import InputError
from reflexion.core.replies import final_answer, sentences
from reflexion.core.text import as_text, shorten
from reflexion.core.values import Attempt, Check, Task, Verdict

_NUMBER = re.compile(
    r"(?P<sign>-?)[$€£¥]?(?P<value>(?:(?:\d{1,3}(?:,\d{3}){1,20}|\d{1,100})(?:\.\d{1,100})?|\.\d{1,100})(?:e[-+]?\d{1,3})?)"
    r"(?:/(?P<under>[1-9]\d{0,100}))?(?: ?(?P<scale>k|thousand|million|billion))?%?"
)
_SCALES = {None: 1, "k": 10**3, "thousand": 10**3, "million": 10**6, "billion": 10**9}
# A number with all that is joined to it, as in "x^2", "3-5" or "10:30", so that no part is taken for the whole.
_EXPRESSION = re.compile(
    r"(?<![\w^])(?:[a-z]{1,9}[(^])?-?[$€£¥]?\.?\d(?:[\d^]|(?:[.,:/e]|, | ?[-+*/] ?| )(?=\d)|e-)*+"
    r"(?:k\b| (?:thousand|million|billion)\b)?"
)
_HEDGE = re.compile(r"\b(?:or|not|between|than|at least|at most)\b|n't\b|[<>]")
_EDGES = "\"'`*_.,;:!?()[]{}“”‘’。"


@dataclass(frozen=True)
class Exact:
    """Passes when the output's final answer equals `expected`, or by default the task's `target`.

    Case, spacing, surrounding punctuation and a leading article do not count, and numbers are compared by value. The
    score is the overlap of the words. The feedback never quotes what was expected.
    """

    expected: Any = field(default=None, repr=False)
    kind = ""  # it has no rules that one task could teach the next

    async def prepare(self, task: Task) -> None:
        self._wanted(task)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        wanted, answer = self._wanted(task), final_answer(attempt.text)
        if _words(wanted) in (_words(answer), _words(attempt.text)):
            return Verdict(True)
        shown = f'The answer "{shorten(answer, 200)}"'
        # A leading zero marks a code, such as a postcode, and not a quantity.
        if (number := _NUMBER.fullmatch(_fold(wanted).rstrip("."))) and not re.match(r"0\d", number["value"]):
            found = _number_in(answer)
            if found == _value(number):
                return Verdict(True)
            if found is None:
                return _wrong(answer, 0, f"{shown} is not one number.", "Answer with one number.")
            return _wrong(answer, 0, f"{shown} is wrong.")
        given, right = Counter(_words(answer)), Counter(_words(wanted))
        overlap = 2 * (given & right).total() / (given + right).total()
        rule = "Give the answer alone, with no explanation." if given.total() > 3 * right.total() + 3 else ""
        return _wrong(answer, min(overlap, 0.9), f"{shown} is wrong. {rule}".strip(), rule)

    def _wanted(self, task: Task) -> str:
        wanted = as_text(task.target if self.expected is None else self.expected)
        if not wanted.strip():
            raise InputError("there is no answer to compare with; give the expected text, or the task a target")
        return wanted


def _wrong(answer: str, score: float, feedback: str, rule: str = "") -> Verdict:
    return Verdict(False, score, checks=[Check("answer", False, feedback, rule=rule, found=answer[:2000] or '""')])


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("−", "-").replace("–", "-").replace("’", "'").strip()


def _words(text: str) -> list[str]:
    # The point in ".5" is no punctuation.
    parts = re.sub(r"(?<![\w.])\.(?=\d)", "0.", _fold(text)).split()
    words = [word for part in parts if (word := part.strip(_EDGES))] or parts
    return words[1:] if len(words) > 1 and words[0] in ("a", "an", "the") and parts[0].isalpha() else words


def _number_in(answer: str) -> Fraction | None:
    """The number that `answer` ends on, unless its sentence hedges."""
    for sentence in map(_fold, reversed(sentences(answer[-2000:]))):
        sentence = re.sub(r" \([^()]*\)|(?<=[a-z]m)\^[23]|(?<=\bm)\^[23]", "", sentence)  # asides, and units
        sentence = (
            re.split(r"(?<=\w),? (?:because|since|which|as)\b", sentence)[0]
            if re.match(r"\W*\d", sentence)
            else sentence
        )
        if expressions := _EXPRESSION.findall(sentence):
            number = _NUMBER.fullmatch(expressions[-1])
            return _value(number) if number and not _HEDGE.search(sentence) else None
    return None


def _value(number: re.Match[str]) -> Fraction:
    value = Fraction(Decimal(number["sign"] + number["value"].replace(",", "")))
    return value * _SCALES[number["scale"]] / int(number["under"] or 1)
