"""A failed attempt and a later one: which complaints the later one is confirmed to meet, and by which change."""

import re
from collections.abc import Callable

from reflexion.core.terms import COMMON, terms
from reflexion.core.values import Trial
from reflexion.memory.admission.complaints import complaints, shape
from reflexion.memory.admission.fixes import Fix, bare, field_name, fields, fixes, mentions, naming


class Pair:
    """Its texts are redacted first, so that nothing derived from them can hold a secret."""

    def __init__(self, failed: Trial, fixed: Trial, redact: Callable[[str], str]) -> None:
        self.failed, self.fixed, self._redact = failed, fixed, redact
        self.task, self.wrong, self.right = map(redact, (failed.task.prompt, failed.attempt.text, fixed.attempt.text))
        self.names = frozenset(map(field_name, fields(self.wrong) | fields(self.right)))
        self.complaints = complaints(redact(failed.verdict.feedback))
        self.changes = fixes(self.wrong, self.right)

    def topic(self, complaint: str) -> str:
        return shape(complaint, self.wrong, self.names)

    def mended(self) -> list[str]:
        """That a complaint is gone is not enough, for the check may have stopped sooner, as at an answer that is not
        JSON. It must have passed, scored higher, or got as far as another of the old complaints."""
        before, after = self.failed.verdict, self.fixed.verdict
        if after.passed:
            return self.complaints
        later = {shape(one, self.right, self.names): one for one in complaints(self._redact(after.feedback))}
        old = set(map(self.topic, self.complaints))
        if not later or not (after.score > before.score or (after.score == before.score and old & later.keys())):
            return []
        left = set(later)
        if before.checks and after.checks:  # feedback may list only the first few failures
            passing = {check.name for check in after.checks if check.passed}
            unproven = "\n".join(check.feedback for check in before.checks if check.name not in passing)
            left |= set(map(self.topic, complaints(self._redact(unproven))))
        new = [complaint for topic, complaint in later.items() if topic not in old]
        return [one for one in self.complaints if self.topic(one) not in left and not self._wrong_anew(one, new)]

    def fix_for(self, complaint: str) -> Fix | None:
        """The change that the complaint is about: the field that it names first, or else the value that it quotes."""
        if named := [(found.start(), fix) for fix in self.changes if (found := naming(complaint, fix.field))]:
            return min(named, key=lambda pair: pair[0])[1]
        quoted = [fix for fix in self.changes if any(_quotes(complaint, value) for value in (fix.wrong, fix.right))]
        if not quoted and len(self.changes) == len(self.complaints) == 1 and self.changes[0].field:
            return self.changes[0]
        return quoted[0] if len(quoted) == 1 else None

    def _wrong_anew(self, complaint: str, new: list[str]) -> bool:
        """Whether a new complaint is about the same thing, as "too high" is after "too low"."""
        if (fix := self.fix_for(complaint)) and fix.field:
            return any(naming(other, fix.field) for other in new)
        words = terms(complaint) - COMMON
        return any(2 * len(words & terms(other)) >= len(words) for other in new)


def _quotes(complaint: str, value: str) -> bool:
    value = bare(value).rstrip(".,;!")
    return (len(value) > 2 or bool(re.fullmatch(r"\d\d", value))) and mentions(complaint, value)
