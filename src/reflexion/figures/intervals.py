"""Confidence intervals for rates."""

import math


def wilson(hits: int, total: int, z: float = 1.96) -> tuple[float, float]:
    """Wilson's interval for `hits` of `total`, by default at 95%."""
    if not total:
        return 0.0, 1.0
    share = hits / total
    centre = share + z * z / (2 * total)
    spread = z * math.sqrt(share * (1 - share) / total + (z / (2 * total)) ** 2)
    scale = 1 + z * z / total
    return max(centre - spread, 0) / scale, min((centre + spread) / scale, 1.0)


def rate(hits: int, total: int) -> str:
    """Format a count with its 95% interval, as in "8 of 10 (49% to 94%)"."""
    if not total:
        return f"{hits:,} of 0"
    low, high = wilson(hits, total)
    return f"{hits:,} of {total:,} ({low:.0%} to {high:.0%})"
