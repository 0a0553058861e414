"""Holding a small model's rule against those that it wrote for other tasks."""

from collections.abc import Sequence

from reflexion.memory.extract import excerpt, pieces
from reflexion.memory.extract.fixes import Fix

_FEWEST_IN_COMMON = 2  # words
_SHARE_IN_COMMON = 0.4  # of the shorter rule's words


def agreeing(guess: str, earlier: Sequence[str], fix: Fix) -> list[str]:
    """Those that say the same. Some of what they share must come from the fix, or both may be one empty phrase."""
    evidence = _evidence(fix)
    own = pieces.stems(guess)
    found = []
    for other in earlier:
        theirs = pieces.stems(other)
        shared = own & theirs
        enough = max(_FEWEST_IN_COMMON, _SHARE_IN_COMMON * min(len(own), len(theirs)))
        if len(shared) >= enough and shared & evidence:
            found.append(other)
    return found


def most_general(rules: Sequence[str], fix: Fix) -> str:
    """The one that adds least of its own."""
    evidence = _evidence(fix)
    return min(rules, key=lambda rule: len(pieces.stems(rule) - evidence))


def _evidence(fix: Fix) -> set[str]:
    """What the check said and what the fix put in, without the words of the lines that it replaced."""
    removed, added = excerpt.changed_lines(fix)
    return pieces.stems("\n".join([*excerpt.telling_lines(fix), added])) - pieces.stems(removed)
