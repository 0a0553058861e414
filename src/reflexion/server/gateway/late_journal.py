"""Writing the gateway's runs to the journal once they have ended, so that no reply waits for the store."""

import logging
import queue
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass

from sqlalchemy import select

from reflexion.core.errors import Unavailable, describe
from reflexion.core.events import Event
from reflexion.journal import Journal
from reflexion.journal.writer import RunWriter
from reflexion.store.tables import runs

_BACKLOG = 2000  # runs that are kept in memory while the store is down
_log = logging.getLogger("reflexion")


@dataclass(frozen=True)
class _EndedRun:
    job: str
    history: Sequence[Event]


class LateJournal:
    """One thread writes the runs, each in one transaction, and waits for a store that is down."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._waiting: queue.Queue[_EndedRun] = queue.Queue(_BACKLOG)
        self._unwritten: dict[str, Future[None]] = {}
        self._thread = threading.Thread(target=self._write_all, name="reflexion journal", daemon=True)

    def expect(self, run_id: str) -> None:
        """Note a run that has begun, so that feedback on it can wait for its record."""
        self._unwritten[run_id] = Future()
        if not self._thread.is_alive():
            self._thread.start()

    def add(self, job: str, history: Sequence[Event]) -> None:
        try:
            self._waiting.put_nowait(_EndedRun(job, history))
        except queue.Full:
            _log.warning("the store is %s runs behind, so further runs are not recorded", f"{_BACKLOG:,}")
            self._settle(history[0].run_id)

    def wait_for(self, run_id: str, seconds: float) -> bool:
        """Return whether the run is no longer on its way to the store."""
        written = self._unwritten.get(run_id)
        return not written or bool(wait([written], seconds).done)

    def flush(self, seconds: float) -> None:
        left = wait(list(self._unwritten.copy().values()), seconds).not_done
        if left:
            _log.warning("%s of the gateway's runs could not be recorded before it stopped", len(left))

    def _write_all(self) -> None:
        while True:
            run = self._waiting.get()
            while not self._try_to_write(run):
                time.sleep(1)
            self._settle(run.history[0].run_id)

    def _try_to_write(self, run: _EndedRun) -> bool:
        """Return False if another try may work."""
        store = self._journal.store
        run_id = run.history[0].run_id
        try:
            with store.writing() as connection:
                if not connection.scalar(select(runs.c.id).filter_by(id=run_id)):  # or an earlier try went through
                    RunWriter(store, self._journal.redact, []).append(connection, run.history)
                    connection.execute(runs.update().filter_by(id=run_id), {"job": run.job})
        except Unavailable as error:
            _log.warning("the gateway's runs wait for the store: %s", error.cause)
            return False
        except Exception as error:
            _log.warning("a run of the gateway could not be recorded: %s", describe(error))
        return True

    def _settle(self, run_id: str) -> None:
        self._unwritten.pop(run_id).set_result(None)
