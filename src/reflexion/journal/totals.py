"""Sums over runs, kept hour by hour as they end, so that statistics cost the same however many runs there are.

A sum's name is a word, or a word and its labels with spaces between them: `runs`, `tokens actor input`. The sums
for one kind of work are named `kind KEY GROUP MEASURE`.
"""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection, func, select, text

from reflexion.core.clock import HOUR
from reflexion.core.result import Result
from reflexion.core.values import Brief
from reflexion.store.tables import totals

EVERYONE = "*"
SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 3600)  # upper bounds, for the time to a pass
MOST_ATTEMPTS = 10
RATED = ("rated_with", "rated_without")  # the groups of the runs that have no check, and that a person has rated
_WITH_MEMORY = {"without": "with", "rated_without": "rated_with"}
Sums = dict[str, float]

# SQLite and PostgreSQL spell this alike.
_ADD = text(
    "INSERT INTO reflexion_totals VALUES (:scope, :hour, :name, :added, :removed) ON CONFLICT (scope, hour, name) DO"
    " UPDATE SET added = reflexion_totals.added + excluded.added, removed = reflexion_totals.removed + excluded.removed"
)


def spending(result: Result) -> Sums:
    """Return what a run adds to the sums of tokens, cost and lessons learned."""
    sums: Sums = {"learned": len(result.learned)}
    for role, usage in result.usage.items():
        sums |= {f"tokens {role} input": usage.input_tokens, f"tokens {role} output": usage.output_tokens}
        if usage.cost is None:
            sums[f"unpriced {role}"] = usage.calls
        else:
            sums[f"cost {role}"] = usage.cost
    return sums


def outcome(result: Result) -> Sums:
    """Return what a run that has passed or failed adds to the sums of stop reasons, attempts and time."""
    sums: Sums = {f"runs {result.stop_reason if result.stop_reason.isidentifier() else 'other'}": 1}
    if result.passed:
        bound = next((bound for bound in SECONDS if result.seconds <= bound), "+Inf")
        attempts = len(result.trials)  # all of them count, even if a person then accepted an earlier one
        sums |= {f"passed_at {min(attempts, MOST_ATTEMPTS)}": 1, f"passed_within {bound}": 1}
        sums |= {"attempts_to_pass": attempts, "seconds_to_pass": result.seconds}
    return sums


def by_memory(result: Result, latest_brief: Brief, *, is_decided: bool) -> Sums:
    """Return what a run adds to the sums of its kind of work, each named by a group and a measure.

    The group says whether its first attempt had memory, or else that the run has neither passed nor failed. What a
    run spent on learning is a cost of memory, and so counts for the runs that have it.
    """
    group = _group_of(result, latest_brief) if is_decided else "unjudged"
    usage = dict(result.usage)
    of_memory: Sums = {}
    if group in _WITH_MEMORY and "memory" in usage:
        learning = usage.pop("memory")
        of_memory[f"{_WITH_MEMORY[group]} tokens"] = learning.tokens
        of_memory[f"{_WITH_MEMORY[group]} cost"] = learning.cost or 0
    tokens = sum(spent.tokens for spent in usage.values())
    sums: Sums = {"runs": 1, "tokens": tokens, "cost": sum(spent.cost or 0 for spent in usage.values())}
    if is_decided:
        sums["tokens_squared"] = float(tokens) ** 2
        if result.passed:
            sums |= {"solved": 1, "first_try": int(len(result.trials) == 1), "tokens_of_solved": tokens}
            sums["unmetered"] = int(not tokens and result.source != "memory")
    return {f"{group} {measure}": value for measure, value in sums.items()} | of_memory


def of_kind(key: str, sums: Sums) -> Sums:
    """Give the sums of `by_memory` their full names. A run that has no kind adds none."""
    if not key:
        return {}
    return {f"kind {key} {name}": value for name, value in sums.items()}


def _group_of(result: Result, latest_brief: Brief) -> str:
    group = "with" if _had_memory(result, latest_brief) else "without"
    if result.checked:
        return group
    return f"rated_{group}" if result.trials else "unanswered"


def _had_memory(result: Result, latest_brief: Brief) -> bool:
    if not result.trials:
        return bool(latest_brief.lessons or latest_brief.examples)
    first = result.trials[0]
    return bool(first.brief.lessons or first.brief.examples or first.attempt.is_from_memory)


def revise(connection: Connection, user: str | None, at: float, old: Mapping[str, float], new: Sums) -> None:
    """Replace a run's `old` share of the totals by `new`. Rows are locked in a fixed order, to avoid deadlocks."""
    changes = [(name, new.get(name, 0) - old.get(name, 0)) for name in sorted({*old, *new})]
    rows = [
        {"scope": scope, "hour": int(at // HOUR), "name": name, "added": max(by, 0), "removed": max(-by, 0)}
        for scope in (EVERYONE, user or "")
        for name, by in changes
        if by
    ]
    if rows:
        connection.execute(_ADD, rows)


def by_period(connection: Connection, scope: str, first_hour: int, hours: int) -> dict[int, Sums]:
    """Return the sums for each period of `hours` that has any. Period 0 starts at `first_hour`."""
    period = ((totals.c.hour - first_hour) // hours).label("period")
    query = select(period, totals.c.name, func.sum(totals.c.added - totals.c.removed)).group_by("period", totals.c.name)
    found: dict[int, Sums] = defaultdict(dict)
    for number, name, value in connection.execute(query.filter_by(scope=scope).where(totals.c.hour >= first_hour)):
        found[number][name] = value
    return found


def ever_added(connection: Connection, scope: str) -> Sums:
    """Return the sums over all time, ignoring what reopened runs took back, so that they never decrease."""
    query = select(totals.c.name, func.sum(totals.c.added)).filter_by(scope=scope).group_by(totals.c.name)
    return {name: value for name, value in connection.execute(query)}  # noqa: C416
