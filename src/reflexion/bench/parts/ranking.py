"""How well a score tells successes from failures."""

import random
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

_RESAMPLES = 1000
Scored = tuple[float, bool]


@dataclass(frozen=True)
class Ranking:
    """`auc` is the chance that a success scores higher than a failure, with its 95% interval. Guessing gives 0.5."""

    auc: float
    low: float
    high: float


def ranking(groups: Sequence[Sequence[Scored]]) -> Ranking | None:
    """Return the AUC with a bootstrap interval over `groups`, or None with fewer than three successes or failures."""
    everything = [one for group in groups for one in group]
    if not 3 <= sum(success for _, success in everything) <= len(everything) - 3:
        return None
    rng = random.Random(0)
    samples = ([one for group in rng.choices(groups, k=len(groups)) for one in group] for _ in range(_RESAMPLES))
    aucs = sorted(map(_auc, samples))
    return Ranking(_auc(everything), aucs[_RESAMPLES // 40], aucs[-1 - _RESAMPLES // 40])


def _auc(scored: Sequence[Scored]) -> float:
    failures = sorted(score for score, success in scored if not success)
    beaten = [(bisect_left(failures, one) + bisect_right(failures, one)) / 2 for one, success in scored if success]
    if beaten and failures:
        return sum(beaten) / len(beaten) / len(failures)
    return 0.5
