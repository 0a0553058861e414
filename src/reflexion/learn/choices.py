"""The candidate contents of a playbook, how each did on the held-out rows, and which to keep."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from reflexion.learn.ledger import RowOutcome
from reflexion.learn.row_runner import Shown
from reflexion.learn.rows import TrainingRow

NOTHING = "nothing"
RULES = "rules"
FIXED = "fixed examples"
NEAREST = "nearest examples"
BOTH = "both"
# In standard errors of the difference on the same rows.
_AS_GOOD = 1.28
_CERTAIN = 1.96
_HOPELESS = 3.0
_MOST_BEHIND = 0.05  # the share of rows by which a choice may trail, however uncertain that is
ENOUGH_TO_CHOOSE = 10  # rows; on fewer, a poor choice is often level with a good one


@dataclass
class Choice:
    """One candidate for a playbook's contents. `shown` returns the lessons and examples that it gives a row.

    `outcomes` are for the held-out rows tried so far, in order. A `dropped` choice fell too far behind to be tried on
    more.
    """

    name: str
    shown: Callable[[TrainingRow], Shown]
    outcomes: list[RowOutcome] = field(default_factory=list)
    dropped: bool = False

    @property
    def right(self) -> int:
        return sum(outcome.passed for outcome in self.outcomes)

    @property
    def tokens(self) -> float:
        """The actor's mean tokens for one task."""
        if self.outcomes:
            return fmean(outcome.serving for outcome in self.outcomes)
        return 0.0

    def lead_over(self, other: "Choice") -> float:
        """Return this choice's lead over `other` in standard errors, from the rows on which the two differ."""
        differences = [ours.passed - theirs.passed for ours, theirs in zip(self.outcomes, other.outcomes, strict=False)]
        differing = sum(map(abs, differences))
        if differing:
            return sum(differences) / math.sqrt(differing)
        return 0.0

    def is_surely_better_than(self, other: "Choice") -> bool:
        return self.lead_over(other) >= _CERTAIN


def still_in(choices: Sequence[Choice]) -> list[Choice]:
    return [choice for choice in choices if not choice.dropped]


def drop_the_hopeless(choices: Sequence[Choice]) -> None:
    best = max(still_in(choices), key=lambda choice: choice.right)
    for choice in still_in(choices):
        choice.dropped = best.lead_over(choice) >= _HOPELESS


def cheapest_as_good_as_the_best(choices: Sequence[Choice]) -> Choice:
    """Return the choice with the fewest tokens among those that did about as well as the best.

    `choices` go from the simplest to the fullest, which breaks the tie for an agent that reports no tokens. With too
    few rows, the nearest examples are kept unless they are clearly behind, since they usually help.
    """
    running = still_in(choices)
    best = max(running, key=lambda choice: choice.right)
    as_good = [choice for choice in running if best.lead_over(choice) <= _AS_GOOD]
    rows = len(best.outcomes)
    for choice in as_good:
        if choice.name == NEAREST and rows < ENOUGH_TO_CHOOSE:
            return choice
    close = [choice for choice in as_good if best.right - choice.right <= _MOST_BEHIND * rows]
    return min(close, key=lambda choice: choice.tokens)
