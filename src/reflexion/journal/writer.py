"""Appending to a run in the journal, with each event stored once."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from sqlalchemy import Connection, select

from reflexion.core.events import Event
from reflexion.journal.record import RunRecord
from reflexion.redact import Redactor
from reflexion.store import Store
from reflexion.store.faults import across_restarts
from reflexion.store.tables import events

Retry: TypeAlias = Callable[[Callable[[], None]], None]


class RunWriter:
    """Appends events to one run in the store, and to `history`, the list of its stored events."""

    def __init__(self, store: Store, redact: Redactor, history: list[Event]) -> None:
        self.history = history
        self._store = store
        self._redact = redact
        self._record = RunRecord(store, redact, history)

    def append(self, connection: Connection, news: Iterable[Event]) -> None:
        """Store events within the caller's transaction."""
        for event in news:
            self.history.append(event)
            self._write(connection, event)

    def commit(self, write: Callable[[Connection], None], retry: Retry = across_restarts) -> None:
        """Run `write`, which calls `append`, in a transaction. It takes effect once, however often it is retried."""
        position = len(self.history)

        def transact() -> None:
            with self._store.writing() as connection:
                if len(self.history) > position:  # an earlier try got as far as appending
                    if self._was_committed(connection, position):
                        return
                    del self.history[position:]
                    self._record = RunRecord(self._store, self._redact, self.history)
                write(connection)

        retry(transact)

    def _write(self, connection: Connection, event: Event) -> None:
        self._record.write(connection, event)

    def _was_committed(self, connection: Connection, position: int) -> bool:
        stored = select(events.c.kind).filter_by(run_id=self.history[position].run_id, position=position)
        return connection.execute(stored).first() is not None
