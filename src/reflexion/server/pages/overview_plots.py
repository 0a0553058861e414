"""What the overview plots."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from markupsafe import Markup

from reflexion.monitoring.progress import Progress, Tally
from reflexion.monitoring.stats import Stats
from reflexion.server.pages import plots
from reflexion.server.pages.plots import Share
from reflexion.server.replies import compact

_GROUPS = 15
_FEWEST_RUNS = 8  # for a point; a rate among fewer jumps about
_PLENTY = 50


def first_tries(span: Stats, made: Progress) -> Markup:
    """Plot the first-try rate over time, with and without memory, from the first period that has runs."""
    start = _start(made)
    periods = made.periods[start:]
    series = {
        "with memory": _pooled([period.with_memory for period in periods]),
        "without memory": _pooled([period.without_memory for period in periods]),
        "all runs": _pooled([period.overall for period in periods]),
    }
    title = "Rated good" if made.by_ratings else "Passed at the first try"
    return plots.lines(f"{title}, over time (UTC)", _times(span)[start:], series)


def _start(made: Progress) -> int:
    return next((place for place, period in enumerate(made.periods) if period.overall.runs), 0)


def _pooled(tallies: Sequence[Tally]) -> list[Share | None]:
    """Return a share for each period. One that has few runs is counted with the next, or at the end with the last."""
    points: dict[int, Tally] = {}
    pool = Tally()
    last = 0
    enough = max(_FEWEST_RUNS, min(sum(tally.runs for tally in tallies) / 8, _PLENTY))
    for place, tally in enumerate(tallies):
        if tally.runs > 0:
            pool += tally
            last = place
        if pool.runs >= enough:
            points[place] = pool
            pool = Tally()
    if pool.runs:
        if points:
            pool += points.popitem()[1]
        points[last] = pool
    shares = {place: Share(round(point.first_try), round(point.runs)) for place, point in points.items()}
    return [shares.get(place) for place in range(len(tallies))]


def run_by_run(passed_first_try: Sequence[bool]) -> Iterator[Markup]:
    """Plot the latest runs, oldest first, in groups.

    A batch often ends within one period of the other plots, so only this one shows what it learned on the way.
    """
    count = len(passed_first_try)
    size = max(count // _GROUPS, 5)
    ends = range(count, size - 1, -size)[::-1]
    if len(ends) < 2:
        return
    shares = [Share(sum(passed_first_try[end - size : end]), size) for end in ends]
    title = f"First tries in the last {count} runs, {size} at a time"
    yield plots.lines(title, [*map(str, ends)], {"all runs": shares}, first_colour=2)


def endings(span: Stats, made: Progress) -> Iterator[Markup]:
    if not made.total.overall.runs:
        return
    start = _start(made)
    tallies = [period.overall for period in made.periods[start:]]
    series = {
        "passed at the first try": [tally.first_try for tally in tallies],
        "passed later": [tally.solved - tally.first_try for tally in tallies],
        "not passed": [tally.runs - tally.solved for tally in tallies],
    }
    yield plots.bars("Runs, and what later attempts gained", _times(span)[start:], series, compact)


def spending(span: Stats) -> Iterator[Markup]:
    total = span.total
    start = next((place for place, period in enumerate(span.periods) if period.tokens or period.cost), 0)
    periods = span.periods[start:]
    times = _times(span)[start:]
    if total.tokens:
        tokens = {role: [p.usage[role].tokens if role in p.usage else 0 for p in periods] for role in total.usage}
        yield plots.bars("Tokens by role", times, tokens, compact)
    if total.cost:
        costs = {role: [p.usage[role].cost if role in p.usage else 0 for p in periods] for role in total.usage}
        yield plots.bars("Cost by role", times, costs, _dollars, least=0.0001)


def _times(span: Stats) -> list[str]:
    if span.period_hours == 1:
        form = "%H:%M"
    elif span.period_hours < 24:
        form = "%d %b %Hh"
    else:
        form = "%d %b"
    return [datetime.fromtimestamp(period.since, UTC).strftime(form) for period in span.periods]


def _dollars(value: float) -> str:
    if value >= 1000:
        return f"${compact(value)}"
    return f"${value:.4f}".rstrip("0").rstrip(".")
