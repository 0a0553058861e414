"""Recording how attempts went with and without a lesson, and withholding or retiring the lesson accordingly."""

import random
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, func, select

from reflexion.core.result import Result
from reflexion.memory import harm, upkeep
from reflexion.memory.lesson import Outcome, StoredLesson
from reflexion.memory.lesson_rows import LessonRows
from reflexion.memory.usefulness import WINDOW, Usefulness
from reflexion.parsing.feedback.complaints import complaints_of
from reflexion.store.scopes import SHARED, scope_of
from reflexion.store.tables import outcomes


def recalled_by(rows: LessonRows, run_id: str) -> Sequence[Row[Any]]:
    """Return the outcome rows of the lessons that a run recalled."""
    return rows.connection.execute(select(outcomes).filter_by(run_id=run_id)).all()


def record(rows: LessonRows, result: Result) -> None:
    """Record how the run went for each lesson that it recalled. A run that was reopened may revise its outcomes."""
    for row in recalled_by(rows, result.run_id):
        lesson = rows.get(row.lesson_id)
        outcome = _outcome(result, lesson, row.attempt, row.shown)
        if (outcome, result.stop_reason) != (row.outcome, row.stop_reason):
            this = outcomes.update().filter_by(lesson_id=row.lesson_id, run_id=result.run_id)
            rows.connection.execute(this, {"outcome": outcome, "stop_reason": result.stop_reason})
            _measure(rows, lesson)


def chance_to_withhold(rows: LessonRows, lesson: StoredLesson, user: str | None) -> float:
    """Return the probability of withholding the lesson from a run of `user`.

    For a shared lesson, only that user's own outcomes count, and the probability is 1 if they show harm.
    """
    answers_a_complaint = bool(lesson.topic)
    if lesson.user != SHARED:
        return lesson.usefulness.chance_to_withhold(lesson.recalls, answers_a_complaint)
    own = _counting(rows, lesson) & (outcomes.c.scope == scope_of(user))
    judged = rows.outcomes(lesson.id, own, limit=WINDOW)
    if harm.is_shown_by(*_this_round(rows, lesson, own, judged)):
        return 1.0
    return _usefulness(judged).chance_to_withhold(lesson.recalls, answers_a_complaint)


def is_shown(seed: int, lesson: StoredLesson, occasion: int | str, chance: float) -> bool:
    """Draw whether a lesson is shown, given the `chance` of withholding it. Each `occasion` has its own draw."""
    return random.Random(f"{seed}/{occasion}/{lesson.rule}").random() >= chance


def _outcome(result: Result, lesson: StoredLesson, attempt: int, shown: bool) -> str | None:
    if attempt > len(result.trials):
        return None
    trial = result.trials[attempt - 1]
    if trial.attempt.is_from_memory:  # no one read the lesson
        return None
    if trial.verdict.passed:
        return "passed"
    if not shown and any(complaint.topic == lesson.topic for complaint in complaints_of(trial)):
        return "needed"
    return "failed"


def _measure(rows: LessonRows, lesson: StoredLesson) -> None:
    """Update the lesson's usefulness, and retire the lesson if its outcomes show harm."""
    counting = _counting(rows, lesson)
    judged = rows.outcomes(lesson.id, counting, limit=WINDOW)
    lesson = rows.update(lesson, usefulness=_usefulness(judged))
    this_round, number = _this_round(rows, lesson, counting, judged)
    if lesson.status != "active" or not harm.is_shown_by(this_round, number):
        return
    if lesson.user == SHARED:  # no single user's outcomes may retire a shared lesson
        for user in {outcome.user for outcome in this_round}:
            if not harm.is_shown_by([outcome for outcome in this_round if outcome.user != user], number):
                return
    upkeep.retire(rows, lesson, f"harmful: {lesson.usefulness}")


def _counting(rows: LessonRows, lesson: StoredLesson) -> ColumnElement[bool]:
    """Return a condition for the outcomes that count: those with a verdict, for the lesson's current version."""
    since = 0.0
    if lesson.version > 1:
        history = rows.history(lesson.id)
        since = max((change.at for change in history if change.action in ("edited", "restored")), default=0)
    return outcomes.c.outcome.in_(("passed", "failed", "needed")) & (outcomes.c.at > since)


def _this_round(
    rows: LessonRows, lesson: StoredLesson, which: ColumnElement[bool], latest: list[Outcome]
) -> tuple[list[Outcome], int]:
    """Return those of the `latest` outcomes that are in the harm test's current round, and that round's number."""
    if len(latest) < harm.ROUND:
        return latest, 0
    query = select(func.count()).select_from(outcomes).where(outcomes.c.lesson_id == lesson.id, which)
    number, place = divmod(rows.connection.execute(query).scalar_one() - 1, harm.ROUND)
    return latest[: place + 1], number


def _usefulness(judged: Sequence[Outcome]) -> Usefulness:
    return Usefulness.of([(one.shown, one.outcome) for one in judged])
