"""Running one step on a worker: a work item, resumed from its last saved event."""

import json
import socket
import threading

from reflexion.core.errors import InputError, NotFound, describe
from reflexion.core.threads import call
from reflexion.fleet import rows, saving
from reflexion.fleet.rows import BatchRow
from reflexion.fleet.session import WorkerSession
from reflexion.fleet.workflows import Step
from reflexion.journal.checkpoint import Superseded
from reflexion.store.tables import batches

_KEPT_BATCHES = 8


class StepRunner:
    """Runs the steps of any batch in the store at `address`, many at once."""

    def __init__(self, address: str | None) -> None:
        self.store = rows.open_store(address)
        self._address = str(address)
        self._sessions: dict[str, WorkerSession] = {}
        self._lock = threading.Lock()

    async def run(self, step: Step) -> bool:
        """Run a step, and return whether the batch continues. An error goes into the batch's row, for the client."""
        batch = await call(rows.find_batch, self.store, step.batch)
        if not batch:
            raise NotFound(
                "a worker does not find the batch in its store; give all workers on a queue the same --store"
            )
        if batch.fault:
            return False
        try:
            return await self._run_item(step, batch)
        except Superseded:
            raise  # Temporal tries again, unless it has given the step to another worker already
        except Exception as error:
            await call(self._stop, batch, error, f"the worker on {socket.gethostname()} cannot go on: ")
            return False

    def tidy(self) -> None:
        """Erase expired batches, and close all sessions."""
        rows.transact(self.store, rows.expire)
        with self._lock:
            self._close_old_sessions(0)

    async def _run_item(self, step: Step, batch: BatchRow) -> bool:
        session = await call(lambda: rows.retry_while_unavailable(lambda: self._session(batch)))
        await session.pool.starts.wait()
        if session.scheduler.stopped:
            return False
        log = await call(saving.open_item, self.store, session.pool, step)
        if not log:
            return True
        if step.give_up:
            scheduler = session.giving_up()
        else:
            scheduler = session.scheduler
        try:
            with session.pool.shared():
                await scheduler.run_item(log.item, log)
        except saving.Unsaved as unsaved:
            raise unsaved.__cause__ or unsaved from None
        if session.scheduler.fatal:
            await call(self._stop, batch, session.scheduler.fatal)
        await call(log.finish)
        return True

    def _stop(self, batch: BatchRow, error: Exception, lead: str = "") -> None:
        """Record `error` as the batch's fault, unless it has one already or another client has attached."""
        fault = self.store.seal(json.dumps([isinstance(error, InputError), lead + describe(error)]))
        first = batches.update().filter_by(id=batch.id, client=batch.client, fault="").values(fault=fault)
        rows.transact(self.store, lambda connection: connection.execute(first))

    def _session(self, batch: BatchRow) -> WorkerSession:
        with self._lock:
            session = self._sessions.pop(batch.client, None)
            if not session:
                self._close_old_sessions(_KEPT_BATCHES - 1)
                session = WorkerSession(self.store, self._address, batch)
            self._sessions[batch.client] = session
            return session

    def _close_old_sessions(self, count: int) -> None:
        """Close all but the `count` sessions that were used last."""
        while len(self._sessions) > count:
            self._sessions.pop(next(iter(self._sessions))).close()
