"""Whether showing examples pays, by how first attempts went with them and without."""

from collections.abc import Sequence
from statistics import NormalDist

WINDOW = 200  # first attempts; older ones drop out, since examples help more as there are more of them
_FREE_USES = 5
_AT_LEAST = 0.05
_AT_MOST = 0.98
# They must raise the pass rate by this much, and by more for each time that they double the prompt.
_LEAST_GAIN = 0.02
_GAIN_PER_PROMPT = 0.05
_MOST_GAIN = 0.2


def chance_to_show(with_them: Sequence[bool], without: Sequence[bool], size: float) -> float:
    """The probability that they pay. `size` is that of the examples over that of the rest of the prompt."""
    if len(with_them) < _FREE_USES:
        return 1.0
    overall = (sum(with_them) + sum(without) + 1) / (len(with_them) + len(without) + 2)
    gain = _pass_rate(with_them, overall) - _pass_rate(without, overall)
    needed = min(_LEAST_GAIN + _GAIN_PER_PROMPT * size, _MOST_GAIN)
    return min(max(1 - gain.cdf(needed), _AT_LEAST), _AT_MOST)


def _pass_rate(passes: Sequence[bool], overall: float) -> NormalDist:
    """What is known of it, starting from one attempt's worth of the overall rate."""
    mean = (sum(passes) + overall) / (len(passes) + 1)
    return NormalDist(mean, (mean * (1 - mean) / (len(passes) + 2)) ** 0.5)
