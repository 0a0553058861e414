"""A complaint about one answer, as a rule for any."""

import re

from reflexion.core.replies import substance
from reflexion.core.terms import COMMON, terms
from reflexion.core.text import shorten
from reflexion.memory.admission.complaints import demand
from reflexion.memory.admission.fixes import Fix, bare, form, mentions, naming
from reflexion.memory.admission.pair import Pair
from reflexion.memory.lesson import QUOTED, Example

LONGEST = 240
CHOICES = re.compile(r"\bor\b|one of", re.IGNORECASE)
_TELLS_THE_ANSWER = re.compile(r"\b(?:answer|result) (?:is|was)\b|\b(?:expected|wanted):? \d[\d.,]*$", re.IGNORECASE)
# The report of one test case, or of a crash: true of this task, but no rule.
_CASE = re.compile(
    r"[)\]=<>].*?: (?:wanted|found|raised|the left side|went over|was stopped)\b"
    r"|^test_\w+|^Loading the code|^\w+Error\b|^(?:assert )?[\w.]+\(.*\) ==? "
)


def is_case(complaint: str) -> bool:
    return bool(_CASE.search(complaint)) and not re.match(r"[\w.\[\]]+: wanted", complaint)


def rule_from(complaint: str, fix: Fix | None, pair: Pair) -> tuple[str, Example | None]:
    """The rule, which may be empty, and the fix as its example where that came from the task."""
    rule, example = demand(complaint), None
    if _TELLS_THE_ANSWER.search(rule) or (fix and _tells_this_tasks_value(rule, fix, pair)):
        rule = ""
    if fix and mentions(pair.task, fix.wrong):
        # A bare number turns up in unrelated tasks, and what was redacted is no example.
        if fix.right and not bare(fix.wrong).isdigit() and not re.search(r"\[[a-z ]+\]", fix.wrong + fix.right):
            example = Example(fix.wrong, fix.right)
        rule = re.sub(rf"([\"'`]?)(?<!\w){re.escape(bare(fix.wrong))}(?!\w)\1", "the value", rule)
    if not pair.names and (last := re.search(rf"(?:{QUOTED.pattern}|\w{{3,}})$", rule)):
        value = bare(last[0])
        if mentions(pair.task, value) and mentions(pair.right, value) and not mentions(pair.wrong, value):
            rule = rule[: last.start()] + "(from the task)"
    rule = sentence(rule) if substance(rule) - {"value", *pair.names} else ""
    if fix and fix.field:
        how = "" if CHOICES.search(rule) else form(fix)
        if how and not (terms(how) - COMMON) & terms(rule):
            rule = f'{rule} Write "{fix.field}" {how}.'.strip()
        elif rule and not naming(rule, fix.field):
            rule = f'In "{fix.field}": {rule}'
    return rule, example


def rule_from_case(complaint: str) -> str:
    """The case itself, which holds for the same function in a later task."""
    if crash := re.search(r"\b\w+Error: .*?(?= at line \d|$)", complaint):
        return sentence(f"Avoid this error: {crash[0]}")
    case = re.sub(r"^[\w:]*test\w*(?:\[.*?\])?: ", "", complaint)
    return sentence(f"Make sure that {re.split(': (?:wanted|found|the left side|was stopped|went over)', case)[0]}")


def sentence(text: str) -> str:
    return shorten(text, LONGEST).rstrip(".") + "." if text else ""


def _tells_this_tasks_value(rule: str, fix: Fix, pair: Pair) -> bool:
    """A value that comes from the task, or a number or date that replaced another, will differ in the next task."""
    literals = [literal for literal in QUOTED.findall(rule) if bare(literal) not in pair.names]
    if not fix.field or not mentions(rule, fix.right) or len(literals) > 1 or CHOICES.search(rule):
        return False
    is_limit = re.search(r"at (?:most|least)|max|min|limit|than|exceed|[<>]", rule)
    computed = fix.wrong not in ("", "null") and bare(fix.right).lstrip("-")[:1].isdigit()
    return not is_limit and (computed or mentions(pair.task, fix.wrong) or mentions(pair.task, fix.right))
