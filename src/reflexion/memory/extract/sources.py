"""Proposing rules from a fix without calling a model."""

import re
from collections.abc import Sequence

from reflexion.core.values import Trial
from reflexion.memory.extract import plain
from reflexion.memory.extract.draft import DraftRule
from reflexion.memory.extract.fixes import Fix
from reflexion.parsing.feedback import pieces
from reflexion.parsing.feedback.answers import Answers
from reflexion.parsing.feedback.complaints import Complaint, in_words
from reflexion.parsing.replies import sentences, substance
from reflexion.redact import Redactor

ANY = "X"  # stands for a value that differs from task to task
_FEW_LINES = 10
_MOST_SENTENCES = 3
_SHARE_OF_A_REWORDING = 0.5  # of the shorter rule's words


def from_finding(complaint: Complaint, answers: Answers) -> DraftRule:
    """Make a rule from a failed check that names its rule.

    A rule in words is used as it is. For an error code, the message describes a fault, so the rule says to avoid that.
    """
    check = complaint.check
    assert check is not None
    if in_words(check.rule):
        field = re.sub(r"\[\d+\]", "[]", check.path)
        is_file = re.search(r"/|\.py$", field)
        text = check.rule
        if field and not is_file and not pieces.count(field, text):
            text = f"{field}: {text}"
        return DraftRule(plain.as_sentence(text), "finding", complaint)
    message = plain.without_found(complaint.text.partition("\n")[0], answers, check.found).rstrip(". ")
    message = _without_particulars(message, answers, pieces.unquoted(check.found))
    if check.rule not in message:
        message += f" ({check.rule})"
    return DraftRule(f"Avoid this error: {message}.", "finding", complaint)


def in_common(old: str, new: str) -> str:
    """Return `old` with a placeholder for each value that differs in `new`, or unchanged if other words differ too."""
    if pieces.VALUE.split(old.replace(ANY, "0")) != pieces.VALUE.split(new.replace(ANY, "0")):
        return old
    others = iter(re.findall(rf"{pieces.VALUE.pattern}|\b{ANY}\b", new))

    def merged(value: re.Match[str]) -> str:
        if value[0] == next(others, None):
            return value[0]
        return _placeholder(value[0])

    return re.sub(rf"{pieces.VALUE.pattern}|\b{ANY}\b", merged, old)


def from_plain_lines(fix: Fix, complaints: Sequence[Complaint]) -> list[DraftRule] | None:
    """Make rules from the check's own words. Return None unless its output is a few plain lines."""
    lines = fix.lines
    if len(lines) > _FEW_LINES or any(plain.is_machine_talk(statement(line, fix.answers)) for line in lines):
        return None
    if plain.is_printed_data(fix.output):
        return None
    framing = plain.framing(fix.output)
    drafts = []
    for complaint in complaints:
        if complaint.check and (complaint.check.found or "\n" in complaint.text):
            return None  # the report of one case
        if complaint.text in framing and not is_about_the_work(complaint.text, fix.answers):
            continue
        found = statement(complaint.text, fix.answers)
        if not plain.is_filler(found, len(lines)) and not plain.is_machine_talk(found):
            drafts.append(DraftRule(plain.as_sentence(found), "check", complaint))
    return drafts


def statement(line: str, answers: Answers) -> str:
    """Return the part of a line of the check's output that holds for any answer.

    Return "" if the line is not about this work, and either has only a label in front or names a service.
    """
    bare, only_labelled = plain.without_prefixes(line, answers)
    if (only_labelled or plain.names_a_service(bare)) and not is_about_the_work(line, answers):
        return ""
    general = plain.without_found(bare, answers)
    return pieces.NUMBER.sub(lambda number: ANY if answers.is_measure(number[0]) else number[0], general)


def is_about_the_work(line: str, answers: Answers) -> bool:
    """Whether a line reports a value from the answer, or shares a word with the task or either answer."""
    bare, _ = plain.without_prefixes(line, answers)
    work = f"{answers.task} {answers.rejected} {answers.accepted}"
    return plain.without_found(bare, answers) != bare or bool(pieces.stems(bare) & pieces.stems(work))


def from_reflection(fix: Fix, redact: Redactor) -> list[DraftRule]:
    """Make a rule from each of the reflection's first few sentences that have substance.

    The text is redacted before it is split, since a secret may span several sentences. If the check still failed after
    the fix, only the sentences on what was mended count.
    """
    if not fix.reflection:
        return []
    said = [sentence for sentence in sentences(redact(fix.reflection.text)) if substance(sentence)]
    if not fix.fixed.verdict.passed:
        said = [sentence for sentence in said if pieces.overlap(sentence, fix.output)]
    return [DraftRule(sentence, "reflection") for sentence in said[:_MOST_SENTENCES]]


def says_the_same(rule: str, others: Sequence[str]) -> bool:
    """Whether `rule` is one of the `others` in other words. This holds only among rules on the same complaints."""
    shares = (max(pieces.overlap(rule, other), pieces.overlap(other, rule)) for other in others)
    return any(share >= _SHARE_OF_A_REWORDING for share in shares)


def from_choice_of_worker(fix: Fix) -> DraftRule | None:
    """Make a rule on which worker to use, if the passing attempt used one that the failed attempt did not.

    In that case the complaints are put down to the choice of worker.
    """
    before = _workers(fix.failed)
    after = _workers(fix.fixed)
    if not fix.fixed.verdict.passed or set(after) <= set(before):
        return None
    dropped = [name for name in before if name not in after]
    choice = " and ".join(after)
    if dropped:
        choice += f", not {' or '.join(dropped)},"
    return DraftRule(f"Use {choice} for a task like this one.", "worker")


def _workers(trial: Trial) -> list[str]:
    return list(dict.fromkeys(step.name for step in trial.attempt.steps if step.kind == "delegation" and step.name))


def _without_particulars(message: str, answers: Answers, found: str) -> str:
    """Replace this task's names and values in `message` with placeholders.

    A quotation stays if it may be a keyword, as in "Do not use bare `except`".
    """

    def quotation(match: re.Match[str]) -> str:
        value = match[0][1:-1]
        is_name = pieces.count(value, answers.task) or pieces.names(value) or len(pieces.words(value)) > 1
        is_own = value == found or (is_name and pieces.count(value, answers.rejected) and value not in answers.keys)
        if is_own:
            return _placeholder(match[0])
        return match[0]

    message = pieces.QUOTED.sub(quotation, message)
    for name in {found, *answers.names_in_task} - {""}:
        if not name.isdecimal() and not pieces.is_caseless(name) and name in message:
            message = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", ANY, message)
    return message


def _placeholder(value: str) -> str:
    if pieces.QUOTED.fullmatch(value):
        return f"{value[0]}{ANY}{value[-1]}"
    return ANY
