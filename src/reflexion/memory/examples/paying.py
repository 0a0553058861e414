"""Estimating whether examples are worth their tokens, from how first attempts went with and without them."""

from collections.abc import Sequence
from statistics import NormalDist

WINDOW = 200  # first attempts; older ones drop out, since examples help more as there are more of them
_FREE_USES = 5
_AT_LEAST = 0.05
_AT_MOST = 0.98
# Examples must raise the pass rate by _LEAST_GAIN, plus _GAIN_PER_PROMPT for each prompt's length that they add.
_LEAST_GAIN = 0.02
_GAIN_PER_PROMPT = 0.05
_MOST_GAIN = 0.2


def chance_to_show(with_them: Sequence[bool], without: Sequence[bool], size: float) -> float:
    """Return the probability that examples raise the pass rate enough to be worth their tokens.

    `size` is the size of the examples divided by that of the rest of the prompt.
    """
    if len(with_them) < _FREE_USES:
        return 1.0
    overall = (sum(with_them) + sum(without) + 1) / (len(with_them) + len(without) + 2)
    gain = _pass_rate(with_them, overall) - _pass_rate(without, overall)
    needed = min(_LEAST_GAIN + _GAIN_PER_PROMPT * size, _MOST_GAIN)
    return min(max(1 - gain.cdf(needed), _AT_LEAST), _AT_MOST)


def _pass_rate(passes: Sequence[bool], overall: float) -> NormalDist:
    """Return the estimated distribution of a pass rate. The prior is one attempt at the `overall` rate."""
    mean = (sum(passes) + overall) / (len(passes) + 1)
    return NormalDist(mean, (mean * (1 - mean) / (len(passes) + 2)) ** 0.5)
