"""Splitting a failed verdict into complaints, each with digests by which it is recognised when it comes again."""

import hashlib
import re
from dataclasses import dataclass

from reflexion.core.values import Check, Trial, Verdict
from reflexion.parsing.feedback import pieces
from reflexion.parsing.feedback.answers import Answers
from reflexion.parsing.reports import read_report

_MOST = 60
_LONGEST_LINE = 1000
_MOST_LINES = 400


@dataclass(frozen=True)
class Complaint:
    """One thing that a verdict objects to: a failed `check`, or else one line of the feedback.

    `shape` is the same for complaints that differ only in their values. `topic` is narrower: it also holds the values
    that the check asks for.
    """

    text: str
    shape: str
    topic: str
    check: Check | None = None

    @property
    def is_finding(self) -> bool:
        """Whether this comes from a check that names its rule."""
        return bool(self.check and self.check.rule)


def complaints_of(trial: Trial, answers: Answers | None = None) -> list[Complaint]:
    """Return the check's complaints about this attempt. An attempt without an output has none."""
    if trial.attempt.output is None:
        return []
    return complaints_in(trial.verdict, answers or Answers(trial.task.prompt, trial.attempt.text))


def complaints_in(verdict: Verdict, answers: Answers) -> list[Complaint]:
    """Return a verdict's complaints, one for each topic: from its failed checks, or else from its feedback."""
    failed = verdict.failed_checks[:_MOST_LINES]
    found = []
    for check in failed:
        found += _of_check(check, answers)
    if not failed:
        found = _of_text(verdict.feedback, answers)
    distinct: dict[str, Complaint] = {}
    for complaint in found:
        distinct.setdefault(complaint.topic, complaint)
    return list(distinct.values())[:_MOST]


def lines_of(text: str, answers: Answers) -> list[str]:
    """Return the lines of `text` that have letters, and do not merely echo a line of an answer."""
    lines = (line[:_LONGEST_LINE].strip() for line in text.splitlines()[:_MOST_LINES])
    return [line for line in lines if re.search(r"[^\W\d_]", line) and not answers.is_echoed_by(line)]


def shape_of(line: str, answers: Answers) -> str:
    """Return a digest of `line` that does not depend on the values in it."""
    return _digest(_masked(line, answers, keep_wanted=False))


def in_words(rule: str) -> bool:
    """Whether a check's `rule` is a statement, and not a code."""
    return " " in rule.strip() or not rule.isascii()


def _of_check(check: Check, answers: Answers) -> list[Complaint]:
    if check.rule:
        return [_of_finding(check)]
    if check.found and 2 * len(check.found) >= len(answers.rejected.strip()) and check.found in answers.rejected:
        return []  # all that it says is that this answer is wrong
    text = check.message[:_LONGEST_LINE]
    if check.name in text.partition("\n")[0] or check.found:  # a test, which fails in other words each time
        topic = _digest(_masked(text, answers, keep_wanted=True))
        return [Complaint(text, shape_of(check.name, answers), topic, check)]
    if "\n" in check.message:
        return _of_text(check.message, answers)
    return [_of_line(text, answers, check)]


def _of_finding(check: Check) -> Complaint:
    """Return the complaint for a check that names its rule.

    A code is the same rule wherever it is found. A rule in words may differ from field to field, so its path counts.
    """
    place = ""
    if in_words(check.rule):
        place = re.sub(r"\[\d+\]", "[]", check.path)
    topic = _digest(f"rule {place} {check.rule}")
    return Complaint(check.message[:_LONGEST_LINE], topic, topic, check)


def _of_text(text: str, answers: Answers) -> list[Complaint]:
    reported = [check for check in read_report(text) if not check.passed]
    if reported:
        return [_of_finding(one) if one.rule else _of_line(one.message, answers, one) for one in reported]
    return [_of_line(line, answers) for line in lines_of(text, answers)]


def _of_line(line: str, answers: Answers, check: Check | None = None) -> Complaint:
    return Complaint(line, shape_of(line, answers), _digest(_masked(line, answers, keep_wanted=True)), check)


def _masked(line: str, answers: Answers, *, keep_wanted: bool) -> str:
    """Return the words of `line` with each value replaced by 0.

    With `keep_wanted`, a quoted value stays if it is in neither the task nor the answer, since the check asks for it.
    """

    def quotation(match: re.Match[str]) -> str:
        value = match[0][1:-1]
        is_wanted = not pieces.count(value, answers.rejected) and not pieces.count(value, answers.task)
        if value in answers.keys or (keep_wanted and is_wanted):
            return value
        return "0"

    own = answers.names_in_task | answers.names_in_rejected
    bare = re.sub(r"0x[0-9a-f]+", "0", pieces.QUOTED.sub(quotation, line))
    masked = ("0" if word in own or word[0].isdigit() else word for word in pieces.words(bare))
    return re.sub(r"0(?: 0)+", "0", " ".join(masked))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
