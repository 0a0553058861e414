"""The report's plots, as SVG."""

from collections.abc import Mapping, Sequence
from html import escape

from reflexion.compare.advice import points
from reflexion.compare.figures import Gain
from reflexion.figures import svg

_WIDTH = 460
_HEIGHT = 300
_LEFT = 46
_RIGHT = 18
_TOP = 12
_BOTTOM = 44
_ROW = 30
_NAMES = 150

Line = Sequence[tuple[float, float]]


def curves(lines: Mapping[str, Line], styles: Mapping[str, str], title: str, axis: str, *, whole: bool) -> str:
    """Plot each line's share of tasks solved. With `whole`, the horizontal axis has whole numbers from 1."""
    right = max((x for line in lines.values() for x, _ in line), default=1)
    top = max((y for line in lines.values() for _, y in line), default=1)
    if whole:
        xs = svg.round_ticks(1, max(right, 2), least=1)
    else:
        xs = svg.round_ticks(0, right or 1)
    ys = [tick for tick in svg.round_ticks(0, top or 1, least=0.01) if tick <= 1]
    x = svg.scale(xs, _LEFT, _WIDTH - _RIGHT)
    y = svg.scale(ys, _HEIGHT - _BOTTOM, _TOP)
    parts = [svg.rule("grid", _LEFT, y(tick), _WIDTH - _RIGHT, y(tick)) for tick in ys]
    parts += [svg.label(_LEFT - 8, y(tick) + 4, f"{tick:.0%}", "end") for tick in ys]
    parts += [svg.label(x(tick), _HEIGHT - _BOTTOM + 18, svg.number(tick)) for tick in xs]
    parts.append(svg.label((_LEFT + _WIDTH - _RIGHT) / 2, _HEIGHT - 6, axis))
    for name, line in reversed(list(lines.items())):
        path = " ".join(f"{x(one):.1f},{y(other):.1f}" for one, other in line)
        dots = (
            f'<circle cx="{x(one):.1f}" cy="{y(other):.1f}" r="3.5">'
            f"<title>{escape(name)}: {other:.0%} at {svg.number(one)}</title></circle>"
            for one, other in line
        )
        parts.append(f'<g class="{styles[name]}"><polyline points="{path}"/>{"".join(dots)}</g>')
    return svg.figure(title, _WIDTH, _HEIGHT, parts)


def intervals(gains: Mapping[str, Gain], styles: Mapping[str, str], title: str, axis: str) -> str:
    """Plot each arm's gain over plain retry, with its interval."""
    width = _WIDTH * 2
    bottom = _TOP + _ROW * len(gains)
    low = min(0, *(gain.low for gain in gains.values()))
    high = max(0, *(gain.high for gain in gains.values()))
    ticks = svg.round_ticks(low, high, least=0.01)
    x = svg.scale(ticks, _NAMES, width - _RIGHT)
    parts = [svg.rule("grid" if tick else "zero", x(tick), _TOP, x(tick), bottom) for tick in ticks]
    parts += [svg.label(x(tick), bottom + 18, points(tick)) for tick in ticks]
    parts.append(svg.label((_NAMES + width - _RIGHT) / 2, bottom + _BOTTOM - 6, axis))
    for row, (name, gain) in enumerate(gains.items()):
        y = _TOP + _ROW * (row + 0.5)
        parts.append(svg.label(_NAMES - 12, y + 4, name, "end"))
        parts.append(
            f'<g class="{styles[name]}"><title>{escape(name)}: {gain}</title>'
            f'{svg.rule("", x(gain.low), y, x(gain.high), y)}<circle cx="{x(gain.share):.1f}" cy="{y}" r="5"/></g>'
        )
    return svg.figure(title, width, bottom + _BOTTOM, parts)


def key(style: str) -> str:
    """Return the short line that stands for a style in a legend."""
    return f'<svg class="key {style}" viewBox="0 0 30 10" aria-hidden="true"><polyline points="0,5 30,5"/></svg>'
