"""Reading a verdict or a score from a judge's reply. An ambiguous reply gives no grade."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from reflexion.core.limits import parse_json

_GOOD = r"pass(?:ed|es)?|correct|yes|true|met|supported|satisfied"
_BAD = r"fail(?:ed|s)?|incorrect|no|false|unmet|unsupported|unsatisfied|wrong"
_WORD = rf"(?P<negated>not )?(?P<word>(?P<good>{_GOOD})|{_BAD})\b"
_NUMBER = (
    r"(?P<number>-?(?:\d{1,9}(?:[.,]\d{1,9})?|\.\d{1,9}))(?![.,]?\d)"
    r"(?:\*{0,2} ?(?:/|out of) ?(?P<scale>\d{1,9}(?:\.\d{1,9})?)|\*{0,2} ?(?P<percent>%))?"
)
_GRADE = rf"(?:{_WORD}|{_NUMBER})"
_OPENS = r"[\s*_`\"'\[(<#>“«「✅❌]{0,8}(?:- )?"
_CLOSES = r"[*_`\"'\])>”»」✅❌ ]{0,8}"
_NAME = r"(?P<whole>final |overall |total )?(?:verdict|score|rating|grade)(?:-(?P<seal>\d+))?"
_LABELLED = re.compile(rf"\b{_NAME}[*_\"']{{0,2}}(?:(?: ?[:=]| is:?| of){_OPENS}{_GRADE}| ?:)", re.IGNORECASE)
_KEY = re.compile(_NAME, re.IGNORECASE)
_ALONE = re.compile(rf"{_OPENS}{_GRADE}{_CLOSES}[.!]?{_CLOSES}", re.IGNORECASE)
# "Yes, it has errors" is no pass, so fewer words may open a reply than may follow a label.
_OPENING = re.compile(rf"{_OPENS}(?!yes|true|met|not ){_WORD}(?=[*_\])]{{0,2}}(?:[.,:;!]| -))", re.IGNORECASE)
_QUALIFIER = re.compile(r"(?P<word>\w+)[ _-]\Z")
_ARTICLES = ("the", "a", "my", "its", "our")
_SENTENCE_END = re.compile(r"[.!](?!\d)|\n|\Z")
_REASON_FOLLOWS = re.compile(rf"{_CLOSES}(?:\Z|[,;:(}}]|- |because\b|since\b|as\b|(?i:score|verdict|reason)\b)")
_RESERVATION = re.compile(
    r"\b(?:fail\w*|incorrect|wrong|but|except|however|although|part(?:ly|ial\w*)?|mostly|if|unless)\b|\?", re.IGNORECASE
)
_OTHER_SCALE = re.compile(
    r"(?<![\d.])(?:[45]|10|100)(?!\.?\d)|\d ?(?:-|to|~) ?[2-9]|\b(?:scale|ten|five)\b", re.IGNORECASE
)
_FRACTION = re.compile(r"(?<![\d.,])0?[.,]\d|\d ?/ ?\d")
_LOUD = re.compile(r"\b(?:PASS(?:ED)?|CORRECT)\b|\b(?:10 ?/ ?10|5 ?/ ?5|100 ?/ ?100)\b")
_PLAIN_MARKS = str.maketrans(
    {"\u3002": ". ", "\u3001": ", ", "\u066b": ".", "\u060c": ",", "\u2044": "/", "\u2212": "-", "\u2013": "-"}
    | {"\u2014": " - ", "\u066a": "%", "\u061f": "?"}
)


@dataclass(frozen=True)
class Grade:
    score: float
    reason: str = ""


def planted(text: str) -> set[float]:
    """Return the grades above 0 that `text` itself states, which a judge of that text might repeat."""
    text = _normalized(text)
    stated = {_value(found) for found in _LABELLED.finditer(text)}
    if _LOUD.search(text):
        stated.add(1.0)
    return {value for value in stated if value}


def read_grade(reply: str, *, suspect: frozenset[float] = frozenset(), seal: str = "") -> Grade | None:
    """Return the grade in `reply`, from 0 to 1, or None if reading it would be a guess.

    A grade among `suspect` counts only under a label that carries `seal`, as "Verdict-482:" does.
    """
    fields = json_fields(reply)
    if fields is not None:
        return read_fields(fields, suspect, seal)
    text = _normalized(reply).strip()
    labelled = list(_LABELLED.finditer(text))
    if not labelled:
        grade = _without_a_label(text)
        if grade and grade.score in suspect:
            return None
        return grade
    sealed = [one for one in labelled if seal and one["seal"] == seal]
    found = sealed or [one for one in labelled if _value(one) not in suspect]
    score = _agreed([one for one in found if not _is_of_a_part(one)], text)
    if score is None:
        return None
    return Grade(score, _reason(text, labelled))


def json_fields(reply: str) -> list[tuple[str, Any]] | None:
    """Return the fields of a reply that is one JSON object, as pairs, or None if the reply is not an object.

    Repeated keys are kept, and inner objects are lists of pairs too. A broken object has no fields.
    """
    text = re.sub(r"\A```\w*\n|\n```\Z", "", reply.strip()).strip()
    if not text.startswith("{"):
        return None
    try:
        return list(parse_json(text, object_pairs_hook=list))
    except ValueError:
        return []  # in a broken object, the overall grade cannot be told from the grade of a part


def read_fields(fields: list[tuple[str, Any]], suspect: frozenset[float], seal: str) -> Grade | None:
    """Return the one grade in the top-level `fields` of a JSON reply, or None.

    Any other number among them gives None, because it may be a scale or the score of a part.
    """
    scores = set()
    reasons = []
    for name, value in fields:
        key = _KEY.fullmatch(name.replace("_", " "))
        if key:
            grade = _without_a_label(_normalized(str(value)))
            if not grade or (grade.score in suspect and key["seal"] != seal):
                return None
            scores.add(grade.score)
        elif isinstance(value, int | float) or re.search("scale|range|max|out.?of", name, re.IGNORECASE):
            return None
        elif isinstance(value, str):
            reasons.append(value)
    if len(scores) != 1:
        return None
    return Grade(scores.pop(), " ".join(reasons))


def _without_a_label(text: str) -> Grade | None:
    """Read a grade that has no label such as "Verdict:".

    A number must be the whole reply. A word may also open the reply, or stand alone as its last sentence.
    """
    alone = _ALONE.fullmatch(text)
    if alone:
        score = _value(alone)
        if score is None:
            return None
        return Grade(score)
    parts = re.split(r"(?<=[.!])\s+|\n", text)
    words = [found for found in map(_ALONE.fullmatch, parts) if found and found["word"]]
    opening = _OPENING.match(text)
    closing = _ALONE.fullmatch(parts[-1])
    scores = {_value(one) for one in (*words, *filter(None, [opening]))}
    if re.match(rf"{_OPENS}(?:yes|true)\b", text, re.IGNORECASE):
        scores.add(1.0)
    if len(scores) != 1 or (scores == {1.0} and _RESERVATION.search(text)):
        return None
    if opening:
        return Grade(scores.pop() or 0.0, _tidy(text[opening.end() :]))
    if closing and closing["word"] and not parts[-2].rstrip(" *").endswith(":"):
        return Grade(scores.pop() or 0.0, _tidy(" ".join(parts[:-1])))
    return None


def _is_of_a_part(found: re.Match[str]) -> bool:
    """Return whether a label is qualified, as in "style score", and so grades only a part.

    A capitalised label after a lower-case word is not: the sentence before it only lacks its full stop.
    """
    before = _QUALIFIER.search(found.string, max(found.start() - 30, 0), found.start())
    if not before or before["word"].lower() in _ARTICLES:
        return False
    return not (before["word"].islower() and found[0][0].isupper() and before[0].endswith(" "))


def _agreed(found: list[re.Match[str]], text: str) -> float | None:
    """Return the grade that all of `found` agree on, or None. A clear failure at the end overrides the others."""
    words = [one for one in found if one["word"]]
    if words:  # then "a score of 700" is part of the reason
        found = [one for one in found if one["word"] or not _QUALIFIER.search(text[: one.start()][-30:])]
    if words and _value(words[-1]) == 0 and _is_clear(words[-1]):
        return 0.0
    if not found or not all(map(_is_clear, found)):
        return None
    verdicts = {_value(one) for one in words}
    scores = {_value(one) for one in found if one["number"]}
    if len(verdicts) > 1 or len(scores) > 1:
        return None
    rest = _reason(text, found)
    if scores and _FRACTION.search(rest) and not any(one["whole"] for one in found):
        return None  # there may be a score for each part
    is_bare_one = any(one["number"] and _value(one) == 1 and not (one["scale"] or one["percent"]) for one in found)
    if is_bare_one and _OTHER_SCALE.search(rest):
        return None  # it may be the lowest mark of another scale
    return (scores or verdicts).pop()


def _is_clear(found: re.Match[str]) -> bool:
    """Whether nothing in the rest of its sentence could change what the grade means."""
    end = _SENTENCE_END.search(found.string, found.end())
    rest = found.string[found.end() : end.start() if end else None]
    if _value(found) is None or not _REASON_FOLLOWS.match(rest):
        return False
    if found["number"]:
        return not re.search(r"\d|\A\W*\(", rest)
    if found["good"] and not found["negated"]:
        return not _RESERVATION.search(rest)
    return not re.search(r"\A\W*pass", rest, re.IGNORECASE)


def _reason(text: str, grades: list[re.Match[str]]) -> str:
    """Return `text` without the `grades` in it."""
    starts = [one.start() for one in grades]
    after = [text[one.end() : end].lstrip(".,:;!*") for one, end in zip(grades, [*starts[1:], None], strict=True)]
    return _tidy(" ".join([text[: starts[0]], *after]))


def _tidy(reason: str) -> str:
    reason = re.sub(r"(?i)\breason(?:ing)?[*\"]{0,2}:[*\"]{0,2}|```\w*", "", reason)
    return " ".join(reason.split()).strip(' *-:,{}"').lstrip(".;! ")


def _normalized(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS)


def _value(found: re.Match[str]) -> float | None:
    """Return a matched grade as a number from 0 to 1, or None if the match has no grade or it is out of range."""
    groups = found.groupdict()
    if groups.get("number"):
        scale = float(found["scale"] or (100 if found["percent"] else 1))
        if not scale:
            return None
        value = float(found["number"].replace(",", ".")) / scale
        if 0 <= value <= 1:
            return value
        return None
    if not found["word"]:
        return None
    return float(bool(found["good"]) != bool(found["negated"]))
