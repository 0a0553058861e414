"""From a failure and its confirmed fix to a lesson."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from reflexion.core.replies import substance
from reflexion.core.result import Result
from reflexion.core.text import clip, shorten
from reflexion.core.values import Trial
from reflexion.memory.admission.advice import confirmed_advice
from reflexion.memory.admission.complaints import complaints, demand, mended, shape
from reflexion.memory.admission.fixes import Fix, bare, field_name, fields, fixes, form, mentions
from reflexion.memory.lesson import QUOTED, Example, Origin
from reflexion.memory.terms import COMMON, terms

_MOST_PER_RUN = 6
_LONGEST_RULE = 240
# The report of one test case, or of a crash: true of this task, but no rule.
_CASE = re.compile(r"\w\(.*\)(?: ?[=!<>]=| [<>] | is | in |: )|^test_\w+|raised \w+|^Loading the code|^\w+Error\b")


@dataclass(frozen=True)
class Draft:
    rule: str
    topic: str
    origin: Origin
    example: Example | None = None


def draw(result: Result) -> list[Draft]:
    """A lesson for each complaint that a later attempt of the run was confirmed to meet."""
    drafts: dict[str, Draft] = {}
    for number, fixed in enumerate(result.trials):
        for failed in reversed(result.trials[:number]):
            if failed.attempt.output is not None and fixed.attempt.output is not None:
                for draft in _Pair(result, failed, fixed).drafts():
                    if not mentions(" ".join(draft.rule.split()), " ".join(fixed.attempt.text.split())):  # the answer
                        drafts.setdefault(draft.topic, draft)
    return list(drafts.values())[:_MOST_PER_RUN]


class _Pair:
    """A failed trial and a later one."""

    def __init__(self, result: Result, failed: Trial, fixed: Trial) -> None:
        self._result, self._failed, self._fixed = result, failed, fixed
        self._wrong, self._right = failed.attempt.text, fixed.attempt.text
        self._names = frozenset(map(field_name, fields(self._wrong) | fields(self._right)))

    def drafts(self) -> Iterator[Draft]:
        changed = fixes(self._wrong, self._right)
        gone = mended(self._failed.verdict, self._fixed.verdict, self._names)
        met = [complaint for complaint in gone if not self._still_blamed(self._fix_for(complaint, changed))]
        if self._wrong == self._right or not (met or self._fixed.verdict.passed):
            return  # nothing was mended, or the check is not steady
        origin = Origin(
            self._result.run_id,
            self._failed.brief.attempt,
            clip(self._failed.verdict.feedback, 1000),
            self._fixed.brief.attempt,
            clip(str(self._fixed.brief), 2000),
            self._result.models,
        )
        advice, ruled = self._advice(), False
        for complaint in (complaint for complaint in met if not _CASE.search(complaint)):
            fix = self._fix_for(complaint, changed)
            rule, example = self._rule(complaint, fix)
            if rule:
                ruled = True
                # Where no value shows how the rule was met, the advice that led there does, unless it only restates it.
                adds = 2 * len(substance(advice) - substance(rule)) > len(substance(advice))
                how = advice if len(met) == 1 and not fix and adds and len(rule + advice) < _LONGEST_RULE else ""
                yield Draft(f"{rule} {how}".strip(), shape(complaint, self._names), origin, example)
        cases = [complaint for complaint in met if _CASE.search(complaint)]
        if not ruled and (rule := advice or "".join(map(_case_rule, cases[:1]))):
            yield Draft(rule, f"advice {self._result.run_id}", origin)

    def _advice(self) -> str:
        """The reflection that led from the one trial straight to the other, as far as the outcome bears it out."""
        reflection = self._failed.reflection
        if (
            not reflection
            or reflection.source == "feedback"
            or reflection.text not in self._fixed.brief.reflections[-1:]
        ):
            return ""
        context = f"{self._result.task}\n{self._failed.verdict.feedback}"
        advice = confirmed_advice(reflection.text, self._wrong, self._right, context)
        return advice if substance(advice) and len(advice) > 10 else ""

    def _fix_for(self, complaint: str, changed: list[Fix]) -> Fix | None:
        """The change that the complaint is about: the field that it names first, or else the value that it quotes."""
        if named := [(found.start(), fix) for fix in changed if (found := _naming(complaint, fix.field))]:
            return min(named, key=lambda pair: pair[0])[1]
        quoted = [
            fix for fix in changed if any(len(bare(v)) > 2 and mentions(complaint, v) for v in (fix.wrong, fix.right))
        ]
        if not quoted and len(changed) == len(complaints(self._failed.verdict.feedback)) == 1 and changed[0].field:
            return changed[0]
        return quoted[0] if len(quoted) == 1 else None

    def _still_blamed(self, fix: Fix | None) -> bool:
        """Whether the field that changed is now wrong in another way."""
        later = [] if self._fixed.verdict.passed else complaints(self._fixed.verdict.feedback)
        return any(fix and _naming(complaint, fix.field) for complaint in later)

    def _rule(self, complaint: str, fix: Fix | None) -> tuple[str, Example | None]:
        """The complaint as a rule for any task, and the fix as its example where that came from this task."""
        task, rule, example = self._result.task.prompt, demand(complaint), None
        if fix and fix.right and (mentions(task, fix.wrong) or mentions(task, fix.right)):
            example = Example(fix.wrong, fix.right) if mentions(task, fix.wrong) else None
            choices = [literal for literal in QUOTED.findall(rule) if bare(literal) not in self._names]
            if mentions(rule, fix.right) and len(choices) <= 1 and not re.search(r"\bor\b|one of", rule):
                rule = ""  # the check told this task's own value, which is no rule
        if fix and mentions(task, fix.wrong):
            rule = re.sub(rf"([\"'`]?)(?<!\w){re.escape(bare(fix.wrong))}(?!\w)\1", "the value", rule)
        if not substance(rule) - {"value", *self._names}:
            rule = ""
        rule = _sentence(rule)
        if fix and fix.field:
            if (how := form(fix)) and not (terms(how) - COMMON) & terms(rule):
                rule = f'{rule} Write "{fix.field}" {how}.'.strip()
            elif rule and not _naming(rule, fix.field):
                rule = f'In "{fix.field}": {rule}'
        return rule, example


def _naming(complaint: str, field: str) -> re.Match[str] | None:
    pattern = re.escape(field).replace("_", "[_ ]")
    return re.search(rf"(?<!\w){pattern}(?!\w)", complaint, re.IGNORECASE) if field else None


def _case_rule(complaint: str) -> str:
    """The case itself, which holds for the same function in a later task."""
    if crash := re.search(r"\b\w+Error: .*?(?= at line \d|$)", complaint):
        return _sentence(f"Avoid this error: {crash[0]}")
    case = re.sub(r"^[\w:]*test\w*(?:\[.*?\])?: ", "", complaint)
    return _sentence(f"Make sure that {re.split(': (?:wanted|found|the left side|was stopped|went over)', case)[0]}")


def _sentence(text: str) -> str:
    return shorten(text, _LONGEST_RULE).rstrip(".") + "." if text else ""
