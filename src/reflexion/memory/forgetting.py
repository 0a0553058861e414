"""Erasing a user from every table of the store."""

from sqlalchemy import select

from reflexion.memory import snapshots
from reflexion.memory.lesson_rows import LessonRows
from reflexion.store.scopes import SHARED
from reflexion.store.tables import (
    changes,
    complaints,
    events,
    examples,
    lessons,
    outcomes,
    personal,
    proposals,
    runs,
    vectors,
)


def erase_lessons(rows: LessonRows, scope: str) -> int:
    """Erase a scope's lessons and examples, and return how many lessons there were."""
    which = lessons.c.scope == scope
    for table in (changes, outcomes, vectors):
        rows.connection.execute(table.delete().where(table.c.lesson_id.in_(select(lessons.c.id).where(which))))
    rows.connection.execute(complaints.delete().filter_by(scope=scope))
    rows.connection.execute(examples.delete().filter_by(scope=scope))
    rows.connection.execute(examples.delete().where(examples.c.id.in_(select(proposals.c.id).filter_by(scope=scope))))
    rows.connection.execute(proposals.delete().filter_by(scope=scope))
    snapshots.outdate_all(rows.connection)
    return rows.connection.execute(lessons.delete().where(which)).rowcount


def erase_runs(rows: LessonRows, scope: str) -> int:
    """Erase a user's runs and tokens, and their traces on other scopes' lessons. Return the number of runs."""
    theirs = runs.c.user == (scope or None)
    execute = rows.connection.execute
    if scope != SHARED:
        for table in personal:
            execute(table.delete().filter_by(scope=scope))
    execute(changes.update().filter_by(author=scope).values(author="(forgotten)"))
    execute(events.delete().where(events.c.run_id.in_(select(runs.c.id).where(theirs))))
    return execute(runs.delete().where(theirs)).rowcount
