"""The queue of resumable runs. A process holds a run by a lease, and only the holder saves its events."""

import json
import logging
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, Select, select

from reflexion.background.work import PendingVerdict, SavedRun
from reflexion.core import ambient, events
from reflexion.core.clock import DAY
from reflexion.core.errors import Conflict, StoreError, Unavailable
from reflexion.core.result import Result, result_of
from reflexion.core.setting import Setting
from reflexion.core.text import plain
from reflexion.core.values import Verdict
from reflexion.journal import Journal, checkpoint, listing
from reflexion.journal.checkpoint import Checkpoint, CheckpointId
from reflexion.journal.journal import decoded, event_rows
from reflexion.journal.writer import RunWriter
from reflexion.store.faults import Damaged, decoding
from reflexion.store.tables import checkpoints, runs

State = Literal["queued", "ungraded", "outside", "ended"]
HOLD = 15.0  # seconds without a sign of life, after which another process takes a run over
OPEN_DAYS = 7.0
OUTSIDE = ""  # the job of a run whose agent and check are elsewhere
_NOTES = TypeAdapter(list[PendingVerdict])


class HeldRun:
    """A run that this process holds the lease on. It is also the sink that saves the run's events.

    `tries` counts the holders that died in a row. `unsaved` is the error that kept the latest events from being saved,
    if there was one.
    """

    def __init__(self, journal: Journal, run_id: str, job: str, work: SavedRun, days: float, tries: int = 0) -> None:
        self.run_id = run_id
        self.job = job
        self.work = work
        self.tries = tries
        self._journal = journal
        self._days = days
        self._holder = secrets.token_hex(8)
        self.unsaved: Unavailable | None = None
        self._checkpoint = Checkpoint(journal.store, journal.redact, CheckpointId(run_id), work.history)
        self._own_row = (checkpoints.c.run_id == run_id) & (checkpoints.c.holder == self._holder)

    @classmethod
    def create(
        cls, journal: Journal, job: str, work: SavedRun, setting: Setting, days: float, *, held: bool
    ) -> "HeldRun":
        """Start a run and save it. With `held`, this process keeps the lease; otherwise any worker may take it."""
        started = ambient.start(work.task, setting)
        new = cls(journal, started.run_id, job, work, days)
        with journal.store.writing() as connection:
            new._insert(connection, "outside" if job == OUTSIDE else "queued", time.time() + (HOLD if held else 0))
            new.append(connection, [started])
            connection.execute(runs.update().filter_by(id=new.run_id), {"job": job})
        return new

    @classmethod
    def adopt(cls, journal: Journal, job: str, run_id: str, days: float) -> None:
        """Assign a run to the queue `job`, so that feedback resumes it there.

        If the run has no checkpoint, one is made from its journal record, which must not be redacted.
        """
        run = listing.find(journal.store, run_id)
        history = journal.events(run_id)
        with journal.store.writing() as connection:
            row = locked(connection, run.run_id)
            if row and row.state == "outside":
                return
            connection.execute(runs.update().filter_by(id=run.run_id), {"job": job})
            if row:
                connection.execute(checkpoints.update().filter_by(run_id=run.run_id), {"job": job})
                return
            if run.redacted:
                raise _cannot_resume(run.run_id, "only its redacted record is kept")
            if run.parent_id or run.status == "running":
                raise _cannot_resume(run.run_id, "it is under way, or within another")
            work = SavedRun(result_of(history).task, history, interactive=run.passed)
            new = cls(journal, run.run_id, job, work, days)
            new._insert(connection, "ended", 0)
            new._checkpoint.save_history(connection)
            new.append(connection, [])

    @classmethod
    def take(cls, journal: Journal, connection: Connection, row: Row[Any], days: float) -> "HeldRun":
        """Take the lease on the run in `row`, which the transaction must have locked."""
        taken = cls(journal, row.run_id, row.job, _saved_run(journal, connection, row), days, row.tries)
        hold = {"holder": taken._holder, "held_until": time.time() + HOLD, "tries": row.tries + 1}
        connection.execute(checkpoints.update().filter_by(run_id=row.run_id), hold)
        return taken

    def __call__(self, event: events.Event) -> None:
        if event.run_id != self.run_id:
            self._journal(event)  # it belongs to a nested run
        elif isinstance(event, events.Ended) and event.stop_code == "cancelled":
            # Release a cancelled run, even if it was learning, so that the queue resumes it from its last event.
            self._update(held_until=time.time(), holder="", tries=0)
        elif not isinstance(event, events.Started):
            try:
                self._checkpoint.commit(lambda connection: self.append(connection, [event]))
            except Unavailable as error:
                self.unsaved = error
                raise

    def __eq__(self, other: object) -> bool:
        """A held run equals its journal, so that a nested run that has the journal as a sink is written once."""
        return other is self or other == self._journal

    def __hash__(self) -> int:
        return hash(self._journal)

    def renew(self) -> None:
        self._update(held_until=time.time() + HOLD)

    def append(self, connection: Connection, news: Iterable[events.Event]) -> None:
        """Save events and put off the checkpoint's expiry. If the run has ended, release or erase the checkpoint."""
        notes = connection.scalar(select(checkpoints.c.notes).where(self._own_row).with_for_update())
        if notes is None:
            raise StoreError("the run was forgotten, or taken over by another process")
        self._checkpoint.append(connection, [replace(event, run_id=self.run_id) for event in news])
        row: dict[str, Any] = {"expires_at": time.time() + self._days * DAY}
        if isinstance(self.work.history[-1], events.Ended):
            state = "queued" if notes else self._state_after_ending()
            if state is None:
                _erase(connection, self.run_id)
                return
            if state == "queued":
                _mark_running(connection, self.run_id)
            row |= {"state": state, "holder": "", "held_until": time.time(), "tries": 0}
        connection.execute(checkpoints.update().where(self._own_row), row)

    def reopen(self, connection: Connection, row: Row[Any]) -> None:
        """Reopen a run that has ended, and apply its oldest pending verdict, unless its check has yet to run."""
        result = self.work.result
        notes = _notes(self._journal, row)
        if result.stop_reason == "unfinished":
            return
        news: Sequence[events.Event] = [events.Reopened()]
        if notes and result.stop_code != "check_pending":
            news = notes[0].applied_to(result)
            self.work.since = len(self.work.history) + len(news)
            rest = _sealed(self._journal, self.run_id, notes[1:])
            connection.execute(checkpoints.update().where(self._own_row), {"notes": rest, "data": self._sealed_data()})
        self.append(connection, news)

    def _sealed_data(self) -> str:
        return self._journal.store.seal(self.work.dump(), self.run_id)

    def _state_after_ending(self) -> State | None:
        """Return the queue state for a run that has just ended, or None if it can never be resumed."""
        result = self.work.result
        if result.stop_code == "check_pending":
            return "queued"
        if self.job == OUTSIDE:
            if result.waiting:
                return "outside"
            return None
        if result.waiting:
            return "ungraded"
        if result.passed and not self.work.interactive:
            return None
        return "ended"

    def _insert(self, connection: Connection, state: State, held_until: float) -> None:
        row = {"run_id": self.run_id, "scope": self.work.task.user or "", "job": self.job, "state": state, "tries": 0}
        row |= {"holder": self._holder, "held_until": held_until, "expires_at": 0, "notes": ""}
        connection.execute(checkpoints.insert(), row | {"data": self._sealed_data()})

    def _update(self, **values: object) -> None:
        with self._journal.store.writing() as connection:
            connection.execute(checkpoints.update().where(self._own_row), values)


