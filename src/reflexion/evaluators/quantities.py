"""Reading a number with all that changes its meaning: its sign, size, currency and unit."""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from reflexion.parsing.replies import sentences

_CURRENCY = r"[$¢£¥\u20a0-\u20bf]"
_QUANTITY = re.compile(
    rf"(?P<sign>[-+]?)(?P<currency>{_CURRENCY}?)(?:(?P<whole>\d{{1,100}}) (?=\d+/))?"
    r"(?P<value>(?:(?:\d{1,3}(?:,\d{3}){1,20}|\d{1,100})(?:\.\d{1,100})?|\.\d{1,100})(?:e[-+]?\d{1,3})?)"
    rf"(?:/(?P<under>[1-9]\d{{0,100}}))?(?P<scale>k| thousand| million| billion)?(?: ?(?P<mark>%|{_CURRENCY}))?"
    r"(?: (?P<unit>[^\W\d].*))?"
)
_SCALES = {None: 1, "k": 10**3, " thousand": 10**3, " million": 10**6, " billion": 10**9}
_HEDGE = re.compile(r"\b(?:or|not|between|than|at least|at most)\b|n't\b|[<>≤≥≠]", re.IGNORECASE)
# Words that change the value of the number after them ("minus 5"), or of the one before them ("5 dozen").
_CHANGES_THE_NEXT = re.compile(
    r"(?:\b(?:minus|negative|moins|menos|meno|минус|plus|times|twice|half|over|under|to|by|x|sqrt|log|ln|sin|cos|tan)"
    r"|\b(?:root|square|cube|half|third|quarter|power|factorial|percent)s? of|[^\w\s=:,;.]|\d,?|\d of)\s*\Z",
    re.IGNORECASE,
)
_CHANGES_THE_LAST = re.compile(
    r"(?:hund|thous|tausend|[mb]ill[ia]|trill|dozen|dutzend|lakh|crore|percent|per cent|prozent|squared|cubed|factorial"
    r"|halves|third|quarter|fourth|fifth|eighth|tenth|sqrt|root|below zero|and (?:a|one|two|three) )"
    r"|(?:mil|mille|mn|bn|mio|mrd|grand|half|pi|[b-z])\b(?!\^)|[^a-z]",
    re.IGNORECASE,
)
_WRAPPING = "\"'`*_“”‘’()[]"


@dataclass(frozen=True)
class Quantity:
    """A number with its unit. `mark` is a currency sign or a per cent sign, and `unit` is all the words that follow."""

    value: Fraction
    mark: str
    unit: str

    def answers(self, target: "Quantity") -> bool:
        """Return whether this quantity is a right answer for `target`.

        A target that is a bare number also accepts "$5" or "5 apples", because data sets save such answers bare.
        """
        if self.value != target.value:
            return False
        if target.mark and self.mark != target.mark:
            return False
        if target.unit:
            return self.mark == target.mark and _unit_key(self.unit) == _unit_key(target.unit)
        if self.mark == "%" and target.mark != "%":
            return False
        return not _CHANGES_THE_LAST.match(self.unit)


def quantity_of(text: str) -> Quantity | None:
    """Parse all of `text` as a quantity, or return None. With a leading zero it is a code, such as a postcode."""
    found = _QUANTITY.fullmatch(text.strip().rstrip("."))
    if not found or re.match(r"0\d", found["value"]) or (found["currency"] and found["mark"]):
        return None
    size = Fraction(Decimal(found["value"].replace(",", ""))) / int(found["under"] or 1) + int(found["whole"] or 0)
    value = size * _SCALES[found["scale"]] * (-1 if found["sign"] == "-" else 1)
    return Quantity(value, found["currency"] or found["mark"] or "", found["unit"] or "")


def last_quantity_in(answer: str) -> Quantity | None:
    """Return the last quantity in `answer`, or None if its sentence hedges or makes it part of an expression."""
    with_numbers = [sentence for sentence in sentences(answer[-2000:]) if re.search(r"\d", sentence)]
    if not with_numbers or re.match(r"- +\d", answer):  # "- 5" could be a list item or a negative number
        return None
    sentence = with_numbers[-1]
    if re.match(r"\W*\d", sentence):  # the answer comes first, and its reason may have numbers too
        sentence = re.split(r"(?<=\w),? (?:because|since|which|as)\b| \([^()]* [^()]*\)", sentence)[0]
    words = [word.strip(_WRAPPING) if _is_wrapped(word) else word for word in sentence.rstrip(".。").split()]
    numbered = [place for place, word in enumerate(words) if re.search(r"\d", re.sub(r"m\^[23]", "", word))]
    if not numbered or _HEDGE.search(sentence):
        return None
    start = numbered[-1]
    if "/" in words[start] and start and words[start - 1].isdecimal():
        start -= 1
    if _CHANGES_THE_NEXT.search(" ".join(words[:start])):
        return None
    return quantity_of(re.split(r"[,;](?: |\Z)", " ".join(words[start:]))[0])


def _is_wrapped(word: str) -> bool:
    return word[0] in _WRAPPING and word[-1] in _WRAPPING


def _unit_key(unit: str) -> str:
    """Return `unit` in a form for comparing. Case counts only where it tells milli from mega, or bits from bytes."""
    if re.fullmatch(r"[mM]\w{1,2}|\w[bB]", unit):
        return unit
    return unit.casefold()
