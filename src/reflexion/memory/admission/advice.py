"""Whether a reflection can be kept, given the output that the check confirmed."""

import re

from reflexion.core.replies import sentences
from reflexion.memory.admission.fixes import bare, fields, fixes, mentions
from reflexion.memory.lesson import QUOTED

_LITERAL = re.compile(rf"{QUOTED.pattern}|\b[a-z]+(?:_[a-z]+)+\b")
_REJECTS = re.compile(r"\b(?:not|n't|never|avoid|remove|instead of|rather than)(?: \w+){0,2} $", re.IGNORECASE)
_RECOMMENDS = re.compile(r"\b(?:use|write|put|add|keep|to|with|be|as)(?: \w+){0,3} $", re.IGNORECASE)
_LONGEST = 300


def confirmed_advice(reflection: str, wrong: str, right: str, context: str) -> str:
    """The start of `reflection`, less what gives away a value of this task. Nothing if `right` contradicts it."""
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
    values = [fix.right for fix in fixes(wrong, right) if fields(right) and mentions(context, fix.wrong)]
    kept = ""
    for sentence in sentences(reflection):
        if len(kept + sentence) < _LONGEST and not any(mentions(sentence, value) for value in values):
            kept += f"{sentence} "
    return kept.strip()
