"""Answering a task by a vote of its nearest examples, and finding how clear the vote must be to be trusted."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reflexion.figures.intervals import wilson
from reflexion.memory.examples import duplicates
from reflexion.memory.examples.pool import ExamplePool, nearest
from reflexion.memory.vectors import Matrix

VOTERS = 60
_UNTRUSTED = -math.inf  # the lead of a vote that no cutoff lets through
_SHARPNESS = 2.0
_SMOOTHING = 0.1
_MOST_HELD_OUT = 2000
_AT_ONCE = 250


@dataclass(frozen=True)
class Vote:
    """The winning `answer`, and its `lead` over the next best.

    If no example with that answer is related to the task, the lead is below any cutoff. Held-out examples are mostly
    like the others, so they do not show how often such a vote is right.
    """

    answer: str
    lead: float


@dataclass(frozen=True)
class Cutoff:
    """The least `lead` at which a vote is trusted.

    Of `held_out` examples, `answered` had a vote with at least this lead, and `right` of those votes were correct.
    """

    lead: float
    answered: int
    right: int
    held_out: int


def vote(pool: ExamplePool, cosines: Matrix) -> Vote | None:
    backing = backing_of_answers(pool, cosines)
    if not backing:
        return None
    best = max(backing, key=backing.__getitem__)
    if not _has_a_related_example(best, pool, cosines):
        return Vote(best, _UNTRUSTED)
    first = backing.pop(best)
    return Vote(best, first - max([0.0, *backing.values()]))


def backing_of_answers(pool: ExamplePool, cosines: Matrix) -> dict[str, float]:
    """Return each answer's total weight among the nearest examples, as weighted by kernel ridge regression.

    Unlike a count of votes, this makes examples that say the same share one weight, and gives only a small lead to a
    task that is like none of them.
    """
    voters = [position for position in nearest(cosines, VOTERS) if np.isfinite(cosines[position])]
    if not voters:
        return {}
    theirs = pool.vectors[voters]
    sharpness = _SHARPNESS * pool.likeness.scale.stretch
    among_them = _kernel(np.einsum("ik,jk->ij", theirs, theirs), sharpness) + _SMOOTHING * np.eye(len(voters))
    weights = np.linalg.solve(among_them, _kernel(cosines[voters], sharpness))
    backing: defaultdict[str, float] = defaultdict(float)
    for position, weight in zip(voters, weights, strict=True):
        backing[pool.examples[position].answer] += float(weight)
    return backing


def held_out_votes(pool: ExamplePool) -> list[tuple[float, bool]]:
    """Hold out each example of a sample and let the others vote. Return (lead, was right) pairs, largest lead first.

    An example's near duplicates are held out with it, or they would make the vote look better than it is.
    """
    positions = range(len(pool.examples))
    sample = random.Random(0).sample(positions, min(len(positions), _MOST_HELD_OUT))
    twins = duplicates.of_each(pool.examples, sample, pool.likeness)
    votes = []
    for position, cosines in _compared(pool, sample):
        cosines[twins[position]] = -np.inf
        found = vote(pool, cosines)
        if found:
            votes.append((found.lead, found.answer == pool.examples[position].answer))
    return sorted(votes, reverse=True)


def cutoff_for(votes: list[tuple[float, bool]], precision: float) -> Cutoff | None:
    """Return the lowest lead from which the `votes` reach `precision`, by the lower end of the 95% interval."""
    found = None
    right = 0
    for answered, (lead, was_right) in enumerate(votes, start=1):
        if lead == _UNTRUSTED:
            break
        right += was_right
        is_tied_with_the_next = answered < len(votes) and votes[answered][0] == lead
        if not is_tied_with_the_next and wilson(right, answered)[0] >= precision:
            found = Cutoff(lead, answered, right, len(votes))
    return found


def _has_a_related_example(answer: str, pool: ExamplePool, cosines: Matrix) -> bool:
    related = np.flatnonzero(cosines >= pool.likeness.related).tolist()
    return any(pool.examples[position].answer == answer for position in related)


def _compared(pool: ExamplePool, positions: list[int]) -> Iterator[tuple[int, Matrix]]:
    for start in range(0, len(positions), _AT_ONCE):
        some = positions[start : start + _AT_ONCE]
        yield from zip(some, pool.vectors[some] @ pool.vectors.T, strict=True)


def _kernel(cosines: Matrix, sharpness: float) -> Matrix:
    return np.asarray(np.exp(sharpness * (cosines - 1)))
