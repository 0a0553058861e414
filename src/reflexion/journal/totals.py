"""Sums over runs, kept hour by hour as they end, so that statistics cost the same however many runs there are.

A sum's name is a word, or a word and its labels with spaces between them: `runs`, `tokens actor input`.
"""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection, func, select, text

from reflexion.core.clock import HOUR
from reflexion.core.result import Result
from reflexion.store.tables import totals

EVERYONE = "*"
SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 3600)  # upper bounds, for the time to a pass
MOST_ATTEMPTS = 10
Sums = dict[str, float]

# SQLite and PostgreSQL spell this alike.
_ADD = text(
    "INSERT INTO reflexion_totals VALUES (:scope, :hour, :name, :added, :removed) ON CONFLICT (scope, hour, name) DO"
    " UPDATE SET added = reflexion_totals.added + excluded.added, removed = reflexion_totals.removed + excluded.removed"
)


def spending(result: Result) -> Sums:
    sums: Sums = {"learned": len(result.learned)}
    for role, usage in result.usage.items():
        sums |= {f"tokens {role} input": usage.input_tokens, f"tokens {role} output": usage.output_tokens}
        sums |= {f"unpriced {role}": usage.calls} if usage.cost is None else {f"cost {role}": usage.cost}
    return sums


def outcome(result: Result) -> Sums:
    sums: Sums = {f"runs {result.stop_reason if result.stop_reason.isidentifier() else 'other'}": 1}
    if result.passed:
        bound = next((bound for bound in SECONDS if result.seconds <= bound), "+Inf")
        attempts = len(result.trials)  # all that it took, even where a person then accepted an earlier one
        sums |= {f"passed_at {min(attempts, MOST_ATTEMPTS)}": 1, f"passed_within {bound}": 1}
        sums |= {"attempts_to_pass": attempts, "seconds_to_pass": result.seconds}
    return sums


def revise(connection: Connection, user: str | None, at: float, old: Mapping[str, float], new: Sums) -> None:
    """Count `new` in place of `old`. Rows are taken in one order, so that two writers cannot deadlock."""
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
    """The sums of each period of `hours` that has any, by its number from `first_hour` on."""
    period = ((totals.c.hour - first_hour) // hours).label("period")
    query = select(period, totals.c.name, func.sum(totals.c.added - totals.c.removed)).group_by("period", totals.c.name)
    found: dict[int, Sums] = defaultdict(dict)
    for number, name, value in connection.execute(query.filter_by(scope=scope).where(totals.c.hour >= first_hour)):
        found[number][name] = value
    return found


def ever_added(connection: Connection, scope: str) -> Sums:
    query = select(totals.c.name, func.sum(totals.c.added)).filter_by(scope=scope).group_by(totals.c.name)
    return {name: value for name, value in connection.execute(query)}  # noqa: C416
