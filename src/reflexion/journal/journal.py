"""A sink that stores every event as it happens, and reads runs back."""

import json
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from reflexion.core.clock import DAY
from reflexion.core.errors import InputError
from reflexion.core.events import Ended, Event, Started
from reflexion.core.result import Result, result_of
from reflexion.core.values import Task
from reflexion.journal import codec, listing
from reflexion.journal.listing import RunSummary
from reflexion.journal.writer import RunWriter
from reflexion.parsing.files import PathLike
from reflexion.redact import Redactor
from reflexion.store import Store
from reflexion.store.faults import decoding
from reflexion.store.lookup import find_id
from reflexion.store.tables import checkpoint_events, checkpoints, events, runs

_AT_A_TIME = 500  # runs erased in one transaction, so that others need not wait long


class Journal:
    """Stores runs at `location`, by default in `REFLEXION_HOME`. Give it to a loop as one of its `sinks`.

    Each event is committed as it happens, so a killed run can be read up to its last event. Text is redacted first.
    """

    def __init__(self, location: PathLike | Store | None = None, *, redact: Redactor | None = None) -> None:
        if isinstance(location, Store):
            self.store = location
        else:
            self.store = Store(location)
        self.redact = redact or Redactor()
        self._open: dict[str, RunWriter] = {}

    def __call__(self, event: Event) -> None:
        # The writer is removed before the write: if that fails, no `Ended` will come to remove it.
        if isinstance(event, Started):
            writer = RunWriter(self.store, self.redact, [])
        else:
            writer = self._open.pop(event.run_id)
        writer.commit(lambda connection: writer.append(connection, [event]))
        if not isinstance(event, Ended):
            self._open[event.run_id] = writer

    def __eq__(self, other: object) -> bool:
        """Journals in the same store are equal, so that a nested run that has both as sinks is written once."""
        if not isinstance(other, Journal):
            return NotImplemented
        return self.store is other.store or self.store.name == other.store.name != ":memory:"

    def __hash__(self) -> int:
        return hash(self.store.name)

    def runs(
        self, *, user: str | None = None, parent_id: str | None = None, limit: int | None = 20
    ) -> list[RunSummary]:
        """Return the latest runs, newest first, of `user` or else of anyone.

        These are the top-level runs, or with `parent_id` the runs nested in that one.
        """
        return listing.latest(self.store, *listing.within(parent_id, user), limit=limit)

    def events(self, run_id: str) -> list[Event]:
        """Return all the events of a run. A unique prefix of its id is enough."""
        with self.store.reading() as connection:
            run_id = find_id(connection, runs, run_id, "run")
            rows = event_rows(connection, run_id)
        return decoded(self.store, run_id, rows)

    def result(self, run_id: str) -> Result:
        """Return the run's result. It is rebuilt from the stored events, so it is redacted."""
        return result_of(self.events(run_id))

    def prune(self, keep_days: float) -> int:
        """Erase the runs that started more than `keep_days` ago, and return how many. Lessons and totals stay."""
        if not keep_days > 0:
            raise InputError(f"the days to keep must be above 0, not {keep_days!r}")
        under_way = select(checkpoints.c.run_id).where(checkpoints.c.state != "ended")
        old = (
            runs.c.parent_id.is_(None),
            runs.c.started_at < time.time() - keep_days * DAY,
            runs.c.id.not_in(under_way),
        )
        erased = 0
        while outer := listing.latest(self.store, *old, limit=_AT_A_TIME):
            ids: Sequence[str] = [run.run_id for run in outer]
            with self.store.writing() as connection:
                while ids:
                    for column in (runs.c.id, events.c.run_id, checkpoints.c.run_id, checkpoint_events.c.key):
                        connection.execute(column.table.delete().where(column.in_(ids)))
                    ids = connection.scalars(select(runs.c.id).where(runs.c.parent_id.in_(ids))).all()
            erased += len(outer)
        return erased

    def close(self) -> None:
        self.store.close()


def events_from(store: Store, started: Started, position: int) -> list[Event]:
    """Return the events of a run from `position` on, for a caller that already has the earlier ones."""
    with store.reading() as connection:
        rows = event_rows(connection, started.run_id, position)
    return _decoded(store, started.run_id, rows, started.task)


def event_rows(connection: Connection, run_id: str, position: int = 0) -> Sequence[Row[Any, Any]]:
    query = select(events.c.kind, events.c.data).filter_by(run_id=run_id).where(events.c.position >= position)
    return connection.execute(query.order_by(events.c.position)).all()


def decoded(store: Store, run_id: str, rows: Sequence[Row[Any, Any]]) -> list[Event]:
    """Decode the rows of a whole run into events."""
    return _decoded(store, run_id, rows, None)


def _decoded(store: Store, run_id: str, rows: Sequence[Row[Any, Any]], task: Task | None) -> list[Event]:
    with decoding(f"the record of run {run_id}", "restore the store from a backup, or do without that run"):
        history = codec.decode(run_id, [(kind, json.loads(store.unseal(data, run_id))) for kind, data in rows], task)
        if task is None and not isinstance(history[0], Started):
            raise ValueError("its start is missing")
    return history
