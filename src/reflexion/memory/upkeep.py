"""Adding lessons to a scope and removing them: merging, taking back and retiring."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlalchemy import func, select

from reflexion.core.clock import DAY
from reflexion.core.result import Result
from reflexion.memory.lesson import Change, StoredLesson
from reflexion.memory.lesson_rows import LessonRows
from reflexion.memory.search import standing
from reflexion.settings.lessons import Policy
from reflexion.store.tables import complaints, lessons

ITSELF = "reflexion"  # the author of automatic changes
_MOST_TASKS = 6
_OVERRULED = "overruled"


def put(
    rows: LessonRows, lesson: StoredLesson, author: str, action: str, twin: StoredLesson | None = None, attempt: int = 0
) -> StoredLesson:
    """Store `lesson`, or if it is already known, merge it into the stored one and raise that one's count.

    A retired lesson is revived by this only if it has `may_return`.
    """
    old = twin or rows.twin(lesson)
    if not old:
        return rows.insert(lesson, [Change(lesson.created_at, author, action, lesson.text, attempt=attempt)])
    revived = old.status == "retired" and old.may_return
    return rows.change(
        old,
        author,
        f"{action} again",
        attempt=attempt,
        count=old.count + 1,
        used_at=lesson.used_at,
        expires_at=lesson.expires_at or (None if revived else old.expires_at),
        tasks=_union(old.tasks, lesson.tasks)[-_MOST_TASKS:],
        tags=_union(old.tags, lesson.tags),
        metadata={**lesson.metadata, **old.metadata},
        facets=_union(old.facets, lesson.facets),
        topic=lesson.topic or old.topic,
        status=lesson.status if revived else old.status,
        reason="" if revived else old.reason,
    )


def put_learned(
    rows: LessonRows, lesson: StoredLesson, run_id: str, attempt: int, twin: StoredLesson | None
) -> StoredLesson:
    """Like `put`, but each run counts only once, even if the lesson has since been reworded or retired."""
    twin = twin or rows.twin(lesson)
    for old, change in _taught_by(rows, run_id):
        if (twin and twin.id == old.id) or change.text == lesson.text:
            return old
    return put(rows, lesson, f"run {run_id}", "learned", twin, attempt)


def take_back(rows: LessonRows, run: Result) -> None:
    """Undo what a passing attempt taught, if a person has overruled it. A lesson that other runs confirmed stays."""
    overruled = {trial.brief.attempt for trial in run.trials if trial.overruled}
    if not overruled:
        return
    for lesson, change in _taught_by(rows, run.run_id):
        if change.attempt in (0, *overruled):
            lesson = rows.change(lesson, f"run {run.run_id}", _OVERRULED, count=lesson.count - 1)
            if lesson.count == 0 and lesson.status != "retired":
                retire_for_now(rows, lesson, _OVERRULED)


def was_taken_back(lesson: StoredLesson) -> bool:
    return lesson.status == "retired" and lesson.count == 0


def reword(rows: LessonRows, lesson: StoredLesson, text: str) -> StoredLesson:
    """Give a lesson a more general text, unless another has it. It is the same rule, so it keeps its outcomes."""
    if text == lesson.text or rows.twin(replace(lesson, text=text)):
        return lesson
    return rows.change(lesson, ITSELF, "generalised", text=text)


def _taught_by(rows: LessonRows, run_id: str) -> Iterator[tuple[StoredLesson, Change]]:
    """Yield each lesson that the run taught or confirmed and has not taken back, with the entry in its history."""
    author = f"run {run_id}"
    for lesson in rows.changed_by(author):
        last = [change for change in rows.history(lesson.id) if change.author == author][-1]
        if last.action != _OVERRULED:
            yield lesson, last


def retire(rows: LessonRows, lesson: StoredLesson, reason: str, author: str = ITSELF) -> StoredLesson:
    """Retire a lesson so that learning it again does not bring it back."""
    return rows.change(lesson, author, "retired", reason, status="retired", reason=reason, may_return=False)


def retire_for_now(rows: LessonRows, lesson: StoredLesson, reason: str) -> StoredLesson:
    """Retire a lesson so that it becomes active if it is learned again."""
    return rows.change(lesson, ITSELF, "retired", reason, status="retired", reason=reason, may_return=True)


def prune(rows: LessonRows, scope: str, project: str, policy: Policy) -> list[StoredLesson]:
    """Retire the scope's lessons that have expired, have not been used for long, or rank lowest beyond the cap."""
    stale_days = policy.stale_days
    cap = policy.cap
    now = time.time()
    active = (lessons.c.scope == scope, lessons.c.status == "active", rows.within(project))
    retired = [retire_for_now(rows, lesson, "expired") for lesson in rows.where(*active, lessons.c.expires_at <= now)]
    if stale_days:
        long_unseen = (complaints.c.scope == scope, complaints.c.at < now - stale_days * DAY)
        rows.connection.execute(complaints.delete().where(*long_unseen))
        stale = rows.where(*active, lessons.c.used_at < now - stale_days * DAY)
        retired += [retire_for_now(rows, lesson, f"stale: not used for {stale_days:g} days") for lesson in stale]
    if cap:
        excess = rows.connection.execute(select(func.count()).where(*active)).scalar_one() - cap
        if excess > 0:
            idle = select(lessons.c.id).where(*active).order_by(lessons.c.used_at).limit(excess + 50)
            ranked = sorted(
                rows.where(lessons.c.id.in_(idle)), key=lambda lesson: standing(lesson, policy.half_life_days * DAY)
            )
            retired += [retire_for_now(rows, lesson, f"over the cap of {cap:,}") for lesson in ranked[:excess]]
    return retired


def _union(old: Iterable[str], new: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*old, *new)))
