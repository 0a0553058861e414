"""What people say of runs, by their ids."""

from dataclasses import replace

from sqlalchemy import select

from reflexion.background import checkpoints
from reflexion.core import events
from reflexion.core.errors import Conflict, InputError
from reflexion.core.values import Verdict
from reflexion.journal import Journal, RunSummary, listing
from reflexion.journal.record import Record
from reflexion.memory import Lessons
from reflexion.memory.intake import LONGEST
from reflexion.store import tables


def feedback(journal: Journal, lessons: Lessons | None, run_id: str, verdict: Verdict, by: str | None = None) -> bool:
    """Queue the run with `verdict`, and return True. Without a checkpoint it cannot go on, and is only marked."""
    if len(verdict.feedback) > LONGEST:
        raise InputError(f"a comment may have {LONGEST:,} characters, and this has {len(verdict.feedback):,}")
    run = listing.find(journal.store, run_id)
    with journal.store.writing() as connection:
        if row := checkpoints.locked(connection, run.run_id):
            if row.state == "outside":
                raise Conflict(f"run {run.run_id} waits for its agent; report an attempt instead")
            if row.state == "ended" and not run.attempts and (verdict.passed or verdict.feedback):
                raise Conflict(f"run {run.run_id} has no verdict to change; try it again without a comment")
            checkpoints.add_note(journal, connection, row, verdict)
            return True
    _mark(journal, lessons, run.run_id, verdict, by)
    return False


def dismiss(journal: Journal, run_id: str) -> None:
    """Take a run out of the review queue, and erase its checkpoint."""
    with journal.store.writing() as connection:
        row = checkpoints.locked(connection, run_id)
        if row and row.state == "ungraded":
            checkpoints.Checkpoint.take(journal, connection, row, 0).append(connection, [events.Ended("abandoned")])
        elif not connection.execute(
            tables.runs.update().filter_by(id=run_id, status="failed"), {"status": "dismissed"}
        ).rowcount:
            raise Conflict(f"run {run_id} is not in the review queue")
        connection.execute(tables.checkpoints.delete().filter_by(run_id=run_id))


def ungraded(journal: Journal, user: str | None, limit: int) -> list[RunSummary]:
    """The runs whose output has waited longest for a person's grade: anyone's, unless `user` is given."""
    query = select(tables.checkpoints.c.run_id).filter_by(state="ungraded").order_by(tables.checkpoints.c.held_until)
    query = query.filter_by(scope=user) if user else query
    return listing.latest(journal.store, tables.runs.c.id.in_(query.limit(limit)), limit=None)[::-1]


def states(journal: Journal, run_ids: list[str]) -> dict[str, checkpoints.State]:
    """Where each of these runs stands, if it has a checkpoint."""
    columns = tables.checkpoints.c
    with journal.store.reading() as connection:
        rows = connection.execute(select(columns.run_id, columns.state).where(columns.run_id.in_(run_ids)))
        return {run_id: state for run_id, state in rows}  # noqa: C416


def _mark(journal: Journal, lessons: Lessons | None, run_id: str, verdict: Verdict, by: str | None) -> None:
    """The verdict goes on the record and into the lessons' outcomes. Nothing confirms its comment, so that waits."""
    record = Record(journal.store, journal.redact, journal.events(run_id))
    before = record.result
    if before.stop_reason == "unfinished" or not before.trials:
        raise Conflict(f"run {run_id} {'is still under way' if before.trials else 'has no verdict to change'}")
    if verdict.passed or before.passed:
        ending = events.Ended("passed") if verdict.passed else events.Ended("rejected")
        with journal.store.writing() as connection:
            for event in (events.Reopened(verdict), ending):
                record.write(connection, replace(event, run_id=run_id))
        if lessons:
            lessons.learn(record.result)
    if lessons and verdict.feedback.strip() and not verdict.passed:
        task = before.task
        lessons.add(verdict.feedback, task.prompt, task.user, tags=task.tags, pending=True, by=by)
        dismiss(journal, run_id)  # its lesson takes its place in the queue
