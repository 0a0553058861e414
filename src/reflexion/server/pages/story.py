"""Arranging a run's events for its page: attempt by attempt, each with a diff to the next."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from reflexion.core import events
from reflexion.core.result import Progress
from reflexion.core.text import clip
from reflexion.core.values import Attempt, Brief, Reflection, Verdict

_MOST_PIECES = 1500  # difflib takes quadratic time
_UNCHANGED = 600  # characters shown of an unchanged stretch
_WORD = r"\w+|\s+|."
_LINE = r".*\n|.+"


@dataclass
class Chapter:
    """One attempt, as the run's page shows it.

    `overruled` is the check's verdict if a person has replaced it. `diff` compares this output with the next one.
    """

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
    """Return a chapter for each attempt in a run's events."""
    progress = Progress.of(history[:1])
    by_attempt: dict[int, Chapter] = {}
    for event in history[1:]:
        progress.add(event)
        if isinstance(event, events.Briefed):
            by_attempt[event.brief.attempt] = Chapter(event.brief)
        chapter = by_attempt.get(progress.brief.attempt)
        if not chapter:
            continue
        match event:
            case events.Stepped() | events.Acted() if not chapter.verdict:
                chapter.attempt = progress.result.unjudged or Attempt(None, tuple(progress.steps))
            case events.Judged(verdict):
                chapter.attempt = progress.result.trials[-1].attempt
                chapter.verdict = verdict
            case events.Reflected(reflection):
                by_attempt[progress.result.trials[-1].brief.attempt].reflections.append(reflection)
            case events.Charged():
                chapter.calls.append(event)
            case events.Reopened(overruling, number) if overruling:
                chapter = by_attempt[number]
                chapter.overruled = chapter.overruled or chapter.verdict
                chapter.verdict = overruling
    for one, following in pairwise(by_attempt.values()):
        if one.attempt.output is not None and following.attempt.output is not None:
            one.diff = diff(one.attempt.text, following.attempt.text)
    return list(by_attempt.values())


def diff(old: str, new: str) -> list[tuple[str, str]] | None:
    """Compare two texts, and return their pieces, each marked `same`, `del` or `ins`.

    The pieces are words, or lines if the texts are long or very different. The result is None if they are too long.
    """
    for piece in (_WORD, _LINE):
        before = re.findall(piece, old)
        after = re.findall(piece, new)
        if max(len(before), len(after)) <= _MOST_PIECES:
            matcher = difflib.SequenceMatcher(None, before, after, autojunk=len(after) > 400)
            if matcher.ratio() >= 0.5 or piece == _LINE:  # a diff by words of very different texts is unreadable
                return [part for code in matcher.get_opcodes() for part in _parts(before, after, *code)]
    return None


def _parts(
    old: list[str], new: list[str], tag: str, old_start: int, old_end: int, new_start: int, new_end: int
) -> list[tuple[str, str]]:
    """Return the marked pieces for one of difflib's opcodes."""
    old_text = "".join(old[old_start:old_end])
    if tag == "equal":
        return [("same", clip(old_text, _UNCHANGED))]
    new_text = "".join(new[new_start:new_end])
    return [(kind, text) for kind, text in (("del", old_text), ("ins", new_text)) if text]
