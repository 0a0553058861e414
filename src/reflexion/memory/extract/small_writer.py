"""The writer's way with a small model, which words a wrong rule more often than a right one."""

import difflib
import re
from collections.abc import Sequence

from reflexion.core import templates
from reflexion.core.text import shorten
from reflexion.memory.extract import pieces, plain
from reflexion.memory.extract.complaints import shape_of
from reflexion.memory.extract.draft import Draft
from reflexion.memory.extract.fixes import Fix
from reflexion.memory.extract.writer import Writer
from reflexion.models import Request

_MOST_LINES = 12
_LINE = 160  # characters
_SETTINGS = Request("", temperature=0, max_tokens=60, enough=lambda reply: "\n" in reply.strip())
_PROSE = re.compile(r"(?<!\S)[^\W\d_]+,? [^\W\d_]+,? [^\W\d_]+(?![\w.]\w)|[^\W\x00-\u024f]{5}")
_SEPARATOR = re.compile(r" ?[|:] | -+ |[_=-]{3,}|\^-*")


class SmallWriter(Writer):
    async def propose(self, fix: Fix, known: Sequence[str]) -> list[Draft]:
        return [Draft(line, "writer") for line in await self.write(fix)]

    async def write(self, fix: Fix) -> list[str]:
        rejected, accepted = changed_lines(fix)
        parts = {"feedback": "\n".join(telling_lines(fix)), "rejected": rejected, "accepted": accepted}
        parts = {name: self.redact(text) or "(nothing)" for name, text in parts.items()}
        lines = await self.ask(fix, templates.beside(__file__, "small_writer.txt"), parts, _SETTINGS)
        return [line.removeprefix("Rule:").strip() for line in lines[:1]]


def telling_lines(fix: Fix) -> list[str]:
    """The lines of the output that have a sentence, or name the failed test or a word of the change, each once."""
    names = " ".join(complaint.check.name.rpartition("::")[2] for complaint in fix.complaints if complaint.check)
    wanted = {word for word in pieces.words(" ".join((names, *changed_lines(fix)))) if len(word) > 2}
    distinct: dict[str, str] = {}
    for line in fix.lines:
        if _statements_in(line, fix) or wanted.intersection(pieces.words(line)):
            distinct.setdefault(shape_of(line, fix.answers), shorten(re.sub(r"[_=^~-]{4,}", "", line), _LINE))
    return list(distinct.values())[:_MOST_LINES] or [shorten(line, _LINE) for line in fix.lines[:_MOST_LINES]]


def changed_lines(fix: Fix) -> tuple[str, str]:
    """What the fix took out, and what it put in."""
    old = fix.answers.rejected.splitlines()[:200]
    new = fix.answers.accepted.splitlines()[:200]
    removed: list[str] = []
    added: list[str] = []
    for change, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if change != "equal":
            removed += old[old_start:old_end]
            added += new[new_start:new_end]
    return _first_of(removed), _first_of(added)


def _first_of(lines: list[str]) -> str:
    return "\n".join(shorten(line, _LINE) for line in lines[:6])


def statements(fix: Fix) -> list[str]:
    """The parts of the output that read like a sentence."""
    return list(dict.fromkeys(said for line in fix.lines for said in _statements_in(line, fix)))


def _statements_in(line: str, fix: Fix) -> list[str]:
    line = plain.without_found(plain.without_prefixes(line, fix.answers)[0], fix.answers)
    parts = (part.strip() for part in _SEPARATOR.split(line))
    return [part for part in parts if _PROSE.search(part) and not plain.is_machine_talk(part)]
