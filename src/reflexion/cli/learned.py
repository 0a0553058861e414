"""Printing what a run or a batch has learned, and why any rule was not learned."""

from collections import Counter

from rich.console import Console

from reflexion.cli.terminal import styled
from reflexion.core.result import Result
from reflexion.core.text import plural, shorten, words

_MOST_LESSONS = 10
_MOST_REASONS = 5
_MOST_KEPT = 1000  # so that a batch of any length takes the same memory


class Learned:
    """Collects what runs have learned, and prints a summary of it."""

    def __init__(self) -> None:
        self._lessons: dict[str, str] = {}
        self._refusals: Counter[tuple[str, str]] = Counter()  # by reason and rule
        self._runs = 0
        self._failed_runs = 0
        self._mended_runs = 0
        self._examples = 0

    def add(self, result: Result) -> None:
        self._runs += 1
        self._failed_runs += not result.passed
        self._mended_runs += result.passed and len(result.trials) > 1
        self._examples += result.example_id is not None
        for lesson in result.learned:
            if lesson.id in self._lessons or len(self._lessons) < _MOST_KEPT:
                self._lessons[lesson.id] = lesson.text
        for refusal in result.not_learned:
            rule = refusal.text
            if (refusal.reason, rule) not in self._refusals and len(self._refusals) >= _MOST_KEPT:
                rule = ""
            self._refusals[refusal.reason, rule] += 1

    def print(self, console: Console) -> None:
        texts = list(self._lessons.values())
        for text in texts[:_MOST_LESSONS]:
            console.print(styled(f"Learned: {shorten(text, 300)}", "magenta"))
        if len(texts) > _MOST_LESSONS:
            console.print(styled(f"... and {len(texts) - _MOST_LESSONS:,} more: reflexion lessons list", "magenta"))
        for line in self._not_learned():
            console.print(styled(line))
        if self._examples:
            console.print(styled(f"Kept {plural(self._examples, 'example')} for later tasks.", "magenta"))
        elif self._runs and not texts and not self._refusals:
            console.print(styled(f"Nothing was learned: {self._why_nothing()}.", "dim"))

    def _not_learned(self) -> list[str]:
        """Return a line for each of the commonest reasons. A rule that another fix did teach is left out."""
        learned = [words(text) for text in self._lessons.values()]
        reasons: Counter[str] = Counter()
        rules: dict[str, str] = {}  # one for each reason
        for (reason, rule), count in self._refusals.items():
            if words(rule) not in learned:
                reasons[reason] += count
                rules[reason] = rule or rules.get(reason, "")
        return [_refusal(reason, count, rules[reason]) for reason, count in reasons.most_common(_MOST_REASONS)]

    def _why_nothing(self) -> str:
        if self._mended_runs:
            return "no fix held a new rule"
        if self._failed_runs:
            return "no attempt was confirmed to mend a failure"
        return "there was no failure to learn from"


def _refusal(reason: str, count: int, rule: str) -> str:
    times = ""
    if count > 1:
        times = f" ({plural(count, 'time')})"
    if rule:
        return f"Not learned{times}, since {reason}: {rule}"
    return f"Not learned{times}: {reason}."
