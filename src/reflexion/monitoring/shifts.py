"""Telling a real change from noise, in a series that is tested repeatedly.

An alert is raised on strong evidence and lasts while there is some, so it does not flicker. Series are newest first.
"""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

WINDOWS = (20, 60, 200)  # a short one finds a collapse soon, and a long one a slide
BASELINE = 600
LONGEST = max(WINDOWS) + BASELINE
_P_TO_RAISE = 2e-5  # the p-value below which an alert is raised
_P_TO_KEEP = 0.01  # the p-value below which a raised alert stays
_LEAST_DROP = 0.1
_LEAST_GROWTH = 1.5


@dataclass(frozen=True)
class Shift:
    """The mean of the latest `window` values, and of the `baseline` before them."""

    window: int
    now: float
    baseline: int
    before: float


def drop(passes: Sequence[bool], *, raised: bool = False) -> Shift | None:
    """Find a fall of the pass rate by ten points or more, by Fisher's exact test."""
    for shift, new, old in _splits(passes):
        if shift.before - shift.now >= _LEAST_DROP and _fisher_p_value(new, old) < _threshold(raised):
            return shift
    return None


def growth(amounts: Sequence[float], *, raised: bool = False) -> Shift | None:
    """Find a rise of the mean by half or more, by the Mann-Whitney test, so that one huge run is not enough."""
    for shift, new, old in _splits(amounts):
        if shift.now >= _LEAST_GROWTH * shift.before > 0 and _mann_whitney_p_value(new, old) < _threshold(raised):
            return shift
    return None


def _threshold(raised: bool) -> float:
    if raised:
        return _P_TO_KEEP
    return _P_TO_RAISE


def _splits(series: Sequence[float]) -> list[tuple[Shift, Sequence[float], Sequence[float]]]:
    """Return `(shift, latest values, baseline values)` for each window that has a long enough baseline."""
    parts = ((series[:size], series[size : size + BASELINE]) for size in WINDOWS)
    return [(Shift(len(new), fmean(new), len(old), fmean(old)), new, old) for new, old in parts if len(old) >= 10]


def _fisher_p_value(new: Sequence[float], old: Sequence[float]) -> float:
    passed = int(sum(new) + sum(old))
    total = len(new) + len(old)
    ways = sum(math.comb(passed, k) * math.comb(total - passed, len(new) - k) for k in range(int(sum(new)) + 1))
    return ways / math.comb(total, len(new))


def _mann_whitney_p_value(new: Sequence[float], old: Sequence[float]) -> float:
    ranked = sorted(old)
    pairs = len(new) * len(old)
    wins = sum(bisect.bisect_left(ranked, value) + bisect.bisect_right(ranked, value) for value in new) / 2
    return 1 - NormalDist(pairs / 2, math.sqrt(pairs * (len(new) + len(old) + 1) / 12)).cdf(wins)
