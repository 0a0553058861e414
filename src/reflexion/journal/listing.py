"""Listing runs: the latest, a page at a time, or those that match a search."""

import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from sqlalchemy import ColumnElement, Row, Select, select, tuple_

from reflexion.core.errors import InputError
from reflexion.store import Store
from reflexion.store.lookup import find_id
from reflexion.store.tables import runs

Status = Literal["running", "waiting", "passed", "failed", "dismissed", "stopped", "unchecked"]
DECIDED = ("passed", "failed", "dismissed")  # the statuses that count towards success
_Query = TypeVar("_Query", bound=Select[Any])
# The most runs that a search reads for one page. A word index could not be encrypted, and would slow each run.
SEARCHED = 10_000
_FIRST_TRIES = 300
_READ_FOR_FIRST_TRIES = 2000  # so that the cost stays the same, however many runs do not count
_END = 120  # characters


@dataclass(frozen=True)
class RunSummary:
    """One line of a listing. `started_at` is in seconds since 1970, and `task` is the start of the prompt.

    `redacted` says whether the record lacks anything that the run saw: text that was masked, or an image. `job` is the
    name of the queue that ran it, if one did. `task_end` is the end of a prompt that does not fit into `task`.
    """

    run_id: str
    started_at: float
    user: str | None
    task: str
    stop_reason: str
    passed: bool
    score: float
    attempts: int
    tokens: int
    cost: float | None
    seconds: float
    parent_id: str | None
    status: Status
    redacted: bool
    job: str = ""
    task_end: str = ""


@dataclass(frozen=True)
class Page:
    """One page of runs. If there may be more, pass `older` as `before` to get the next page."""

    runs: list[RunSummary]
    older: str | None


def within(parent_id: str | None, user: str | None) -> list[ColumnElement[bool]]:
    """Return SQL conditions for the runs nested in `parent_id`, or else the top-level runs, of `user` if given."""
    if not user:
        return [runs.c.parent_id == parent_id]
    # Adding "" hides a column's index from the planner, which then takes the narrower one.
    if parent_id:
        return [runs.c.parent_id == parent_id, runs.c.user + "" == user]
    return [(runs.c.parent_id + "").is_(None), runs.c.user == user]


def latest(store: Store, *conditions: ColumnElement[bool], limit: int | None) -> list[RunSummary]:
    with store.reading() as connection:
        rows = connection.execute(_newest(select(runs).where(*conditions), limit)).all()
    return [_summary(store, row) for row in rows]


def find(store: Store, run_id: str) -> RunSummary:
    """Return the run whose id begins with `run_id`."""
    with store.reading() as connection:
        row = connection.execute(select(runs).filter_by(id=find_id(connection, runs, run_id, "run"))).one()
    return _summary(store, row)


def _summary(store: Store, row: Row[Any]) -> RunSummary:
    fields: dict[str, Any] = row._asdict()
    fields["run_id"] = row.id
    fields["task"] = store.unseal(row.task, row.id, row.user)
    if row.long_task:
        fields["task_end"] = store.unseal(row.long_task, row.id, row.user)[-_END:]
    return RunSummary(**{name: value for name, value in fields.items() if name not in ("id", "kind", "long_task")})


def page(
    store: Store, *, user: str | None, status: Status | None, words: str = "", before: str = "", limit: int = 50
) -> Page:
    """Return a page of top-level runs, of anyone unless `user` is given.

    Each of `words` must occur in the task. On the first page, `words` may also be a prefix of a run's id.
    """
    conditions = within(None, user)
    if status:
        conditions.append(runs.c.status == status)
    if before:
        conditions += _older_than(before)
    if not words.split():
        found = latest(store, *conditions, limit=limit + 1)
        if len(found) <= limit:
            return Page(found, None)
        last = found[limit - 1]
        return Page(found[:limit], _cursor(last.started_at, last.run_id))
    ids, older = _search(store, conditions, words.casefold().split(), limit)
    prefix = words.strip()
    if not before and re.fullmatch("[0-9a-f]{6,16}", prefix):
        with store.reading() as connection:
            ids += connection.scalars(select(runs.c.id).where(runs.c.id.between(prefix, prefix + "z")).limit(limit))
    found = latest(store, runs.c.id.in_(ids), limit=None)
    return Page([run for run in found if user in (None, run.user) and status in (None, run.status)], older)


def first_tries(store: Store, user: str | None, since: float, kind: str, left_out: Container[str]) -> list[bool]:
    """Say for the latest runs with a verdict, oldest first, whether each passed at its first try.

    Only runs count whose kind of work has a key that starts with `kind`, and is not `left_out`.
    """
    query = select(runs.c.kind, runs.c.status, runs.c.attempts).where(*within(None, user), runs.c.started_at >= since)
    with store.reading() as connection:
        rows = connection.execute(_newest(query, _READ_FOR_FIRST_TRIES)).all()
    found = [
        status == "passed" and attempts == 1
        for key, status, attempts in rows
        if status in DECIDED and key.startswith(kind) and key not in left_out
    ]
    return found[:_FIRST_TRIES][::-1]


def _search(
    store: Store, conditions: list[ColumnElement[bool]], words: list[str], limit: int
) -> tuple[list[str], str | None]:
    """Return the ids of the runs whose task has all `words`, and the cursor of the next page if there is one."""
    with store.reading() as connection:
        query = select(runs.c.started_at, runs.c.id, runs.c.user, runs.c.task, runs.c.long_task).where(*conditions)
        rows = connection.execute(_newest(query, SEARCHED + 1)).all()
    ids = []
    for number, (started_at, run_id, user, start, long_task) in enumerate(rows, start=1):
        task = store.unseal(long_task or start, run_id, user).casefold()
        if all(map(task.__contains__, words)):
            ids.append(run_id)
        if (len(ids) == limit or number == SEARCHED) and number < len(rows):
            return ids, _cursor(started_at, run_id)
    return ids, None


def _newest(query: _Query, limit: int | None) -> _Query:
    return query.order_by(runs.c.started_at.desc(), runs.c.id.desc()).limit(limit)


def _cursor(started_at: float, run_id: str) -> str:
    return f"{started_at:.9f}-{run_id}"


def _older_than(place: str) -> list[ColumnElement[bool]]:
    found = re.fullmatch(r"(\d{1,12}\.\d{9})-(\w{1,64})", place, re.ASCII)
    if not found:
        raise InputError('"before" is not a place in the list; take it from the link to the next page')
    started_at = float(found[1])
    run_id = found[2]
    return [runs.c.started_at <= started_at, tuple_(runs.c.started_at, runs.c.id) < (started_at, run_id)]
