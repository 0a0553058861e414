"""Saving a work item's runs on a worker. Each event goes once to the checkpoint, the journal and the batch's usage."""

from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, select

from reflexion.batch.work_items import ONLY_ARM, EventLog, is_open, is_settled
from reflexion.core import events
from reflexion.core.errors import StoreError
from reflexion.core.result import result_of
from reflexion.fleet import caps, rows
from reflexion.fleet.workflows import Step
from reflexion.journal.checkpoint import Checkpoint, CheckpointId, Superseded
from reflexion.redact import Redactor
from reflexion.store import Store
from reflexion.store.tables import work_items

# A run can be resumed from each of these. Other events are saved with the next milestone.
_MILESTONES = (events.Started, events.Acted, events.Judged, events.Reflected, events.Ended)
_UNFINISHED = work_items.c.state.in_(("waiting", "running"))
_REDACT = Redactor()


class Unsaved(BaseException):
    """Stops a run whose events can no longer be saved.

    It is not an `Exception`, since the run would then drop the sink and carry on.
    """


class SavingLog(EventLog):
    """An `EventLog` that saves a work item's events to the store as they come."""

    def __init__(self, store: Store, pool: caps.SharedPool, row: Row[Any]) -> None:
        self.item, histories = rows.load_item(store, row)
        super().__init__(histories)
        self._store = store
        self._pool = pool
        self._id = CheckpointId(row.key, row.batch_id)
        self._its_row = (work_items.c.batch_id == row.batch_id) & (work_items.c.key == row.key)
        self._checkpoints = {arm: self._checkpoint(arm, list(history)) for arm, history in enumerate(histories)}
        if histories and not is_open(histories[-1]) and not is_settled(result_of(histories[-1])):
            self.add(events.Reopened(run_id=histories[-1][0].run_id))

    def add(self, event: events.Event) -> None:
        if isinstance(event, events.Ended) and event.stop_code == "cancelled":
            # It may have been cancelled while it learned, and then has to learn again.
            event = replace(event, stop_reason="interrupted", detail="")
        super().add(event)
        if isinstance(event, _MILESTONES):
            try:
                self._save()
            except StoreError as error:
                raise Unsaved from error

    def finish(self) -> None:
        """Mark the item as finished, so that the client collects it."""
        done = len(self.histories) == len(self.item.arms) and is_settled(result_of(self.histories[-1]))
        ending = work_items.update().where(self._its_row, _UNFINISHED).values(state="finished", done=done)
        rows.transact(self._store, lambda connection: connection.execute(ending))

    def _save(self) -> None:
        arm = len(self.histories) - 1
        if arm not in self._checkpoints:
            self._checkpoints[arm] = self._checkpoint(arm, [])
        checkpoint = self._checkpoints[arm]
        news = self.histories[arm][len(checkpoint.history) :]
        usages = [event.usage for event in news if isinstance(event, events.Charged)]

        def write(connection: Connection) -> None:
            if not connection.scalar(select(work_items.c.key).where(self._its_row, _UNFINISHED).with_for_update()):
                raise Superseded("the task was finished by another worker, or its user was forgotten")
            checkpoint.append(connection, news)
            if usages:
                caps.spend(connection, self._id.batch_id, usages)

        checkpoint.commit(write, rows.retry_while_unavailable)
        self._pool.refresh()

    def _checkpoint(self, arm: int, history: list[events.Event]) -> Checkpoint:
        is_a_batch = tuple(self.item.arms) == (ONLY_ARM,)  # a comparison leaves no runs in the journal
        return Checkpoint(self._store, _REDACT, replace(self._id, arm=arm), history, journalled=is_a_batch)


def open_item(store: Store, pool: caps.SharedPool, step: Step) -> SavingLog | None:
    """Mark the step's item as running, and return its log. Return None if it is finished or deleted."""
    its_row = work_items.update().filter_by(batch_id=step.batch, stage=step.stage, number=step.number)
    start = its_row.where(_UNFINISHED).values(state="running").returning(work_items)
    row = rows.transact(store, lambda connection: connection.execute(start).first())
    if not row:
        return None
    return SavingLog(store, pool, row)
