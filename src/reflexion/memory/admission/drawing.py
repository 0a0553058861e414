"""From a run to its lessons."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from reflexion.core.replies import substance
from reflexion.core.result import Result
from reflexion.core.text import clip
from reflexion.core.values import Trial
from reflexion.memory.admission import rules
from reflexion.memory.admission.advice import confirmed_advice
from reflexion.memory.admission.complaints import DEMANDS
from reflexion.memory.admission.fixes import mentions, naming
from reflexion.memory.admission.pair import Pair
from reflexion.memory.admission.routing import route
from reflexion.memory.lesson import Example, Origin

_MOST_PER_RUN = 6
_SHORT_FEEDBACK = 3  # complaints; so few are taken at their word, in any language


@dataclass(frozen=True)
class Draft:
    rule: str
    topic: str
    origin: Origin
    example: Example | None = None


def draw(result: Result, redact: Callable[[str], str]) -> list[Draft]:
    """A lesson for each complaint that a later attempt of the run was confirmed to meet."""
    drafts: dict[str, Draft] = {}
    for number, fixed in enumerate(result.trials):
        if fixed.attempt.output is None or fixed.verdict.self_checked:
            continue
        for failed in reversed(result.trials[:number]):
            pair = Pair(failed, fixed, redact)
            feedback, prompt = clip(redact(failed.verdict.feedback), 1000), clip(redact(str(fixed.brief)), 2000)
            origin = Origin(result.run_id, failed.brief.attempt, feedback, fixed.brief.attempt, prompt, result.models)
            if routed := route(pair):  # another worker was the fix, so the complaints were about the choice
                drafts.setdefault(routed[1], Draft(*routed, origin))
                continue
            for draft in _drafts(pair, origin):
                is_the_answer = mentions(" ".join(draft.rule.split()), " ".join(pair.right.split()))
                if not is_the_answer or (rules.CHOICES.search(draft.rule) and len(pair.right) < 30):
                    drafts.setdefault(draft.topic or "advice", draft)
    return list(drafts.values())[:_MOST_PER_RUN]


def broken(trials: Iterable[Trial], redact: Callable[[str], str]) -> set[str]:
    """The topics of the check's complaints in `trials`."""
    pairs = (Pair(trial, trial, redact) for trial in trials)
    return {pair.topic(_message_of(complaint)) for pair in pairs for complaint in pair.complaints} - {""}


def _drafts(pair: Pair, origin: Origin) -> Iterator[Draft]:
    # An attempt without an output, as one that ran out of turns, broke no rule: only the advice can be kept.
    met = [_message_of(complaint) for complaint in pair.mended() if pair.failed.attempt.output is not None]
    if pair.wrong == pair.right or not (met or pair.fixed.verdict.passed):
        return  # the check is not steady, or nothing was mended
    advice, ruled = _advice(pair), False
    for complaint in (complaint for complaint in met if not rules.is_case(complaint)):
        fix = pair.fix_for(complaint)
        rule, example = rules.rule_from(complaint, fix, pair)
        names_field = fix and naming(complaint[: len(fix.field) + 12], fix.field)
        if rule and (DEMANDS.search(complaint) or names_field or len(pair.complaints) <= _SHORT_FEEDBACK):
            ruled = True
            # Where no value shows how the rule was met, the advice that led there does, unless it only restates it.
            adds = 2 * len(substance(advice) - substance(rule)) > len(substance(advice))
            how = advice if len(met) == 1 and not fix and adds and len(rule + advice) < rules.LONGEST else ""
            yield Draft(f"{rule} {how}".strip(), pair.topic(complaint), origin, example)
    if not ruled and (rule := advice or next(map(rules.rule_from_case, filter(rules.is_case, met)), "")):
        yield Draft(rule, "", origin)


def _message_of(complaint: str) -> str:
    """A test's own message, where that states a rule."""
    message = re.search(r" \(([^()]{10,})\)$", complaint)
    return message[1] if message and rules.is_case(complaint) and DEMANDS.search(message[1]) else complaint


def _advice(pair: Pair) -> str:
    """The reflection that led from the one trial straight to the other, as far as the outcome bears it out."""
    reflection = pair.failed.reflection
    if not reflection or reflection.source == "feedback" or reflection.text not in pair.fixed.brief.reflections[-1:]:
        return ""
    advice = confirmed_advice(reflection.text, pair)
    return advice if substance(advice) and len(advice) > 10 else ""
