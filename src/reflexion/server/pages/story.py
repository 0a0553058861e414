"""A run as a page tells it: attempt by attempt, each with what changed since the one before."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from reflexion.core import events
from reflexion.core.result import Progress
from reflexion.core.text import clip
from reflexion.core.values import Attempt, Brief, Reflection, Verdict

_MOST_PIECES = 1500  # difflib takes their square
_UNCHANGED = 600


@dataclass
class Chapter:
    """`overruled` is the check's verdict where a person has given another. `diff` leads to the next attempt."""

    brief: Brief
    attempt: Attempt = field(default_factory=lambda: Attempt(None))
    verdict: Verdict | None = None
    overruled: Verdict | None = None
    reflections: list[Reflection] = field(default_factory=list)
    calls: list[events.Charged] = field(default_factory=list)
    diff: list[tuple[str, str]] | None = None

    @property
    def tokens(self) -> int:
        return sum(charge.usage.tokens for charge in self.calls)


def chapters(history: Sequence[events.Event]) -> list[Chapter]:
    progress = Progress.of(history[:1])
    told: dict[int, Chapter] = {}
    for event in history[1:]:
        progress.add(event)
        if isinstance(event, events.Briefed):
            told[event.brief.attempt] = Chapter(event.brief)
        chapter = told.get(progress.brief.attempt)
        if not chapter:
            continue
        match event:
            case events.Stepped() | events.Acted() if not chapter.verdict:
                chapter.attempt = progress.result.unjudged or Attempt(None, tuple(progress.steps))
            case events.Judged(verdict):
                chapter.attempt = progress.result.trials[-1].attempt
                chapter.verdict = verdict
            case events.Reflected(reflection):
                told[progress.result.trials[-1].brief.attempt].reflections.append(reflection)
            case events.Charged():
                chapter.calls.append(event)
            case events.Reopened(overruling, number) if overruling:
                chapter = told[number]
                chapter.overruled = chapter.overruled or chapter.verdict
                chapter.verdict = overruling
    for one, following in pairwise(told.values()):
        if one.attempt.output is not None and following.attempt.output is not None:
            one.diff = diff(one.attempt.text, following.attempt.text)
    return list(told.values())


def diff(old: str, new: str) -> list[tuple[str, str]] | None:
    """Pieces that are `same`, `del` or `ins`: by words, or in long texts by lines. None if they are too long."""
    for piece in (r"\w+|\s+|.", r".*\n|.+"):
        before = re.findall(piece, old)
        after = re.findall(piece, new)
        if max(len(before), len(after)) <= _MOST_PIECES:
            matcher = difflib.SequenceMatcher(None, before, after, autojunk=len(after) > 400)
            if matcher.ratio() >= 0.5 or "\\n" in piece:  # words scattered over another text tell nothing
                return [part for code in matcher.get_opcodes() for part in _parts(before, after, *code)]
    return None


def _parts(old: list[str], new: list[str], tag: str, a: int, b: int, c: int, d: int) -> list[tuple[str, str]]:
    if tag == "equal":
        return [("same", clip("".join(old[a:b]), _UNCHANGED))]
    return [(kind, text) for kind, text in (("del", "".join(old[a:b])), ("ins", "".join(new[c:d]))) if text]
