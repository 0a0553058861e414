"""The report's plots, as SVG."""

import math
from collections.abc import Callable, Mapping, Sequence
from html import escape

from reflexion.batch.compare.advice import points
from reflexion.batch.compare.figures import Gain

_WIDTH, _HEIGHT = 460, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 18, 12, 44
_ROW, _NAMES = 30, 150

Line = Sequence[tuple[float, float]]


def curves(lines: Mapping[str, Line], styles: Mapping[str, str], title: str, axis: str, *, whole: bool) -> str:
    """Shares of tasks solved. With `whole`, the horizontal axis counts from 1."""
    right = max((x for line in lines.values() for x, _ in line), default=1)
    top = max((y for line in lines.values() for _, y in line), default=1)
    xs = _ticks(1, max(right, 2), least=1) if whole else _ticks(0, right or 1)
    ys = [tick for tick in _ticks(0, top or 1, least=0.01) if tick <= 1]
    x, y = _scale(xs, _LEFT, _WIDTH - _RIGHT), _scale(ys, _HEIGHT - _BOTTOM, _TOP)
    parts = [_line("grid", _LEFT, y(tick), _WIDTH - _RIGHT, y(tick)) for tick in ys]
    parts += [_text(_LEFT - 8, y(tick) + 4, f"{tick:.0%}", "end") for tick in ys]
    parts += [_text(x(tick), _HEIGHT - _BOTTOM + 18, _number(tick)) for tick in xs]
    parts.append(_text((_LEFT + _WIDTH - _RIGHT) / 2, _HEIGHT - 6, axis))
    for name, line in reversed(list(lines.items())):
        path = " ".join(f"{x(one):.1f},{y(other):.1f}" for one, other in line)
        dots = (
            f'<circle cx="{x(one):.1f}" cy="{y(other):.1f}" r="3.5">'
            f"<title>{escape(name)}: {other:.0%} at {_number(one)}</title></circle>"
            for one, other in line
        )
        parts.append(f'<g class="{styles[name]}"><polyline points="{path}"/>{"".join(dots)}</g>')
    return _svg(title, _WIDTH, _HEIGHT, parts)


def intervals(gains: Mapping[str, Gain], styles: Mapping[str, str], title: str, axis: str) -> str:
    width, bottom = _WIDTH * 2, _TOP + _ROW * len(gains)
    ticks = _ticks(
        min(0, *(gain.low for gain in gains.values())), max(0, *(gain.high for gain in gains.values())), 0.01
    )
    x = _scale(ticks, _NAMES, width - _RIGHT)
    parts = [_line("grid" if tick else "zero", x(tick), _TOP, x(tick), bottom) for tick in ticks]
    parts += [_text(x(tick), bottom + 18, points(tick)) for tick in ticks]
    parts.append(_text((_NAMES + width - _RIGHT) / 2, bottom + _BOTTOM - 6, axis))
    for row, (name, gain) in enumerate(gains.items()):
        y = _TOP + _ROW * (row + 0.5)
        parts.append(_text(_NAMES - 12, y + 4, name, "end"))
        parts.append(
            f'<g class="{styles[name]}"><title>{escape(name)}: {gain}</title>'
            f'{_line("", x(gain.low), y, x(gain.high), y)}<circle cx="{x(gain.share):.1f}" cy="{y}" r="5"/></g>'
        )
    return _svg(title, width, bottom + _BOTTOM, parts)


def key(style: str) -> str:
    return f'<svg class="key {style}" viewBox="0 0 30 10" aria-hidden="true"><polyline points="0,5 30,5"/></svg>'


def _ticks(low: float, high: float, least: float = 0) -> list[float]:
    """Round values, from at or below `low` to at or above `high`."""
    rough = max((high - low) / 7, least)
    step = next(size for digit in (1, 2, 5, 10) if (size := digit * 10 ** math.floor(math.log10(rough))) >= rough)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [round(count * step, 12) for count in range(first, last + 1)]


def _scale(ticks: Sequence[float], start: float, end: float) -> Callable[[float], float]:
    return lambda value: start + (value - ticks[0]) / (ticks[-1] - ticks[0]) * (end - start)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.6f}".rstrip("0").rstrip(".")


def _line(kind: str, x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line class="{kind}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(title: str, width: float, height: float, parts: Sequence[str]) -> str:
    drawing = f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>'
    return f"<figure><figcaption>{escape(title)}</figcaption>{drawing}</figure>"
