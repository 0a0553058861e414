"""Splitting the rows into training rows and held-out rows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from reflexion.core.values import Example
from reflexion.learn.rows import TrainingRow
from reflexion.memory.examples import duplicates
from reflexion.memory.examples.likeness import Likeness

MOST_HELD_OUT = 300  # more would cost much, and narrow the intervals little


@dataclass(frozen=True)
class Split:
    """The rows, in a seeded random order.

    `set_aside` counts near duplicates of held-out rows, which are in neither list.
    """

    training: list[TrainingRow]
    held_out: list[TrainingRow]
    set_aside: int


def split(rows: Sequence[TrainingRow], share: float, seed: int) -> Split:
    """Hold out `share` of the rows.

    They are ordered by a hash of their text, so adding rows moves few of the others.
    """
    rows = sorted(rows, key=lambda row: hashlib.sha256(ascii((seed, row.task.prompt)).encode()).digest())
    candidates = range(min(round(share * len(rows)), MOST_HELD_OUT))
    examples = [Example(row.task.prompt, row.answer) for row in rows]
    twins = duplicates.of_each(examples, candidates, Likeness.of([one.prompt for one in examples], None))
    held_out = []
    taken: set[int] = set()
    for position in candidates:
        if position not in taken:
            held_out.append(rows[position])
            taken.update(twins[position])
    training = [row for position, row in enumerate(rows) if position not in taken]
    return Split(training, held_out, len(taken) - len(held_out))
