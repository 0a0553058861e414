"""Picking the few lines of a fix to show to a small model, which a whole log would confuse."""

import difflib
import re

from reflexion.core.text import shorten
from reflexion.memory.extract import plain
from reflexion.memory.extract.fixes import Fix
from reflexion.parsing.feedback import pieces
from reflexion.parsing.feedback.complaints import shape_of

_MOST_LINES = 12
_MOST_CHANGED = 6
_MOST_COMPARED = 200  # lines; difflib's time is quadratic in this
_LINE = 160  # characters
# Three words in a row, or five letters of a script that may have no spaces.
_PROSE = re.compile(r"(?<!\S)[^\W\d_]+,? [^\W\d_]+,? [^\W\d_]+(?![\w.]\w)|[^\W\x00-\u024f]{5}")
_SEPARATOR = re.compile(r" ?[|:] | -+ |[_=-]{3,}|\^-*")
_RULER = re.compile(r"[_=^~-]{4,}")


def telling_lines(fix: Fix) -> list[str]:
    """Return the distinct lines of the check's output that hold a sentence, a failed test's name or a changed word."""
    tests = [complaint.check.name.rpartition("::")[2] for complaint in fix.complaints if complaint.check]
    wanted = {word for word in pieces.words(" ".join((*tests, *changed_lines(fix)))) if len(word) > 2}
    distinct: dict[str, str] = {}
    for line in fix.lines:
        if _statements_in(line, fix) or wanted.intersection(pieces.words(line)):
            distinct.setdefault(shape_of(line, fix.answers), _RULER.sub("", line))
    lines = list(distinct.values()) or fix.lines
    return [shorten(line, _LINE) for line in lines[:_MOST_LINES]]


def changed_lines(fix: Fix) -> tuple[str, str]:
    """Return the first few lines that the fix removed, and the first few that it added."""
    old = fix.answers.rejected.splitlines()[:_MOST_COMPARED]
    new = fix.answers.accepted.splitlines()[:_MOST_COMPARED]
    removed: list[str] = []
    added: list[str] = []
    for change, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if change != "equal":
            removed += old[old_start:old_end]
            added += new[new_start:new_end]
    return _first_of(removed), _first_of(added)


def statements(fix: Fix) -> list[str]:
    """The parts of the output that read like a sentence."""
    return list(dict.fromkeys(said for line in fix.lines for said in _statements_in(line, fix)))


def _first_of(lines: list[str]) -> str:
    return "\n".join(shorten(line, _LINE) for line in lines[:_MOST_CHANGED])


def _statements_in(line: str, fix: Fix) -> list[str]:
    bare, _ = plain.without_prefixes(line, fix.answers)
    parts = (part.strip() for part in _SEPARATOR.split(plain.without_found(bare, fix.answers)))
    return [part for part in parts if _PROSE.search(part) and not plain.is_machine_talk(part)]
