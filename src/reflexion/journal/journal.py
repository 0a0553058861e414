"""A sink that stores every event as it happens, and reads runs back."""

import json
import time
from collections.abc import Sequence

from sqlalchemy import select

from reflexion.core.errors import InputError
from reflexion.core.events import Ended, Event, Started
from reflexion.core.files import PathLike
from reflexion.core.result import Result, result_of
from reflexion.journal import codec, listing
from reflexion.journal.listing import RunSummary
from reflexion.journal.record import Record
from reflexion.redact import Redactor
from reflexion.store import Store
from reflexion.store.lookup import find_id
from reflexion.store.tables import checkpoints, events, runs

_AT_A_TIME = 500  # runs erased in one transaction, so that others need not wait long


class Journal:
    """Stores runs at `location`, by default in `REFLEXION_HOME`. Give it to a loop as one of its `sinks`.

    Each event is committed as it happens, so a killed run can be read up to its last. Text is redacted first.
    """

    def __init__(self, location: PathLike | Store | None = None, *, redact: Redactor | None = None) -> None:
        self.store = location if isinstance(location, Store) else Store(location)
        self.redact = redact or Redactor()
        self._open: dict[str, Record] = {}

    def __call__(self, event: Event) -> None:
        # Taken out first: if this write fails, the loop sends nothing more of the run.
        record = Record(self.store, self.redact) if isinstance(event, Started) else self._open.pop(event.run_id)
        with self.store.writing() as connection:
            record.write(connection, event)
        if not isinstance(event, Ended):
            self._open[event.run_id] = record

    def __eq__(self, other: object) -> bool:
        """Two journals in one store are one sink, so that a nested run that has both is written once."""
        if not isinstance(other, Journal):
            return NotImplemented
        return self.store is other.store or self.store.name == other.store.name != ":memory:"

    def __hash__(self) -> int:
        return hash(self.store.name)

    def runs(
        self, *, user: str | None = None, parent_id: str | None = None, limit: int | None = 20
    ) -> list[RunSummary]:
        """The latest runs of anyone or of `user`, newest first: the outermost, or those within `parent_id`."""
        return listing.latest(self.store, *listing.within(parent_id, user), limit=limit)

    def events(self, run_id: str) -> list[Event]:
        """Everything that happened in a run. The start of its id will do."""
        with self.store.reading() as connection:
            run_id = find_id(connection, runs, run_id, "run")
            query = select(events.c.kind, events.c.data).filter_by(run_id=run_id).order_by(events.c.position)
            rows = connection.execute(query).all()
        return codec.decode(run_id, [(kind, json.loads(self.store.unseal(data))) for kind, data in rows])

    def result(self, run_id: str) -> Result:
        """The run's result, rebuilt from its events and so redacted."""
        return result_of(self.events(run_id))

    def prune(self, days: float) -> int:
        """Erase the runs that started more than `days` ago, and return how many. Lessons and totals stay."""
        if not days > 0:
            raise InputError(f"the days to keep must be above 0, not {days!r}")
        under_way = select(checkpoints.c.run_id).where(checkpoints.c.state != "ended")
        old = (runs.c.parent_id.is_(None), runs.c.started_at < time.time() - days * 86_400, runs.c.id.not_in(under_way))
        erased = 0
        while outer := listing.latest(self.store, *old, limit=_AT_A_TIME):
            ids: Sequence[str] = [run.run_id for run in outer]
            with self.store.writing() as connection:
                while ids:
                    for column in (runs.c.id, events.c.run_id, checkpoints.c.run_id):
                        connection.execute(column.table.delete().where(column.in_(ids)))
                    ids = connection.scalars(select(runs.c.id).where(runs.c.parent_id.in_(ids))).all()
            erased += len(outer)
        return erased

    def close(self) -> None:
        self.store.close()
