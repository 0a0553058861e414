"""Comparing a short answer with the right one."""

import ast
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from reflexion.core.errors import InputError
from reflexion.core.limits import parse_json
from reflexion.core.text import as_text, plain, shorten
from reflexion.core.values import Attempt, Check, Task, Verdict
from reflexion.evaluators.quantities import last_quantity_in, quantity_of
from reflexion.parsing.replies import final_answer, json_text

_WORKED_SOLUTION = re.compile(r"(?:\A|\s)#### *\S[^\n]*\s*\Z|\\boxed\{")
_QUOTES = "\"'`*_“”‘’"
_BRACKETED_WORD = re.compile(r"[(\[{]([^\s,()\[\]{}]+)[)\]}]")
_ENDING = re.compile(r"(?:[.,;:?。]|(?<!\d)!)+\Z")
_LONGEST_LIST = 20_000  # characters


@dataclass(frozen=True)
class Exact:
    """Passes when the output's final answer equals `expected`, or by default the task's `target`.

    Case, spacing, surrounding punctuation and a leading article do not count. Numbers and JSON are compared by value.
    A list of texts gives several accepted answers. The score is the overlap of the words. The feedback never quotes
    what was expected.
    """

    expected: Any = field(default=None, repr=False)
    kind = ""  # it has no rules that one task could teach the next

    async def prepare(self, task: Task) -> None:
        self._target(task)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        target = self._target(task)
        if isinstance(target, list | dict) and _same_data(_data_in(attempt.text), target):
            return Verdict(True)
        verdicts = [_compare(attempt.text, wanted) for wanted in _accepted(target)]
        if not verdicts:
            return _wrong(attempt.text, 0, f'The answer "{shorten(attempt.text, 200)}" is wrong.')
        return max(verdicts, key=lambda verdict: verdict.score)

    def _target(self, task: Task) -> Any:
        """Return the expected answer. Text that holds a list or an object is parsed.

        A cell of a table holds those as text, either in JSON or as Python prints them.
        """
        target = plain(task.target if self.expected is None else self.expected)
        if not as_text(target).strip():
            raise InputError("there is no answer to compare with; give the expected text, or the task a target")
        if isinstance(target, str) and target.lstrip().startswith(("[", "{")):
            with suppress(ValueError):
                return parse_json(target)
            if target.startswith("['") and "' '" not in target and len(target) < _LONGEST_LIST:
                with suppress(ValueError, SyntaxError, TypeError):
                    return plain(ast.literal_eval(target))
        return target


def _accepted(target: Any) -> list[str]:
    """Return the texts that count as a right answer.

    An object, or a list with anything but text in it, gives none: it is data, and one item alone must not pass.
    """
    if isinstance(target, dict):
        return []
    if not isinstance(target, list):
        target = [target]
    elif not all(isinstance(one, str) for one in target):
        return []
    texts = [as_text(one) for one in target]
    return [final_answer(text) if _WORKED_SOLUTION.search(text) else text for text in texts if text.strip()]


def _data_in(output: str) -> Any:
    with suppress(ValueError):
        return parse_json(json_text(output))
    return None


def _same_data(found: Any, wanted: Any) -> bool:
    """Return whether two JSON values are equal. Unlike `==`, this tells true from 1."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        return found.keys() == wanted.keys() and all(_same_data(found[key], wanted[key]) for key in wanted)
    if isinstance(found, list) and isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(_same_data, found, wanted))
    return bool(found == wanted) and isinstance(found, bool) == isinstance(wanted, bool)


def _compare(output: str, wanted: str) -> Verdict:
    """Compare the final answer in `output` with `wanted`: as quantities if both are, and otherwise as words."""
    answer = final_answer(output)
    shown = f'The answer "{shorten(answer, 200)}"'
    number = quantity_of(_normalized(wanted))
    found = None
    if number:
        found = last_quantity_in(_normalized(answer))
    if number and found:
        if found.answers(number):
            return Verdict(True)
        return _wrong(answer, 0, f"{shown} is wrong.")
    if _words(wanted) in (_words(answer), _words(output)):
        return Verdict(True)
    if number and not number.unit:
        return _wrong(answer, 0, f"{shown} is not one number.", "Answer with one number.")
    given = Counter(_words(answer))
    right = Counter(_words(wanted))
    overlap = 2 * (given & right).total() / (given + right).total()
    rule = ""
    if given.total() > 3 * right.total() + 3:
        rule = "Give the answer alone, with no explanation."
    return _wrong(answer, min(overlap, 0.9), f"{shown} is wrong. {rule}".strip(), rule)


def _wrong(answer: str, score: float, feedback: str, rule: str = "") -> Verdict:
    return Verdict(False, score, checks=[Check("answer", False, feedback, rule=rule, found=answer[:2000] or '""')])


def _normalized(text: str) -> str:
    """Replace Unicode variants of digits and signs with plain ones.

    Superscripts, subscripts and fractions are set apart first, or 3² would become 32.
    """
    text = re.sub(r"[²³¹\u2070\u2074-\u207b]+", r"^\g<0>", text)
    if re.search(r"\d[\u2080-\u2089]", text):
        text = re.sub(r"[\u2080-\u2089]+", r"_\g<0>", text)
    text = re.sub(r"(?<=\d)(?=[¼-¾\u2150-\u215e])", " ", text)
    text = unicodedata.normalize("NFKC", text).strip()
    for mark, usual in (("\u2212", "-"), ("\u2013", "-"), ("\u2044", "/"), ("\u2019", "'")):
        text = text.replace(mark, usual)
    return re.sub(r"\A\$([^$]+)\$\.?\Z", r"\1", text)  # the dollar signs around a formula


def _words(text: str) -> list[str]:
    """Return the words of `text` in lower case, without punctuation or a leading article."""
    parts = _normalized(text).casefold().split()
    words = [word for word in map(_bare, parts) if word] or parts
    has_article = len(words) > 1 and parts[0] in ("a", "an", "the")
    if has_article:
        return words[1:]
    return words


def _bare(word: str) -> str:
    """Strip the punctuation around `word`. A leading dot stays, as in ".NET", and so does a bracket of an interval."""
    word = _ENDING.sub("", _ENDING.sub("", word).strip(_QUOTES))
    bracketed = _BRACKETED_WORD.fullmatch(word)
    if bracketed:
        return bracketed[1]
    return word
