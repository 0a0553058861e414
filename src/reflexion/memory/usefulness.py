"""The effect of a lesson: how attempts that were shown it did, compared with those from which it was withheld."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from reflexion.figures.intervals import wilson

WINDOW = 100  # outcomes; older ones drop out, so that a lesson that has stopped helping is found out
_FREE_USES = 3
_RARELY = 0.02
_AT_MOST = 0.5
_LATELY = 10


@dataclass(frozen=True)
class Usefulness:
    """Counts of the attempts with and without a lesson, and of those that passed.

    `lately` is the pass rate of the last ten attempts with it. `needed` counts the attempts without it in which the
    check made the very complaint that the lesson answers.
    """

    shown: int = 0
    shown_passed: int = 0
    withheld: int = 0
    withheld_passed: int = 0
    lately: float = 1.0
    needed: int = 0

    @classmethod
    def of(cls, outcomes: Sequence[tuple[bool, str | None]]) -> "Usefulness":
        """Count (shown, outcome) pairs, which are given newest first."""
        shown = [outcome == "passed" for was_shown, outcome in outcomes if was_shown]
        withheld = [outcome for was_shown, outcome in outcomes if not was_shown]
        if shown:
            lately = sum(shown[:_LATELY]) / len(shown[:_LATELY])
        else:
            lately = 1.0
        return cls(len(shown), sum(shown), len(withheld), withheld.count("passed"), lately, withheld.count("needed"))

    @property
    def gain(self) -> float | None:
        """The pass rate with the lesson minus that without it, or None until both are known."""
        if not (self.shown and self.withheld):
            return None
        return self.shown_passed / self.shown - self.withheld_passed / self.withheld

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% interval for `gain`, by Newcombe's method."""
        if self.gain is None:
            return -1.0, 1.0
        below, above = _wilson(self.shown_passed, self.shown)
        under, over = _wilson(self.withheld_passed, self.withheld)
        return self.gain - math.hypot(below, over), self.gain + math.hypot(above, under)

    @property
    def merit(self) -> float:
        """A ranking score from 0 to 1, which compares the smoothed pass rates with and without the lesson."""
        return (1 + (self.shown_passed + 1) / (self.shown + 2) - (self.withheld_passed + 1) / (self.withheld + 2)) / 2

    def chance_to_withhold(self, recalls: int, the_checks_own: bool = False) -> float:
        """Return the probability of withholding the lesson from the next run, to measure its effect.

        Withholding a good lesson costs a failed attempt, so it is done mostly where the lesson may be bad. A lesson
        that answers a complaint of the check (`the_checks_own`) is trusted more: it was needed once already, and
        failures with it are mostly about other rules.
        """
        if the_checks_own:
            free_uses = _LATELY
            good_enough = 0.4
        else:
            free_uses = _FREE_USES
            good_enough = 0.8
        if recalls < free_uses:
            return 0.0
        if 2 * self.needed > self.withheld or (self.interval[0] > 0 and self.lately >= 0.5):
            return _RARELY
        return min(max(_RARELY, (good_enough - self.lately) * 1.25), _AT_MOST)

    def __str__(self) -> str:
        counts = (
            f"{self.shown_passed} of {self.shown} passed with it, {self.withheld_passed} of {self.withheld} without"
        )
        if self.gain is None:
            return counts
        low, high = self.interval
        return f"{counts}: {self.gain:+.0%} (95% interval {low:+.0%} to {high:+.0%})"


def _wilson(hits: int, total: int) -> tuple[float, float]:
    """How far Wilson's interval reaches below and above the observed rate."""
    low, high = wilson(hits, total)
    return hits / total - low, high - hits / total
