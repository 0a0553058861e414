"""Statistics over a span of time, from the journal's totals."""

import math
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import func, select

from reflexion.core.clock import HOUR
from reflexion.core.errors import InputError
from reflexion.journal import totals
from reflexion.journal.totals import EVERYONE, Sums
from reflexion.store import Store
from reflexion.store.scopes import SHARED
from reflexion.store.tables import lessons


@dataclass(frozen=True)
class Spending:
    """What one role has spent. `cost` is in US dollars, and leaves out the `unpriced_calls`."""

    input_tokens: int
    output_tokens: int
    cost: float
    unpriced_calls: int

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class Figures:
    """The figures for the top-level runs of a period that starts at `since`.

    Errors count as not passed. The `to_pass` figures are means.
    """

    since: float
    runs: int
    passed: int
    passed_first_try: int
    passed_later: int
    attempts_to_pass: float | None
    seconds_to_pass: float | None
    tokens: int
    tokens_per_solved: float | None
    cost: float
    stop_reasons: dict[str, int]
    passed_at_attempt: dict[str, int]
    passed_within_seconds: dict[str, int]
    usage: dict[str, Spending]
    lessons_learned: int

    @classmethod
    def of(cls, since: float, sums: Sums) -> "Figures":
        endings = _labelled(sums, "runs")
        passed_at = _labelled(sums, "passed_at")
        passed = sum(passed_at.values())
        first = passed_at.get("1", 0)
        roles = sorted({name.split()[1] for name in sums if name.startswith(("tokens ", "cost ", "unpriced "))})
        usage = {role: _spending(sums, role) for role in roles}
        tokens = sum(spent.tokens for spent in usage.values())
        return cls(
            since=since,
            runs=sum(endings.values()),
            passed=passed,
            passed_first_try=first,
            passed_later=passed - first,
            attempts_to_pass=sums["attempts_to_pass"] / passed if passed else None,
            seconds_to_pass=sums.get("seconds_to_pass", 0) / passed if passed else None,
            tokens=tokens,
            tokens_per_solved=tokens / passed if passed else None,
            cost=sum(spent.cost for spent in usage.values()),
            stop_reasons=endings,
            passed_at_attempt=_by_number(passed_at),
            passed_within_seconds=_by_number(_labelled(sums, "passed_within")),
            usage=usage,
            lessons_learned=int(sums.get("learned", 0)),
        )


@dataclass(frozen=True)
class Stats:
    """The figures for a span of time, in `total` and by `periods` without gaps.

    `lessons` counts the lessons that exist now, by status.
    """

    total: Figures
    period_hours: int
    periods: list[Figures]
    lessons: dict[str, int]


def stats(store: Store, user: str | None, days: float) -> Stats:
    """Return the statistics of the last `days`, for everyone unless `user` is given. Periods are aligned to UTC."""
    if not 0 < days <= 36_500:
        raise InputError(f"the days must be above 0 and at most 36,500, not {days!r}")
    if days <= 2:
        hours = 1
    elif days <= 10:
        hours = 6
    else:
        hours = 24 * math.ceil(days / 60)
    count = math.ceil(days * 24 / hours)
    first = (int(time.time() // HOUR) // hours + 1 - count) * hours
    with store.reading() as connection:
        found = totals.by_period(connection, user or EVERYONE, first, hours)
    periods = [Figures.of((first + number * hours) * HOUR, found.get(number, {})) for number in range(count)]
    return Stats(Figures.of(first * HOUR, _together(found.values())), hours, periods, lesson_counts(store, user))


def lesson_counts(store: Store, user: str | None) -> dict[str, int]:
    query = select(lessons.c.status, func.count()).group_by(lessons.c.status)
    if user:
        query = query.where(lessons.c.scope.in_((user, SHARED)))
    with store.reading() as connection:
        rows = connection.execute(query)
        return {"active": 0, "pending": 0, "retired": 0} | {status: count for status, count in rows}  # noqa: C416


def _together(parts: Iterable[Sums]) -> Sums:
    sums: Counter[str] = Counter()
    for part in parts:
        sums.update(part)
    return dict(sums)


def _labelled(sums: Sums, word: str) -> dict[str, int]:
    return {name.split()[1]: round(value) for name, value in sums.items() if name.startswith(f"{word} ") and value}


def _by_number(counts: dict[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: float(item[0])))


def _spending(sums: Sums, role: str) -> Spending:
    return Spending(
        input_tokens=round(sums.get(f"tokens {role} input", 0)),
        output_tokens=round(sums.get(f"tokens {role} output", 0)),
        cost=sums.get(f"cost {role}", 0.0),
        unpriced_calls=round(sums.get(f"unpriced {role}", 0)),
    )
