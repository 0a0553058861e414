"""An attempt's steps, as short as a critic can use them."""

from collections.abc import Iterator, Sequence

from reflexion.core.text import clip
from reflexion.core.values import Step

_EARLIER_STEP = 1000  # characters; the last move is shown whole


def trace(steps: Sequence[Step]) -> str:
    """A move that had the same result as before is counted, and not shown again."""
    alike: dict[object, list[Sequence[Step]]] = {}
    moves = list(_moves(steps))
    for move in moves:
        alike.setdefault(tuple(step for step in move if step.kind != "thought"), []).append(move)
    lines = []
    for same in alike.values():
        lines += [str(step) if same[-1] is moves[-1] else clip(str(step), _EARLIER_STEP) for step in same[0]]
        lines += [f"(That happened {len(same)} times.)"] * (len(same) > 1)
    return "\n".join(lines)


def _moves(steps: Sequence[Step]) -> Iterator[Sequence[Step]]:
    """The steps, in stretches that each end with an observation."""
    start = 0
    for end, step in enumerate(steps, start=1):
        if step.kind == "observation" or end == len(steps):
            yield steps[start:end]
            start = end
