"""The pieces of a plot in SVG."""

import math
from collections.abc import Callable, Sequence
from html import escape


def round_ticks(low: float, high: float, least: float = 0) -> list[float]:
    """Return round tick values that cover `low` to `high`, at least `least` apart."""
    rough = max((high - low) / 7, least)
    magnitude = 10 ** math.floor(math.log10(rough))
    step = next(digit * magnitude for digit in (1, 2, 5, 10) if digit * magnitude >= rough)
    first = math.floor(low / step + 1e-9)
    last = math.ceil(high / step - 1e-9)
    return [round(count * step, 12) for count in range(first, last + 1)]


def scale(ticks: Sequence[float], start: float, end: float) -> Callable[[float], float]:
    """Return a function that maps the range of `ticks` onto the coordinates from `start` to `end`."""
    return lambda value: start + (value - ticks[0]) / (ticks[-1] - ticks[0]) * (end - start)


def number(value: float) -> str:
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:.6f}".rstrip("0").rstrip(".")


def rule(kind: str, x1: float, y1: float, x2: float, y2: float) -> str:
    """Return a straight line with the CSS class `kind`."""
    return f'<line class="{kind}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def label(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def figure(title: str, width: float, height: float, parts: Sequence[str]) -> str:
    drawing = f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>'
    return f"<figure><figcaption>{escape(title)}</figcaption>{drawing}</figure>"
