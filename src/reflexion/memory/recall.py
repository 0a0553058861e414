"""Choosing the lessons for an attempt. What a run is shown is recorded at once, in case the run is killed."""

import time
from dataclasses import dataclass

from sqlalchemy import select

from reflexion.core.result import Result
from reflexion.core.values import Lesson
from reflexion.memory import lesson_rows, measuring, selection
from reflexion.memory.kinds import kinds_of
from reflexion.memory.lesson import Outcome, StoredLesson
from reflexion.memory.search import Search
from reflexion.memory.storage import Storage
from reflexion.parsing.feedback.complaints import complaints_of
from reflexion.store.scopes import SHARED, scope_of
from reflexion.store.tables import lessons, outcomes

_FROM_OTHER_WORK = 5  # lessons of other kinds of work fill a prompt up to this many, unless `k` is set
_USE_NOTED_EVERY = 600  # seconds; in between, a run with no check need not wait for a write
_RECENT = 10
_SHORTLIST = 20


@dataclass(frozen=True)
class Recall:
    search: Search
    storage: Storage

    def lessons_for(self, so_far: Result) -> list[Lesson]:
        """Return the lessons for the run's next attempt, without those that are withheld to measure their effect."""
        if self.storage.policy.mode == "recent":
            chosen = self._recent(so_far)
        else:
            chosen = self._related(so_far)
        if not chosen:
            return []
        if not so_far.checked:
            return self._unmeasured(chosen, so_far)
        with lesson_rows.writing(self.storage.store) as rows:
            shown = {row.lesson_id: row.shown for row in measuring.recalled_by(rows, so_far.run_id)}
            for lesson in chosen:
                if lesson.id not in shown:
                    shown |= self._decide(rows, lesson, so_far)
        due = {lesson_id for lesson_id, was_shown in shown.items() if was_shown}
        if len(due) < len(shown):  # a lesson that was withheld is shown once the check asks for it
            needed = {complaint.topic for trial in so_far.trials for complaint in complaints_of(trial)}
            due.update(lesson.id for lesson in chosen if lesson.id in shown and lesson.topic in needed)
        return [
            Lesson(selection.wording(lesson, so_far.task.prompt), lesson.id) for lesson in chosen if lesson.id in due
        ]

    def _unmeasured(self, chosen: list[StoredLesson], so_far: Result) -> list[Lesson]:
        """Return the lessons for a run that has no check, except those known to harm its user.

        Without a verdict the run says nothing about a lesson, so none is withheld at random and no outcome is recorded.
        """
        with lesson_rows.reading(self.storage.store) as rows:
            user = so_far.task.user
            judged = select(outcomes.c.lesson_id).filter_by(scope=scope_of(user)).distinct()
            judged = judged.where(outcomes.c.lesson_id.in_([lesson.id for lesson in chosen]))
            measured = rows.connection.scalars(judged).all()
            harmless = [
                one for one in chosen if one.id not in measured or measuring.chance_to_withhold(rows, one, user) < 1
            ]
        now = time.time()
        to_note = [one.id for one in harmless if not one.recalls or now - one.used_at > _USE_NOTED_EVERY]
        if to_note:
            used = lessons.update().where(lessons.c.id.in_(to_note))
            with self.storage.store.writing() as connection:
                connection.execute(used.values(recalls=lessons.c.recalls + 1, used_at=now))
        return [Lesson(selection.wording(lesson, so_far.task.prompt), lesson.id) for lesson in harmless]

    def _decide(self, rows: lesson_rows.LessonRows, lesson: StoredLesson, so_far: Result) -> dict[str, bool]:
        """Decide at random whether the run is shown the lesson, and record that.

        Return `{lesson id: is shown}`, or `{}` if the lesson harms this user or has just been erased.
        """
        policy = self.storage.policy
        chance = 0.0
        if policy.withhold and policy.mode != "recent":
            chance = measuring.chance_to_withhold(rows, lesson, so_far.task.user)
        if chance == 1:
            return {}
        now = time.time()
        used = lessons.update().filter_by(id=lesson.id).values(recalls=lessons.c.recalls + 1, used_at=now)
        recalls = rows.connection.scalar(used.returning(lessons.c.recalls))
        if recalls is None:  # it was forgotten a moment ago
            return {}
        show = measuring.is_shown(policy.seed, lesson, recalls - 1, chance)
        attempt = len(so_far.trials) + 1
        rows.add_outcome(lesson.id, Outcome(so_far.run_id, now, attempt, show, user=so_far.task.user, chance=chance))
        return {lesson.id: show}

    def _recent(self, so_far: Result) -> list[StoredLesson]:
        k = self.storage.policy.k or _RECENT
        facets = self.storage.facets_of(so_far.task)
        alive = lessons.c.expires_at.is_(None) | (lessons.c.expires_at > time.time())
        with lesson_rows.reading(self.storage.store) as rows:
            mine = lessons.c.scope.in_((scope_of(so_far.task.user), SHARED)) & rows.within(self.storage.project)
            found = rows.where(mine, lessons.c.status == "active", alive, limit=None if facets else k)
        matching = [lesson for lesson in found if set(facets) <= set(lesson.facets)]
        return list(reversed(matching[:k]))

    def _related(self, so_far: Result) -> list[StoredLesson]:
        task = so_far.task
        policy = self.storage.policy
        texts = [task.question]
        if so_far.trials:
            texts.append(so_far.trials[-1].verdict.feedback)
        queries = [self.storage.clean(text) for text in texts if text.strip()]
        kinds = kinds_of(so_far)
        facets = self.storage.facets_of(task)
        found = self.search.find(
            queries, scope_of(task.user), self.storage.project, facets, policy.k or _SHORTLIST, kinds
        )
        own = [lesson for lesson in found if set(kinds) & set(lesson.facets)]
        others = [lesson for lesson in found if not set(kinds) & set(lesson.facets)]
        chosen = selection.select(own, task.prompt, policy.k or len(own), policy.tokens)
        most = policy.k or max(len(chosen), _FROM_OTHER_WORK)
        chosen = selection.select([*chosen, *others], task.prompt, most, policy.tokens)
        # In the order in which they were learned, so that prompts keep the same start and caches hit.
        return sorted(chosen, key=lambda lesson: lesson.created_at)
