"""Reading the grades that people gave in a log."""

import re

from reflexion.core.errors import InputError
from reflexion.core.text import shorten
from reflexion.evaluators import Human

_GOOD = ("true", "yes", "y", "pass", "passed", "good", "ok", "correct", "right", "up", "positive", "👍", "+1")
_BAD = ("false", "no", "n", "fail", "failed", "bad", "incorrect", "wrong", "down", "negative", "👎", "-1")
_NUMBER = re.compile(r"(?P<points>\d+(?:[.,]\d+)?)(?: ?(?:/|out of) ?(?P<scale>\d+)| ?(?P<percent>%))?")


def is_good(grade: str) -> bool | None:
    """Whether a grade is a pass, or None for an empty cell. A number whose scale is unclear raises an error."""
    text = grade.casefold()
    if not text:
        return None
    word = re.sub(r"\Athumbs?[ _-]?", "", text)
    if word in _GOOD or word in _BAD:
        return word in _GOOD
    number = _NUMBER.fullmatch(text)
    if number:
        points = float(number["points"].replace(",", "."))
        if number["percent"]:
            scale = 100
        else:
            scale = int(number["scale"] or 1)
        if scale and points <= scale:
            return points / scale >= Human.threshold
    raise InputError(
        f'"{shorten(grade, 40)}" is no grade that can be read in one way; write pass or fail, a number from'
        " 0 to 1, or one with its scale, as in 4/5"
    )