def _cannot_resume(run_id: str, why: str) -> Conflict:
    return Conflict(f"run {run_id} cannot be resumed: {why}; start its task anew")


def locked(connection: Connection, run_id: str) -> Row[Any] | None:
    """Lock and return the run's row in the queue, or None if it has none."""
    return connection.execute(select(checkpoints).filter_by(run_id=run_id).with_for_update()).first()


def take_next(journal: Journal, job: str, days: float) -> HeldRun | None:
    """Take the lease on the job's run that has been due longest. Return None if there is none to take."""
    due = select(checkpoints).filter_by(state="queued", job=job).where(checkpoints.c.held_until <= time.time())
    with _claiming(journal, due.order_by(checkpoints.c.held_until)) as claim:
        if not claim:
            return None
        with _unless_damaged(journal, *claim):
            taken = HeldRun.take(journal, *claim, days)
            taken.reopen(*claim)
            return taken
        return None


def expire(journal: Journal) -> None:
    """Erase the checkpoints that have expired. Queued runs never expire, however long they wait for a worker."""
    now = time.time()
    due = select(checkpoints).where(checkpoints.c.expires_at <= now, checkpoints.c.held_until <= now)
    while True:
        with _claiming(journal, due.where(checkpoints.c.state != "queued")) as claim:
            if not claim:
                return
            close(journal, *claim)


