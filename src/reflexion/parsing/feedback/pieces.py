"""Splitting a text into words, names, values and clauses, without knowing its language."""

import re
from collections.abc import Iterator

# Scripts without spaces. Hiragana is left out, since it mostly joins and inflects the words that matter.
_UNSPACED = "\u0e00-\u0eff\u30a1-\u30fa\u30fc\u3400-\u9fff"
_HIRAGANA = "\u3040-\u309f"
_VOWEL_SIGNS = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"(?P<unspaced>[{_UNSPACED}]+)|(?:[^\W{_UNSPACED}{_HIRAGANA}]|[{_VOWEL_SIGNS}])+")
_QUOTE_MARKS = ('""', "``", "“”", "„“", "»«", "«»", "‘’", "「」", "『』")
QUOTED = re.compile(
    "|".join(f"{pair[0]}[^{pair[1]}\n]{{1,200}}{pair[1]}" for pair in _QUOTE_MARKS) + r"|(?<!\w)'[^'\n]{1,200}'(?!\w)"
)
NUMBER = re.compile(r"(?<![A-Za-z\d_])\d+(?:[.,:/-]\d+)*")
VALUE = re.compile(f"{QUOTED.pattern}|{NUMBER.pattern}")
_BRACKETS = ("()", "[]", "{}", "\uff08\uff09")
_CLAUSE_START = re.compile(r"[,;.] | -+ |[、。\uff0c\uff1b](?=.)")
_ASIDE = re.compile(r" \([^()]*\)| \[(?:[^][]|\[[^][]*\])*\]|\uff08[^\uff08\uff09]*\uff09")
_SENTENCE_END = re.compile(r"[.!?\n]\W*\Z")
LONGEST = 20_000  # characters of a task or an answer that are looked at


def words(text: str) -> list[str]:
    """The words in order. A script without spaces gives each pair of neighbouring characters."""
    found = []
    for match in _WORD.finditer(text[:LONGEST]):
        word = match[0]
        if match["unspaced"] and len(word) > 1:
            found += [word[start : start + 2] for start in range(len(word) - 1)]
        else:
            found.append(word)
    return found


def stems(text: str) -> set[str]:
    """Return the first five letters of each longer word, for judging whether two texts are about the same thing."""
    parts = (part for word in words(text) for part in word.casefold().split("_"))
    return {part[:5] for part in parts if len(part) > 3 or is_caseless(part)}


def overlap(one: str, other: str) -> float:
    """The share of the stems of `one` that `other` has too."""
    own = stems(one)
    if own:
        return len(own & stems(other)) / len(own)
    return 0.0


def likeness(one: str, other: str) -> float:
    """Return the number of shared stems, as a share of the stems of the text that has more."""
    return min(overlap(one, other), overlap(other, one))


def names(text: str) -> set[str]:
    """The words that look like a name, a number or an identifier. In a script without capitals, any word may be one."""
    text = text[:LONGEST]
    found = {word for word in words(text) if is_caseless(word) and len(word) > 1}
    first_word = len(text) - len(re.sub(r"^\W+", "", text))
    for match in _WORD.finditer(text):
        word = match[0]
        before = text[max(match.start() - 8, 0) : match.start()]
        after = text[match.end() : match.end() + 1]
        is_capitalised = word[0].isupper() and not word.isupper()
        opens_a_sentence = match.start() <= first_word or _SENTENCE_END.search(before)
        is_identifier = re.search(r"[\d_]|[a-z][A-Z]", word) or after in ("(", "@") or before.endswith("@")
        if is_identifier or (is_capitalised and not opens_a_sentence):
            found.add(word)
    return found


def is_caseless(word: str) -> bool:
    """Whether `word` is in a script without capital letters."""
    return word[:1].isalpha() and word.lower() == word.upper()


def quoted(text: str) -> list[str]:
    """Return the quotations in `text`, without their quotation marks."""
    return [match[0][1:-1] for match in QUOTED.finditer(text)]


def unquoted(value: str) -> str:
    if QUOTED.fullmatch(value):
        return value[1:-1]
    return value


def count(value: str, text: str) -> int:
    """How often `value` stands in `text`, and not as a part of a longer word or number."""
    value = value.strip()
    if not value:
        return 0
    pattern = re.escape(value)
    if value[0].isalnum():
        pattern = r"(?<![A-Za-z0-9_])" + pattern
    if value[-1].isalnum():
        pattern += r"(?![A-Za-z0-9_])"
    return len(re.findall(pattern, text[:LONGEST]))


def asides(line: str) -> Iterator[tuple[int, int]]:
    """Return the start and end of each remark in brackets, last first."""
    return reversed([match.span() for match in _ASIDE.finditer(_blanked(line))])


def clause_starts(line: str) -> list[int]:
    """Return the position of each punctuation mark that starts a new clause. A list of values is one clause."""
    outside = _ASIDE.sub(lambda aside: "x" * len(aside[0]), _blanked(line))
    values = [match.span() for match in VALUE.finditer(line)]
    ends = {end for _, end in values}
    starts = {start for start, _ in values}
    marks = _CLAUSE_START.finditer(outside)
    return [mark.start() for mark in marks if not (mark.start() in ends and mark.end() in starts)]


def has_open_bracket(line: str) -> bool:
    bare = _blanked(line)
    return any(bare.count(pair[0]) > bare.count(pair[1]) for pair in _BRACKETS)


def _blanked(line: str) -> str:
    """Return `line` with its quotations overwritten by x's, so that punctuation in them is ignored."""
    return QUOTED.sub(lambda match: "x" * len(match[0]), line)
