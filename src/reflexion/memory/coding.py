"""The memory of a coding agent: all of the project's lessons that fit, and the rules of its playbook."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from reflexion.core.clock import DAY
from reflexion.core.result import Result
from reflexion.core.setting import CODING_AGENT
from reflexion.core.values import Lesson
from reflexion.memory import agents_md, lesson_rows, measuring, selection
from reflexion.memory.kinds import CHECK
from reflexion.memory.lesson import Outcome, StoredLesson
from reflexion.memory.lessons import Lessons
from reflexion.memory.search import standing
from reflexion.store.scopes import SHARED, scope_of
from reflexion.store.tables import lessons as table

_TOKENS = 1700  # Codex takes about 2,500 from a hook, and Claude Code 10,000 characters
_CANDIDATES = 200  # the lessons that were used last


@dataclass(frozen=True)
class Drawn:
    """A lesson that was chosen for a conversation. With that `chance` it is not `shown`, so that it can be measured."""

    text: str
    id: str = ""
    shown: bool = True
    chance: float = 0.0


class CodingMemory:
    """Any task may touch any part of a repository, so its wording does not decide what is recalled.

    The marked lists in the repository at `root`, as in AGENTS.md, are taken in first, so that teammates' lessons count.
    """

    def __init__(self, lessons: Lessons, root: Path | None, playbook: Path | None) -> None:
        self._lessons = lessons.without_examples()  # no other task can reuse a diff
        self._storage = lessons.storage
        self._root = root
        self._playbook = playbook

    @property
    def project(self) -> str:
        return self._lessons.project

    def recall(self, so_far: Result) -> Sequence[Lesson]:
        """A run keeps the lessons that it was first given. One that was withheld stays so."""
        if so_far.lessons:
            return so_far.lessons
        drawn = self.draw(so_far.task.user)
        self.book(so_far, drawn, attempt=len(so_far.trials) + 1)
        return [Lesson(one.text, one.id) for one in drawn if one.shown]

    def learn(self, result: Result) -> Sequence[StoredLesson]:
        return self._lessons.learn(result)

    def draw(self, user: str | None, conversation: str = "") -> list[Drawn]:
        """Choose the lessons to show, and those to withhold. The playbook's rules come first, and are always shown.

        A `conversation` has a draw of its own, since one with no checked turn does not count as a recall.
        """
        if self._root:
            agents_md.take_in_all(self._storage, self._root, user)
        tokens = _TOKENS
        drawn = []
        for rule in self._rules_of_the_playbook():
            if selection.tokens_of(rule) <= tokens:
                tokens -= selection.tokens_of(rule)
                drawn.append(Drawn(rule))
        known = {one.text for one in drawn}
        with lesson_rows.reading(self._storage.store) as rows:
            ranked = [lesson for lesson in self._ranked(rows, user) if lesson.rule not in known]
            chosen = selection.select(ranked, "", len(ranked), tokens)
            for lesson in sorted(chosen, key=lambda lesson: lesson.created_at):
                chance = 0.0
                if self._storage.policy.withhold:
                    chance = measuring.chance_to_withhold(rows, lesson, user)
                if chance < 1:
                    occasion = conversation or lesson.recalls
                    is_shown = measuring.is_shown(self._storage.policy.seed, lesson, occasion, chance)
                    drawn.append(Drawn(lesson.rule, lesson.id, is_shown, chance))
        return drawn

    def book(self, run: Result, drawn: Sequence[Drawn], attempt: int = 1) -> None:
        """Record that `run` had these lessons from `attempt` on, so that its verdict counts for or against each."""
        now = time.time()
        with lesson_rows.writing(self._storage.store) as rows:
            booked = {row.lesson_id for row in measuring.recalled_by(rows, run.run_id)}
            wanted = {one.id: one for one in drawn if one.id not in booked}
            used = table.update().where(table.c.id.in_(wanted)).values(recalls=table.c.recalls + 1, used_at=now)
            for lesson_id in rows.connection.scalars(used.returning(table.c.id)).all():
                one = wanted[lesson_id]
                rows.add_outcome(
                    lesson_id, Outcome(run.run_id, now, attempt, one.shown, user=run.task.user, chance=one.chance)
                )

    def _ranked(self, rows: lesson_rows.LessonRows, user: str | None) -> list[StoredLesson]:
        """Return the project's own lessons. Those that other kinds of work have taught come last."""
        storage = self._storage
        usable = [table.c.scope.in_((scope_of(user), SHARED)), table.c.status == "active"]
        usable.append(table.c.expires_at.is_(None) | (table.c.expires_at > time.time()))
        if storage.project:
            usable.append(table.c.project == storage.store.project_key(storage.project))
        latest = select(table.c.id).where(*usable).order_by(table.c.used_at.desc()).limit(_CANDIDATES)

        def rank(lesson: StoredLesson) -> tuple[bool, float]:
            is_for_coding = not lesson.kinds or CHECK + CODING_AGENT in lesson.facets
            return is_for_coding, standing(lesson, storage.policy.half_life_days * DAY)

        return sorted(rows.where(table.c.id.in_(latest)), key=rank, reverse=True)

    def _rules_of_the_playbook(self) -> list[str]:
        if not self._playbook:
            return []
        from reflexion.memory.playbook import reading

        return [rule for section in reading.read(self._playbook) for rule in section.rules]
