"""People's review of runs: giving feedback, dismissing a run, and listing those that wait for a grade."""

import time
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import select

from reflexion.background import checkpoints
from reflexion.background.work import PendingVerdict
from reflexion.core import events
from reflexion.core.errors import Conflict, InputError
from reflexion.core.values import Verdict
from reflexion.journal import Journal, RunSummary, listing
from reflexion.journal.record import RunRecord
from reflexion.memory import Lessons
from reflexion.memory.storage import LONGEST
from reflexion.store import tables


def feedback(
    journal: Journal,
    lessons: Lessons | None,
    run_id: str,
    verdict: Verdict,
    attempt: int | None,
    by: str | None = None,
    reflector: object = None,
) -> bool:
    """Queue the run with `verdict`, and return True. If it has no checkpoint, only record that and return False."""
    if len(verdict.feedback) > LONGEST:
        raise InputError(f"a comment may have {LONGEST:,} characters, and this has {len(verdict.feedback):,}")
    run = listing.find(journal.store, run_id)
    with journal.store.writing() as connection:
        row = checkpoints.locked(connection, run.run_id)
        if row:
            if row.state == "outside":
                raise Conflict(f"run {run.run_id} waits for its agent; report an attempt instead")
            checkpoints.add_note(journal, connection, row, verdict, attempt)
            return True
    _record_verdict(journal, lessons, run.run_id, verdict, attempt, by)
    recount = getattr(reflector, "recount", None)
    if recount:
        recount(journal.result(run.run_id))
    return False


def dismiss(journal: Journal, run_id: str) -> None:
    """Take a run out of the queues, and erase its checkpoint."""
    with journal.store.writing() as connection:
        row = checkpoints.locked(connection, run_id)
        if row:
            if row.held_until > time.time():
                raise Conflict(f"run {run_id} is under way; dismiss it once it has stopped")
            checkpoints.close(journal, connection, row)
        connection.execute(tables.runs.update().filter_by(id=run_id, status="failed"), {"status": "dismissed"})


def ungraded(journal: Journal, user: str | None, limit: int) -> list[RunSummary]:
    """Return the runs that have waited longest for a person's grade, of anyone unless `user` is given."""
    query = select(tables.checkpoints.c.run_id).filter_by(state="ungraded").order_by(tables.checkpoints.c.held_until)
    if user:
        query = query.filter_by(scope=user)
    found = listing.latest(journal.store, tables.runs.c.id.in_(query.limit(limit)), limit=None)
    return [run for run in reversed(found) if not user or run.user == user]


def failed(journal: Journal, user: str | None, limit: int, *, rejected: bool) -> list[RunSummary]:
    """Return the latest runs that did not pass: those whose answer a person `rejected`, or the others."""
    columns = tables.runs.c
    which = columns.stop_reason == "rejected"
    if not rejected:
        which = ~which
    return listing.latest(journal.store, *listing.within(None, user), columns.status == "failed", which, limit=limit)


class QueueEntry(NamedTuple):
    state: checkpoints.State
    job: str


def kept(journal: Journal, run_ids: list[str]) -> dict[str, QueueEntry]:
    """Return the queue entry of each of these runs that has a checkpoint."""
    columns = tables.checkpoints.c
    query = select(columns.run_id, columns.state, columns.job).where(columns.run_id.in_(run_ids))
    with journal.store.reading() as connection:
        return {run_id: QueueEntry(state, job) for run_id, state, job in connection.execute(query)}


def _record_verdict(
    journal: Journal, lessons: Lessons | None, run_id: str, verdict: Verdict, attempt: int | None, by: str | None
) -> None:
    """Record a verdict on a run that cannot be resumed, in the journal and in the lessons' outcomes.

    No retry can confirm its comment, so that becomes a pending lesson.
    """
    record = RunRecord(journal.store, journal.redact, journal.events(run_id))
    before = record.result
    if lessons and before.project:
        lessons = lessons.within(before.project)
    if before.stop_reason == "unfinished":
        raise Conflict(f"run {run_id} is still under way; give your verdict once it has ended")
    if before.unchecked:
        judged = before
    else:
        judged = replace(before, unjudged=None)
    note = PendingVerdict.on(judged, before.attempt if attempt is None else attempt, verdict)
    if verdict.passed or before.passed or before.unchecked:
        news: list[events.Event] = [events.Reopened(verdict, note.attempt)]
        if note.attempt > len(before.trials):
            news = [events.Reopened(), events.Judged(verdict)]
        with journal.store.writing() as connection:
            for event in news:
                record.write(connection, replace(event, run_id=run_id))
            record.write(connection, events.Ended("passed" if record.result.passed else "rejected", run_id=run_id))
        if lessons:
            lessons.learn(record.result)
    if lessons and verdict.feedback.strip() and not record.result.passed:
        task = before.task
        lessons.add(verdict.feedback, task.prompt, task.user, tags=task.tags, pending=True, by=by)
        if not (before.passed or before.unchecked):  # it had failed already, and the lesson is reviewed in its place
            dismiss(journal, run_id)
