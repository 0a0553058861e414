"""Whether a reflection can be kept, given the output that the check confirmed."""

import re

from reflexion.core.replies import defines_something, sentences
from reflexion.memory.admission.fixes import bare, mentions
from reflexion.memory.admission.pair import Pair
from reflexion.memory.lesson import QUOTED

_LITERAL = re.compile(rf"{QUOTED.pattern}|\b[a-z]+(?:_[a-z]+)+\b")
_REJECTS = re.compile(r"\b(?:not|n't|never|avoid|remove|instead of|rather than)(?: \w+){0,2} $", re.IGNORECASE)
_RECOMMENDS = re.compile(r"\b(?:use|write|put|add|keep|to|with|be|as)(?: \w+){0,3} $", re.IGNORECASE)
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
    if not defines_something(right):  # where a name or a number took another's place, both belong to this task
        old, new = (set(re.findall(r"\d[\d.,]*\d|\d|\b[A-Z][a-z]+", text)) for text in (wrong, right))
        values += (new ^ old) if old - new and new - old else ()
    kept = ""
    for sentence in sentences(reflection):
        if len(kept + sentence) < _LONGEST and not any(mentions(sentence, value) for value in values):
            kept += f"{sentence} "
    return kept.strip()
