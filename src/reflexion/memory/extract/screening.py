"""Rejecting rules that must not become lessons, whatever their source or language."""

import errno
import os
import re
from http import HTTPStatus

from reflexion.memory.extract import plain
from reflexion.memory.extract.draft import DraftRule
from reflexion.memory.extract.fixes import Fix
from reflexion.parsing.feedback import pieces
from reflexion.parsing.feedback.complaints import shape_of
from reflexion.redact import Redactor, is_private

LONGEST = 300  # characters of a learned rule
PRIVATE = "it holds a secret or a personal detail"
_COPIED_WORDS = 4
_CUT = re.compile(r"(?:\w\.\.\.| \.\.\.|…)\W*$|\[\.\.\.|[,:]$")
# What servers and the operating system say when a service is out of reach, whatever language the user's check speaks.
_OUTAGES = [
    *(status.phrase for status in HTTPStatus if status in (408, 429, 500, 502, 503, 504)),
    *("Connection refused", "Connection reset by peer", "Connection timed out", "actively refused it"),
    *("Network is unreachable", "No route to host"),
    *map(os.strerror, (errno.ENOSPC, errno.EMFILE, errno.EAGAIN)),
]


def is_outage(fix: Fix) -> bool:
    """Whether the check reported that a service was down, and the task and answers are not about such an outage."""
    said = fix.output.casefold()
    work = f"{fix.answers.task} {fix.answers.rejected} {fix.answers.accepted}".casefold()
    return any(phrase.casefold() in said and phrase.casefold() not in work for phrase in _OUTAGES)


def fault_of_any_rule(text: str, redact: Redactor) -> str | None:
    """Return why the text is no rule, wherever it came from, or None."""
    if is_private(text, redact):
        return PRIVATE
    if len(text) > LONGEST:
        return f"it has over {LONGEST} characters"
    if _CUT.search(text) or pieces.has_open_bracket(text):
        return "it is cut off"
    if plain.is_filler(text, 1):
        return "it is too short to be a rule"
    return None


def fault_of(draft: DraftRule, fix: Fix, redact: Redactor) -> str | None:
    """Return why the rule can never be kept, or None if it passes."""
    text = draft.text
    fault = fault_of_any_rule(text, redact)
    if fault or draft.source == "worker":
        return fault
    if draft.source == "finding":
        if _has_removed_line(text, fix):
            return "it holds a line of the rejected answer"
        return None
    if _has_removed_line(text, fix) or _copies_the_answer(draft, fix):
        return "it holds a part of one answer"
    if _is_noise(text, fix):
        return "it only repeats the check's log"
    if draft.source == "reflection" and _quotes_what_was_never_there(text, fix):
        return "the accepted answer does not bear it out"
    return None


def doubtful_words(draft: DraftRule, fix: Fix) -> set[str]:
    """Return the words of a rule that may be specific to this task: names, numbers and the values that it asked for.

    Only another task can settle this. If the same words come up there, they are part of the rule.
    """
    if draft.source in ("finding", "worker"):
        return set()
    answers = fix.answers
    used = set(pieces.words(draft.text))
    for line in fix.lines:
        if plain.is_a_sentence(plain.without_prefixes(line, answers)[0]):  # and not a log, whose paths are any
            used -= plain.project_words(line, answers)
    given = {name.casefold() for name in answers.names_in_task if not name.islower()}
    doubtful = {word for word in used if word in answers.names_in_task or (word.isupper() and word.casefold() in given)}
    dropped = answers.names_in_rejected - set(pieces.words(answers.accepted))
    doubtful |= used & (dropped | answers.dropped_values)
    if draft.is_a_guess:  # a small model tends to describe this one answer
        of_this_task = pieces.stems(f"{answers.task} {answers.rejected}") - pieces.stems(fix.output)
        doubtful.update(word for word in used if pieces.stems(word) & of_this_task)
    if draft.source == "check":  # no model has judged whether a number is a limit or this answer's own count
        for number in pieces.NUMBER.findall(draft.text):
            if not answers.is_limit(number):
                doubtful.update(pieces.words(number))
        for path in plain.paths_in(draft.text):  # it may only say where the fault was
            if path in answers.rejected:
                doubtful.update(pieces.words(path))
    values = [value for value in pieces.quoted(draft.text) if value not in answers.keys]
    for value in values:
        if answers.was_found(value):
            doubtful.update(_own_words(value, fix))
    if len(values) > 1 and not any(map(answers.was_found, values)):
        return doubtful  # the rule lists allowed values, of which the answer took one
    for value in values:
        if answers.is_json and pieces.count(value, answers.accepted):
            doubtful.update(pieces.words(value))
    return doubtful | (used & answers.corrected_values)


def _own_words(value: str, fix: Fix) -> list[str]:
    """Return the words of a rejected value, if it came from the task or is at least half of the answer.

    Any other rejected value may be a word that is always forbidden.
    """
    is_own = pieces.count(value, fix.answers.task) or 2 * len(value) >= len(fix.answers.rejected)
    if is_own:
        return pieces.words(value)
    return []


def _has_removed_line(text: str, fix: Fix) -> bool:
    lines = (line.rstrip(";,.") for line in fix.answers.removed_lines if len(pieces.words(line)) > 1)
    return any(pieces.count(line, text) for line in lines)


def _copies_the_answer(draft: DraftRule, fix: Fix) -> bool:
    """Whether the rule copies a run of words from an answer. The accepted one's are allowed if the check gave them."""
    own = _word_runs(draft.text)
    from_rejected = own & _word_runs(fix.answers.rejected)
    from_accepted = (own & _word_runs(fix.answers.accepted)) - _word_runs(fix.output)
    is_quoted_whole = draft.text in fix.answers.accepted and draft.text not in fix.output
    return bool(from_rejected or from_accepted or is_quoted_whole)


def _word_runs(text: str) -> set[tuple[str, ...]]:
    words = pieces.words(text)
    return {tuple(words[start : start + _COPIED_WORDS]) for start in range(len(words) - _COPIED_WORDS + 1)}


def _is_noise(text: str, fix: Fix) -> bool:
    """Whether `text` is a line that the check prints even on a pass, or a copied line that is not a statement."""
    shape = shape_of(text, fix.answers)
    if any(shape_of(line, fix.answers) == shape for line in fix.usual_lines):
        return True
    lines = fix.output.splitlines()
    is_copied = any(text.rstrip(".") in line for line in lines)
    return is_copied and (plain.is_machine_talk(text) or plain.is_filler(text, len(lines)))


def _quotes_what_was_never_there(text: str, fix: Fix) -> bool:
    """Whether the advice names a key or value that is not in the task, the answers or the check's output.

    Such advice was not followed, so the pass does not confirm it.
    """
    seen = "\n".join((fix.answers.task, fix.answers.rejected, fix.answers.accepted, fix.output))
    named = [*pieces.quoted(text), *(word for word in pieces.words(text) if "_" in word)]
    return any(word not in seen for value in named for word in pieces.words(value))
