"""Alerts: changes that need a person's attention. A message holds figures and ids, and never a user's text."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from reflexion.core.clock import DAY, HOUR
from reflexion.journal import listing, totals
from reflexion.monitoring import shifts
from reflexion.store import Store
from reflexion.store.scopes import scope_of
from reflexion.store.tables import alerts, lessons, outcomes, runs

KINDS = ("success", "usefulness", "cost", "memory")
_SHOWN_DAYS = 7  # after an alert has cleared
_MANY_LESSONS = 100
_WATCHED_LESSONS = 200
_SPIKE = 3
_QUIET_TOKENS = 100_000

_Raised = Collection[tuple[str, str]]


@dataclass(frozen=True)
class Alert:
    """One alert. `subject` is a lesson's id, or the measure that grew. `user` is the lesson's, or `*` for all."""

    kind: str
    subject: str
    user: str | None
    message: str
    raised_at: float
    cleared_at: float | None = None


def due(store: Store) -> list[Alert]:
    """Return the alerts whose conditions hold now."""
    with store.reading() as connection:
        rows = connection.execute(select(alerts).filter_by(cleared_at=None))
        raised = {(row.kind, row.subject): row.raised_at for row in rows}
        found = [*_of_runs(connection, raised), *_of_spending(connection), *_of_memory(connection)]
        found += _of_lessons(connection, raised)
    return [
        Alert(kind, subject, scope or None, message, raised.get((kind, subject), time.time()))
        for kind, subject, scope, message in found
    ]


def update(store: Store) -> None:
    """Record the alerts that are due, and clear the others."""
    current = {(alert.kind, alert.subject): alert for alert in due(store)}
    with store.writing() as connection:
        for row in connection.execute(select(alerts).filter_by(cleared_at=None).with_for_update()).all():
            alert = current.pop((row.kind, row.subject), None)
            change = {"message": alert.message} if alert else {"cleared_at": time.time()}
            connection.execute(alerts.update().filter_by(kind=row.kind, subject=row.subject), change)
        for alert in current.values():
            connection.execute(alerts.delete().filter_by(kind=alert.kind, subject=alert.subject))
            new = dict(vars(alert))
            connection.execute(alerts.insert(), {"scope": scope_of(new.pop("user")), "sent": False, **new})


def recorded(store: Store, user: str | None) -> list[Alert]:
    """Return the open and recently cleared alerts, newest first. With `user`, only those on that user's lessons."""
    lately = alerts.c.cleared_at.is_(None) | (alerts.c.cleared_at > time.time() - _SHOWN_DAYS * DAY)
    query = select(alerts).where(lately).order_by(alerts.c.raised_at.desc())
    if user:
        query = query.filter_by(scope=user)
    with store.reading() as connection:
        rows = connection.execute(query)
        return [Alert(r.kind, r.subject, r.scope or None, r.message, r.raised_at, r.cleared_at) for r in rows]


def _of_runs(connection: Connection, raised: _Raised) -> Iterator[tuple[str, str, str, str]]:
    query = select(runs.c.status, runs.c.tokens, runs.c.cost).filter_by(parent_id=None)
    latest = connection.execute(query.order_by(runs.c.started_at.desc()).limit(5 * shifts.LONGEST))
    ended = [run for run in latest if run.status in listing.DECIDED][: shifts.LONGEST]
    shift = shifts.drop([run.status == "passed" for run in ended], raised=("success", "") in raised)
    if shift:
        yield "success", "", totals.EVERYONE, f"Success has dropped: {_compared(shift, '{:.0%}', 'runs')}."
    for measure, form in (("tokens", "{:,.0f} tokens"), ("cost", "${:.4f}")):
        amounts = [getattr(run, measure) for run in ended if getattr(run, measure) is not None]
        shift = shifts.growth(amounts, raised=("cost", measure) in raised)
        if shift:
            yield "cost", measure, totals.EVERYONE, f"A run costs more: {_compared(shift, form, 'runs')}."
            return  # money mostly follows tokens, so one alert is enough


def _of_spending(connection: Connection) -> Iterator[tuple[str, str, str, str]]:
    days = totals.by_period(connection, totals.EVERYONE, int(time.time() // HOUR) + 1 - 8 * 24, 24)
    *before, today = (sum(n for name, n in days[day].items() if name.startswith("tokens ")) for day in range(8))
    if sum(map(bool, before)) >= 3 and today > max(_SPIKE * max(before), _QUIET_TOKENS):
        message = f"The last 24 hours took {today:,.0f} tokens, and no day of the week before over {max(before):,.0f}."
        yield "cost", "day", totals.EVERYONE, message


def _of_memory(connection: Connection) -> Iterator[tuple[str, str, str, str]]:
    is_new = lessons.c.created_at > time.time() - DAY
    counts = select(func.count(), func.count().filter(is_new)).where(lessons.c.status != "retired")
    current, new = connection.execute(counts).one()
    if new >= _MANY_LESSONS and 2 * new >= current:
        yield "memory", "", totals.EVERYONE, f"Memory grows fast: {new:,} of {current:,} lessons are under a day old."


def _of_lessons(connection: Connection, raised: _Raised) -> Iterator[tuple[str, str, str, str]]:
    in_use = (lessons.c.used_at > time.time() - DAY, lessons.c.recalls > min(shifts.WINDOWS))
    query = select(lessons.c.id, lessons.c.scope).where(*in_use).order_by(lessons.c.used_at.desc())
    for lesson_id, scope in connection.execute(query.limit(_WATCHED_LESSONS)).all():
        shown = select(outcomes.c.outcome).filter_by(lesson_id=lesson_id, shown=True).order_by(outcomes.c.at.desc())
        judged = connection.scalars(shown.where(outcomes.c.outcome.in_(("passed", "failed"))).limit(shifts.LONGEST))
        shift = shifts.drop([one == "passed" for one in judged], raised=("usefulness", lesson_id) in raised)
        if shift:
            passed = _compared(shift, "{:.0%} passed", "attempts with it")
            yield "usefulness", lesson_id, scope, f"Lesson {lesson_id} helps less: {passed}."


def _compared(shift: shifts.Shift, form: str, noun: str) -> str:
    now = form.format(shift.now)
    before = form.format(shift.before)
    return f"{now} in the last {shift.window} {noun}, against {before} in the {shift.baseline} before"
