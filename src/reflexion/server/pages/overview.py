"""The dashboard's home page, with its statistics and plots."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response
from markupsafe import Markup

from reflexion.journal import RunSummary, listing, totals
from reflexion.monitoring import alerts
from reflexion.monitoring.stats import Stats, stats
from reflexion.server.pages import plots
from reflexion.server.replies import page
from reflexion.server.routing import Days, TheirRuns, TheService

router = APIRouter()
_LATEST = 300
_GROUPS = 15


@router.get("/")
def overview(request: Request, service: TheService, runs: TheirRuns, days: Days = 30) -> Response:
    figures = stats(service.store, runs.caller.user, days)
    drawn = []
    if figures.total.runs:
        drawn = [*_plots(figures, runs.page(None, None, limit=_LATEST).runs)]
    raised = alerts.recorded(service.store, runs.caller.user)
    return page(request, "overview", days=days, stats=figures, plots=drawn, alerts=raised)


def _plots(found: Stats, latest: Sequence[RunSummary]) -> Iterator[Markup]:
    periods = found.periods
    total = found.total
    if found.period_hours == 1:
        form = "%H:%M"
    elif found.period_hours < 24:
        form = "%d %b %Hh"
    else:
        form = "%d %b"
    times = [datetime.fromtimestamp(period.since, UTC).strftime(form) for period in periods]
    success = {
        "in the end": [period.passed / period.runs if period.runs else None for period in periods],
        "at the first try": [period.passed_first_try / period.runs if period.runs else None for period in periods],
    }
    yield plots.lines("Success over time, in UTC", times, success)
    yield from _run_by_run(latest)
    endings = {
        "passed later": [period.passed_later for period in periods],
        "passed at the first try": [period.passed_first_try for period in periods],
        "not passed": [period.runs - period.passed for period in periods],
    }
    yield plots.bars("Runs, and what later attempts gained", times, endings, _compact)
    tokens = {role: [p.usage[role].tokens if role in p.usage else 0 for p in periods] for role in total.usage}
    if total.tokens:
        yield plots.bars("Tokens by role", times, tokens, _compact)
    if total.cost:
        costs = {role: [p.usage[role].cost if role in p.usage else 0 for p in periods] for role in total.usage}
        yield plots.bars("Cost by role", times, costs, "${:,.3g}".format, least=0.0001)
    if total.passed:
        attempts = [str(number) for number in range(1, max(3, *map(int, total.passed_at_attempt)) + 1)]
        counts = {"runs that passed": [total.passed_at_attempt.get(name, 0) for name in attempts]}
        yield plots.bars(
            "Attempts to success",
            [f"{n}+" if int(n) == totals.MOST_ATTEMPTS else n for n in attempts],
            counts,
            _compact,
        )
        bounds = {str(bound): f"{bound}s" if bound < 60 else f"{bound // 60}m" for bound in totals.SECONDS}
        counts = {"runs that passed within": [total.passed_within_seconds.get(one, 0) for one in (*bounds, "+Inf")]}
        yield plots.bars("Time to success", [*bounds.values(), "more"], counts, _compact)
    yield plots.bars("Lessons", times, {"learned or confirmed": [p.lessons_learned for p in periods]}, _compact)


def _run_by_run(latest: Sequence[RunSummary]) -> Iterator[Markup]:
    """Yield a plot of success over the latest runs, in groups.

    A batch often ends within one period of the other plots, so only this one shows what it learned on the way.
    """
    ended = [run for run in reversed(latest) if run.status in listing.DECIDED]
    size = max(len(ended) // _GROUPS, min(len(ended) // 2, 5), 1)
    ends = range(len(ended), size - 1, -size)[::-1]
    groups = [ended[end - size : end] for end in ends]
    success = {
        "in the end": [sum(run.passed for run in group) / size for group in groups],
        "at the first try": [sum(run.passed and run.attempts == 1 for run in group) / size for group in groups],
    }
    if groups:
        yield plots.lines(f"Success in the last {len(ended)} runs, {size} at a time", [*map(str, ends)], success)


def _compact(value: float) -> str:
    """Format `value` with a suffix, as in "1.5k"."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"
