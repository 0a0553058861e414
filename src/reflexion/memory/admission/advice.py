"""Whether a reflection can be kept, given the output that the check confirmed."""

import re

from reflexion.core.replies import defines_something, sentences
from reflexion.core.terms import COMMON, terms
from reflexion.memory.admission.complaints import demand
from reflexion.memory.admission.fixes import bare, mentions
from reflexion.memory.admission.pair import Pair
from reflexion.memory.lesson import QUOTED

_LITERAL = re.compile(rf"{QUOTED.pattern}|\b[a-z]+(?:_[a-z]+)+\b")
_REJECTS = re.compile(r"\b(?:not|n't|never|avoid|remove|instead of|rather than)(?: \w+){0,2} $", re.IGNORECASE)
_RECOMMENDS = re.compile(r"\b(?:use|write|put|add|keep|to|with|be|as)(?: \w+){0,3} $", re.IGNORECASE)
_NAME = re.compile(r"\d[\d.,]*\d|\d|\b[A-Z][a-z]+")
_LONGEST = 300


def confirmed_advice(reflection: str, pair: Pair) -> str:
    """The start of `reflection`, less what gives away a value of this task. Nothing if the fix contradicts it."""
    wrong, right, context = pair.wrong, pair.right, "\n".join([pair.task, *pair.complaints])
    for literal in _LITERAL.finditer(reflection):
        value, lead_in = bare(literal[0]), reflection[max(literal.start() - 60, 0) : literal.start()]
        in_wrong, in_right = value in wrong, value in right
        if _REJECTS.search(lead_in):
            contradicted = in_right and not in_wrong
        elif _RECOMMENDS.search(lead_in):
            contradicted = not in_right
        else:
            contradicted = not (in_wrong or in_right or value in context)
        if contradicted:
            return ""
    values = [bare(fix.right).rstrip(".") for fix in pair.changes if fix.field and mentions(context, fix.wrong)]
    values += () if defines_something(right) else _particulars(pair)
    kept = ""
    for sentence in sentences(reflection):
        if len(kept + sentence) < _LONGEST and not any(mentions(sentence, value) for value in values):
            kept += f"{sentence} "
    return kept.strip()


def _particulars(pair: Pair) -> set[str]:
    """Names and numbers of this task alone: those that the answer took from it, or that took one another's place."""
    demands = "\n".join(map(demand, pair.complaints))
    old, new, given, asked = (set(_NAME.findall(text)) for text in (pair.wrong, pair.right, pair.task, demands))
    taken = {name for name in (new & given) - asked if terms(name) - COMMON or name[0].isdigit()}
    return taken | (new ^ old if old - new and new - old else set())
