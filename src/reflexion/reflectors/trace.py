"""Condensing an attempt's steps for a critic's prompt."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from reflexion.core.text import clip
from reflexion.core.values import Step

_EARLIER_STEP = 1000  # characters; the last move is shown whole


def trace(steps: Sequence[Step]) -> str:
    """Return `steps` as text. A move that is repeated in a row with the same result is shown once, with a count."""
    alike = groupby(_moves(steps), key=lambda move: [step for step in move if step.kind != "thought"])
    stretches = [list(same) for _, same in alike]
    observed = [step for step in steps if step.kind == "observation"]
    lines = []
    for same in stretches:
        whole = same is stretches[-1] or observed[-1] in same[0]
        lines += [str(step) if whole else clip(str(step), _EARLIER_STEP) for step in same[0]]
        if len(same) > 1:
            lines.append(f"(That happened {len(same)} times.)")
    return "\n".join(lines)


def _moves(steps: Sequence[Step]) -> Iterator[Sequence[Step]]:
    """Split `steps` into moves. A move ends with an observation, or with the last step."""
    start = 0
    for end, step in enumerate(steps, start=1):
        if step.kind == "observation" or end == len(steps):
            yield steps[start:end]
            start = end
