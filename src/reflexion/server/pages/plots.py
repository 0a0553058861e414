"""The overview's SVG plots. Each point or bar has its numbers in a title, for tooltips and screen readers."""

import math
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import NamedTuple

from markupsafe import Markup

from reflexion.figures import svg
from reflexion.monitoring.answer import percent

_WIDTH = 520
_HEIGHT = 210
_LEFT = 60
_RIGHT = 30
_TOP = 10
_BOTTOM = 26
_LABELS = 5

Series = Mapping[str, Sequence[float | None]]


class Share(NamedTuple):
    hits: int
    total: int


def lines(
    title: str, labels: Sequence[str], series: Mapping[str, Sequence[Share | None]], first_colour: int = 0
) -> Markup:
    """Draw a line chart of shares. A line continues across missing values."""
    parts, x, y = _frame(labels, [0, 0.25, 0.5, 0.75, 1], percent)
    for number, (name, shares) in reversed(list(enumerate(series.items(), first_colour))):
        points = []
        dots = []
        for place, share in enumerate(shares):
            if share:
                rate = share.hits / share.total
                tip = _tip(labels[place], name, f"{percent(rate)}, {share.hits:,} of {share.total:,}")
                points.append(f"{x(place):.1f},{y(rate):.1f}")
                dots.append(f'<circle cx="{x(place):.1f}" cy="{y(rate):.1f}" r="2.5">{tip}</circle>')
        parts.append(f'<g class="s{number}"><polyline points="{" ".join(points)}"/>{"".join(dots)}</g>')
    return _figure(title, parts, list(series), first_colour)


def bars(title: str, labels: Sequence[str], series: Series, form: Callable[[float], str], least: float = 1) -> Markup:
    """Draw a stacked bar chart. `form` formats a value, and `least` is the smallest step of the axis."""
    stacks = [[value or 0 for value in values] for values in zip(*series.values(), strict=True)]
    ticks = svg.round_ticks(0, max(map(sum, stacks), default=0) or least, least)
    parts, x, y = _frame(labels, ticks, form)
    width = min(0.72 * (x(1) - x(0)), 46)
    for place, stack in enumerate(stacks):
        for number, name in enumerate(series):
            value = stack[number]
            if value:
                top = y(sum(stack[: number + 1]))
                bottom = y(sum(stack[:number]))
                box = f'x="{x(place) - width / 2:.1f}" y="{top:.1f}" width="{width:.1f}" height="{bottom - top:.1f}"'
                parts.append(f'<rect class="s{number}" {box}>{_tip(labels[place], name, form(value))}</rect>')
    return _figure(title, parts, list(series))


def _frame(
    labels: Sequence[str], ticks: Sequence[float], form: Callable[[float], str]
) -> tuple[list[str], Callable[[float], float], Callable[[float], float]]:
    """Return the SVG of the grid and its labels, and the functions that scale x and y."""
    x = svg.scale([-0.5, len(labels) - 0.5], _LEFT, _WIDTH - _RIGHT)
    y = svg.scale(ticks, _HEIGHT - _BOTTOM, _TOP)
    parts = [svg.rule("grid", _LEFT, y(tick), _WIDTH - _RIGHT, y(tick)) for tick in ticks]
    parts += [svg.label(_LEFT - 8, y(tick) + 4, form(tick), "end") for tick in ticks]
    if len(labels) * (max(map(len, labels), default=0) + 1) < 48:
        step = 1
    else:
        step = math.ceil(len(labels) / _LABELS)
    parts += [svg.label(x(place), _HEIGHT - 8, labels[place]) for place in range(len(labels) - 1, -1, -step)]
    return parts, x, y


def _tip(label: str, name: str, value: str) -> str:
    return f"<title>{escape(f'{label}, {name}: {value}')}</title>"


def _figure(title: str, parts: Sequence[str], names: Sequence[str], first_colour: int = 0) -> Markup:
    keys = (f'<span><i class="s{number}"></i>{escape(name)}</span>' for number, name in enumerate(names, first_colour))
    legend = f'<p class="legend">{"".join(keys)}</p>'
    return Markup(svg.figure(title, _WIDTH, _HEIGHT, parts) + legend)
