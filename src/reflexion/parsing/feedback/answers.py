"""A task with its rejected and its accepted answer, and which words belong to that task alone."""

import difflib
import json
import re
from dataclasses import dataclass
from functools import cached_property

from reflexion.parsing.feedback import pieces

_KEY = re.compile(r'"([^"\n]{1,80})"\s*:')
_FIELD = re.compile(rf'{_KEY.pattern}\s*("[^"\n]*"|[\w.+-]+)')
_MOST_WORDS = 2000  # difflib's time is quadratic in this
_SHORT_ANSWER = 4  # words


@dataclass(frozen=True)
class Answers:
    """A task with its rejected and accepted answers. It tells which words and values are specific to that task."""

    task: str
    rejected: str
    accepted: str = ""

    @cached_property
    def keys(self) -> set[str]:
        """The names of the answers' fields, which are the same from task to task."""
        return set(_KEY.findall(f"{self.rejected[: pieces.LONGEST]}\n{self.accepted[: pieces.LONGEST]}"))

    @cached_property
    def changed_keys(self) -> set[str]:
        """The names of the fields that the fix added or gave another value."""
        before = _FIELD.findall(self.rejected[: pieces.LONGEST])
        after = _FIELD.findall(self.accepted[: pieces.LONGEST])
        return {key for key, _ in set(after) - set(before)}

    @cached_property
    def names_in_task(self) -> set[str]:
        """The names in the task. A word that starts a sentence counts only if an answer uses it as a name."""
        answers = f"{self.rejected[: pieces.LONGEST // 2]}\n{self.accepted}"
        taken_over = pieces.names(answers) & set(pieces.words(self.task))
        named = {name for name in pieces.names(self.task) if not pieces.is_caseless(name)}
        return (named | taken_over) - self.keys

    @cached_property
    def names_in_rejected(self) -> set[str]:
        return {name for name in pieces.names(self.rejected) if not pieces.is_caseless(name)} - self.keys

    @cached_property
    def is_json(self) -> bool:
        try:
            return isinstance(json.loads(self.accepted), dict | list)
        except (ValueError, RecursionError):
            return False

    @cached_property
    def corrected_values(self) -> set[str]:
        """The words that may be this task's right answer: new values in JSON, and names that replaced other words.

        In an answer of a few words, any word may be such a name. Words that the fix only added to a text do not count.
        """
        old = pieces.words(self.rejected)[:_MOST_WORDS]
        new = pieces.words(self.accepted)[:_MOST_WORDS]
        if self.is_json:
            return set(new) - set(old) - self.keys
        replacing: set[str] = set()
        without_case = difflib.SequenceMatcher(None, [*map(str.casefold, old)], [*map(str.casefold, new)])
        for change, _, _, start, end in without_case.get_opcodes():
            if change != "insert":
                replacing.update(new[start:end])
        replacing -= set(old)
        if len(new) <= _SHORT_ANSWER:
            return replacing
        return replacing & pieces.names(f"x {self.accepted}")

    @cached_property
    def dropped_values(self) -> set[str]:
        """The words of the values that the rejected answer took from the task, and the accepted one does not have."""
        values = (pieces.unquoted(value) for _, value in _FIELD.findall(self.rejected[: pieces.LONGEST]))
        dropped = [value for value in values if pieces.count(value, self.task)]
        return set(pieces.words(" ".join(dropped))) - set(pieces.words(self.accepted))

    @cached_property
    def rejected_lines(self) -> set[str]:
        return _lines(self.rejected)

    @cached_property
    def accepted_lines(self) -> set[str]:
        return _lines(self.accepted)

    @cached_property
    def removed_lines(self) -> set[str]:
        return self.rejected_lines - self.accepted_lines

    def is_measure(self, number: str) -> bool:
        """Whether `number` is a length of the rejected answer. A single digit never is, as it may match by chance."""
        return len(number) > 1 and number in map(str, _lengths(self.rejected))

    def is_limit(self, number: str) -> bool:
        """Whether the fix took the answer's length from one side of `number` to the other."""
        if not number.isdecimal() or len(number) > 9:
            return False
        pairs = zip(_lengths(self.rejected), _lengths(self.accepted), strict=True)
        return any(old > int(number) >= new or old < int(number) <= new for old, new in pairs)

    def was_found(self, value: str) -> bool:
        """Whether a `value` that the check quotes is one that it found in the answer, rather than one that it wants."""
        if value in self.keys:
            return False
        if f'"{value}"' in self.accepted and f'"{value}"' not in self.rejected:
            return False
        in_rejected = pieces.count(value, self.rejected)
        if in_rejected > pieces.count(value, self.accepted):
            return True
        return bool(in_rejected and pieces.count(value, self.task))

    def is_echoed_by(self, line: str) -> bool:
        """Whether a line of the check's output only shows a line of either answer."""
        shown = line.lstrip("0123456789|>+- \t").strip()
        return any(text in self.rejected_lines or text in self.accepted_lines for text in (line.strip(), shown))


def _lengths(text: str) -> tuple[int, int, int]:
    """Return the number of characters, the number of words, and the length of the longest line."""
    return len(text), len(text.split()), max(map(len, text.splitlines()), default=0)


def _lines(text: str) -> set[str]:
    """Return the distinct lines without a leading + or -, since the answer of `fix` is a diff."""
    lines = (re.sub(r"^[+-](?![+-])", "", line).strip() for line in text[: pieces.LONGEST].splitlines())
    return set(lines) - {""}
