"""Comparing a small model's rule with those that it wrote for other tasks."""

from collections.abc import Sequence

from reflexion.memory.extract import excerpt
from reflexion.memory.extract.fixes import Fix
from reflexion.parsing.feedback import pieces

_FEWEST_IN_COMMON = 2  # words
_SHARE_IN_COMMON = 0.4  # of the shorter rule's words


def agreeing(guess: str, earlier: Sequence[str], fix: Fix) -> list[str]:
    """Return the `earlier` rules that say the same as `guess`.

    Some of the shared words must come from the fix, or the two rules may just be the same empty phrase.
    """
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
    """Return the rule with the fewest words that do not come from the fix."""
    evidence = _evidence(fix)
    return min(rules, key=lambda rule: len(pieces.stems(rule) - evidence))


def _evidence(fix: Fix) -> set[str]:
    """Return the word stems of the check's output and of the added lines, without those of the removed lines."""
    removed, added = excerpt.changed_lines(fix)
    return pieces.stems("\n".join([*excerpt.telling_lines(fix), added])) - pieces.stems(removed)
