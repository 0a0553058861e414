"""What a caller may see of lessons and do with them. Pages and the API reach lessons through this alone."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from reflexion.core.errors import InputError, NotFound
from reflexion.core.text import shorten
from reflexion.memory import StoredLesson
from reflexion.memory.lesson import Change, Outcome, Status
from reflexion.memory.sifting import Effect, Sieve, effect_of, retire_all
from reflexion.server.caller import Caller
from reflexion.server.service import Service
from reflexion.store.scopes import SHARED

COUNTED = 2000  # with more lessons than this, a list that has no filter is not read in full for its totals


@dataclass(frozen=True)
class LessonList:
    """One page of the lessons that match, and what is known of them all.

    `effects` counts the lessons whatever the filter on effect. `retirable` has the ids of all that match and that the
    caller may retire; it is empty without a filter, so that no slip retires everything.
    """

    lessons: list[StoredLesson]
    next_offset: int | None
    total: int | None = None
    effects: Counter[Effect | None] | None = None
    retirable: tuple[str, ...] = ()


@dataclass(frozen=True)
class CallersLessons:
    """The stored lessons, limited to what `caller` may see and change."""

    service: Service
    caller: Caller

    def get(self, lesson_id: str) -> StoredLesson:
        with suppress(InputError):
            found = self.service.lessons.get(lesson_id)
            if found.id == lesson_id and (found.user == SHARED or self.caller.owns(found.user)):
                return self._as_seen(found)
        raise NotFound(f'there is no lesson "{shorten(lesson_id, 40)}"')

    def past(self, lesson: StoredLesson) -> tuple[list[Change], list[Outcome]]:
        """Return the lesson's history and its latest outcomes.

        For a shared lesson, a user sees neither the authors of its changes nor other users' outcomes.
        """
        history = self.service.lessons.history(lesson.id)
        outcomes = self.service.lessons.outcomes(lesson.id, limit=100)
        if not self.caller.owns(lesson.user):
            history = [replace(change, author="") for change in history]
        return history, [outcome for outcome in outcomes if self.caller.owns(outcome.user)]

    def page(self, user: str | None, status: Status | None, words: str, offset: int, limit: int) -> list[StoredLesson]:
        """Return a page of lessons, newest first. Each of `words` must be in the text, or start the id."""
        user = self.caller.acting_for(user) or None
        wanted = words.casefold().split()
        part = {} if wanted else {"limit": limit, "offset": offset}
        found = self.service.lessons.list(user, everyone=user is None, status=status, **part)
        if wanted:
            found = Sieve(words).pick(found)[offset:][:limit]
        return [*map(self._as_seen, found)]

    def sift(self, user: str | None, status: Status | None, sieve: Sieve, offset: int, limit: int) -> LessonList:
        """Return a page of the lessons that `sieve` picks. An effect finds retired ones only if `status` says so."""
        scope = self.caller.acting_for(user) or None
        most = COUNTED + 1 if sieve == Sieve() else None
        listed = self.service.lessons.list(scope, everyone=scope is None, status=status, limit=most)
        end = offset + limit
        if len(listed) == most:
            found = self.page(user, status, "", offset, limit + 1)
            return LessonList(found[:limit], end if found[limit:] else None)
        current = [lesson for lesson in listed if status or lesson.status != "retired"]
        effects = Counter(map(effect_of, Sieve(sieve.words).pick(current)))
        found = sieve.pick(current if sieve.effect else listed)
        retirable: tuple[str, ...] = ()
        if sieve.effect or sieve.words.strip() or status == "pending":
            retirable = tuple(one.id for one in found if one.status != "retired" and self.caller.owns(one.user))
        shown = [*map(self._as_seen, found[offset:end])]
        return LessonList(shown, end if found[end:] else None, len(found), effects, retirable)

    def search(self, query: str, user: str | None, k: int) -> list[StoredLesson]:
        return [*map(self._as_seen, self.service.lessons.search(query, self.caller.acting_for(user), k))]

    def add(
        self, text: str, task: str | None, user: str | None, tags: Sequence[str] = (), job: str = ""
    ) -> StoredLesson:
        """Add a lesson for tasks like `task`, and for every task of `job` if one is named."""
        owner = self.caller.acting_for(user)
        kinds = self.service.kinds_of_job(job) if job else ()
        lesson = self.service.lessons.add(text, task, owner, tags=tags, kinds=kinds, by=self.caller.name)
        return self._audited("added", lesson)

    def edit(self, lesson_id: str, text: str) -> StoredLesson:
        lesson = self.service.lessons.edit(self.changeable(lesson_id).id, text, by=self.caller.name)
        return self._audited("edited", lesson)

    def vote(self, lesson_id: str, direction: Literal["up", "down"]) -> StoredLesson:
        lesson = self.service.lessons.vote(self.changeable(lesson_id).id, direction, by=self.caller.name)
        return self._audited(f"voted {direction}", lesson)

    def approve(self, lesson_id: str) -> StoredLesson:
        lesson = self.service.lessons.approve(self.changeable(lesson_id).id, by=self.caller.name)
        return self._audited("approved", lesson)

    def retire(self, lesson_id: str, reason: str) -> StoredLesson:
        return self._audited(
            "retired", self.service.lessons.retire(self.changeable(lesson_id).id, reason, by=self.caller.name)
        )

    def retire_all(self, lesson_ids: Sequence[str], reason: str) -> list[StoredLesson]:
        allowed = [self.changeable(lesson_id).id for lesson_id in lesson_ids]
        retired = retire_all(self.service.lessons.storage, allowed, reason, self.caller.name)
        self.service.audit(self.caller, "lesson retired", *(lesson.id for lesson in retired))
        return retired

    def own_vote(self, lesson_id: str) -> int:
        """Return what the caller's votes on a lesson add up to, since it was last restored."""
        votes = 0
        for change in self.service.lessons.history(self.get(lesson_id).id):
            if change.action == "restored":
                votes = 0
            elif change.author == self.caller.name:
                votes += {"voted up": 1, "voted down": -1}.get(change.action, 0)
        return votes

    def changeable(self, lesson_id: str) -> StoredLesson:
        """Return the lesson if the caller may change it, and raise otherwise."""
        lesson = self.get(lesson_id)
        if lesson.user == SHARED:
            self.caller.require_admin("change a shared lesson")
        return lesson

    def _as_seen(self, lesson: StoredLesson) -> StoredLesson:
        """Hide a shared lesson's origin and tasks from a user, because they may describe another user's runs."""
        if self.caller.owns(lesson.user):
            return lesson
        return replace(lesson, origin=None, tasks=())

    def _audited(self, action: str, lesson: StoredLesson) -> StoredLesson:
        self.service.audit(self.caller, f"lesson {action}", lesson.id)
        return lesson
