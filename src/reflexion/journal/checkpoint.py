"""Checkpoints: a run's events, saved verbatim in a row for each, so that the run can be resumed.

Background runs, outside agents and the fleet all save through this. Each decides for itself which process runs a run.
"""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, select
from sqlalchemy.exc import IntegrityError

from reflexion.core.errors import StoreError
from reflexion.core.events import Event, Started
from reflexion.core.values import Task
from reflexion.journal import verbatim
from reflexion.journal.writer import RunWriter
from reflexion.redact import Redactor
from reflexion.store import Store
from reflexion.store.faults import decoding
from reflexion.store.tables import checkpoint_events

START_ANEW = "dismiss the run, and start its task anew"


class Superseded(StoreError):
    """Another process has continued the run."""


@dataclass(frozen=True)
class CheckpointId:
    """Identifies a checkpoint.

    For a background run, `key` is the run's id. In a fleet, `key` is the work item's, and `arm` numbers the item's
    runs.
    """

    key: str
    batch_id: str = ""
    arm: int = 0

    @property
    def rows(self) -> ColumnElement[bool]:
        """The SQL condition that selects this checkpoint's events."""
        columns = checkpoint_events.c
        return (columns.key == self.key) & (columns.batch_id == self.batch_id) & (columns.arm == self.arm)

    def owner(self, position: int) -> tuple[str, ...]:
        """Return the fields that the encrypted event at `position` is bound to."""
        return self.key, self.batch_id, str(self.arm), str(position)


class Checkpoint(RunWriter):
    """Appends each event to the checkpoint and, if the run is `journalled`, to the journal in the same transaction.

    If two processes continue from the same event, the second to append gets `Superseded`. The caller must lock its own
    row to make sure that the checkpoint has not been erased in the meantime.
    """

    def __init__(
        self, store: Store, redact: Redactor, id: CheckpointId, history: list[Event], *, journalled: bool = True
    ) -> None:
        super().__init__(store, redact, history)
        self._id = id
        self._journalled = journalled

    def save_history(self, connection: Connection) -> None:
        """Save all earlier events, for a run that is in the journal but has no checkpoint yet."""
        for position in range(len(self.history)):
            self._save(connection, position)

    def _write(self, connection: Connection, event: Event) -> None:
        self._save(connection, len(self.history) - 1)
        if self._journalled:
            super()._write(connection, event)

    def _save(self, connection: Connection, position: int) -> None:
        started = self.history[0]
        assert isinstance(started, Started)
        data = self._store.seal(self._encoded(position), *self._id.owner(position))
        row = {**vars(self._id), "position": position, "scope": started.task.user or "", "data": data}
        try:
            connection.execute(checkpoint_events.insert(), row | {"run_id": started.run_id})
        except IntegrityError:
            raise Superseded("another process has taken the run over") from None

    def _was_committed(self, connection: Connection, position: int) -> bool:
        stored = connection.scalar(select(checkpoint_events.c.data).where(self._id.rows).filter_by(position=position))
        if stored is not None:
            return self._store.unseal(stored, *self._id.owner(position)) == self._encoded(position)
        any_row = connection.execute(select(checkpoint_events.c.position).where(self._id.rows).limit(1)).first()
        return position > 0 and any_row is None  # the transaction that ends a run may erase its checkpoint

    def _encoded(self, position: int) -> str:
        return json.dumps(verbatim.pack_event(self.history[position]))


def decoding_checkpoint(run_id: str) -> AbstractContextManager[None]:
    """Report a failure to decode anything in the block as damage to the run's checkpoint."""
    return decoding(f"the checkpoint of run {run_id}", START_ANEW)


def load(store: Store, connection: Connection, id: CheckpointId, task: Task) -> list[Event]:
    """Return a checkpoint's events. The caller gives `task`, since the events are stored without it."""
    rows = connection.execute(select(checkpoint_events).where(id.rows).order_by(checkpoint_events.c.position)).all()
    if not rows:
        return []
    with decoding_checkpoint(rows[0].run_id):
        events = [json.loads(store.unseal(row.data, *id.owner(position))) for position, row in enumerate(rows)]
        return verbatim.unpack_events({"run_id": rows[0].run_id, "events": events}, task)


def erase(connection: Connection, id: CheckpointId) -> None:
    connection.execute(checkpoint_events.delete().where(id.rows))