def close(journal: Journal, connection: Connection, row: Row[Any]) -> None:
    """Erase a checkpoint that no one holds. A run that still waits ends with the verdicts that it has."""
    if row.state != "ended":
        connection.execute(checkpoints.update().filter_by(run_id=row.run_id), {"notes": ""})
        with _unless_damaged(journal, connection, row):
            held = HeldRun.take(journal, connection, row, 0)
            held.append(connection, [_final_ending(held.work.result)])
    _erase(connection, row.run_id)


def _final_ending(result: Result) -> events.Ended:
    if not result.waiting and result.stop_reason != "unfinished":
        return events.Ended(result.stop_reason, result.detail, result.stop_code)
    if result.passed:
        return events.Ended("passed")
    return events.Ended("gave_up" if result.trials else "abandoned")


def _erase(connection: Connection, run_id: str) -> None:
    connection.execute(checkpoints.delete().filter_by(run_id=run_id))
    checkpoint.erase(connection, CheckpointId(run_id))


def add_note(journal: Journal, connection: Connection, row: Row[Any], verdict: Verdict, attempt: int | None) -> None:
    """Save a person's verdict on `attempt`, by default the one that they were shown, and queue the run."""
    work = _saved_run(journal, connection, row)
    note = PendingVerdict.on(work.result, work.shown if attempt is None else attempt, verdict)
    notes = _sealed(journal, row.run_id, [*_notes(journal, row), note])
    connection.execute(checkpoints.update().filter_by(run_id=row.run_id), {"notes": notes, "state": "queued"})
    _mark_running(connection, row.run_id)


@contextmanager
def _claiming(journal: Journal, query: Select[Any]) -> Iterator[tuple[Connection, Row[Any]] | None]:
    """Open a write transaction and lock the first row of `query`. Yield None if there is no such row.

    Usually there is none, so a read comes first, which holds up no writer.
    """
    with journal.store.reading() as connection:
        anything = connection.execute(query.with_only_columns(checkpoints.c.run_id).limit(1)).first()
    if not anything:
        yield None
        return
    with journal.store.writing() as connection:
        row = connection.execute(query.limit(1).with_for_update(skip_locked=True)).first()
        yield (connection, row) if row else None


@contextmanager
def _unless_damaged(journal: Journal, connection: Connection, row: Row[Any]) -> Iterator[None]:
    """If the block finds the checkpoint damaged, erase it and end its run with an error.

    Otherwise it would stay at the head of its queue.
    """
    try:
        yield
    except Damaged:
        why = "its checkpoint was damaged; start its task anew"
        logging.getLogger("reflexion").warning("run %s cannot go on: %s", row.run_id, why)
        _erase(connection, row.run_id)
        try:
            history = decoded(journal.store, row.run_id, event_rows(connection, row.run_id))
        except Damaged:
            connection.execute(runs.update().filter_by(id=row.run_id), {"status": "failed", "stop_reason": "error"})
        else:
            writer = RunWriter(journal.store, journal.redact, history)
            writer.append(connection, [events.Ended("error", why, run_id=row.run_id)])


def _mark_running(connection: Connection, run_id: str) -> None:
    connection.execute(runs.update().filter_by(id=run_id), {"status": "running"})


def _saved_run(journal: Journal, connection: Connection, row: Row[Any]) -> SavedRun:
    with checkpoint.decoding_checkpoint(row.run_id):
        saved = SavedRun.load(journal.store.unseal(row.data, row.run_id))
        saved.history = checkpoint.load(journal.store, connection, CheckpointId(row.run_id), saved.task)
        if not saved.history:
            raise ValueError("it has no events")
    return saved


def _notes(journal: Journal, row: Row[Any]) -> list[PendingVerdict]:
    with decoding(f"the feedback on run {row.run_id}", checkpoint.START_ANEW):
        if not row.notes:
            return []
        return _NOTES.validate_python(json.loads(journal.store.unseal(row.notes, row.run_id)))


def _sealed(journal: Journal, run_id: str, notes: Sequence[PendingVerdict]) -> str:
    if not notes:
        return ""
    return journal.store.seal(json.dumps(plain(notes)), run_id)
