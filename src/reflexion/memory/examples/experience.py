"""How a run uses stored examples: it is shown some, its outcome is recorded, and its passing answer is kept."""

import random
import time
from dataclasses import dataclass

from sqlalchemy import func, select

from reflexion.borrowing import may_have_borrowed, was_asked_again
from reflexion.core.result import Result
from reflexion.core.values import Episode, Example, Trial
from reflexion.memory import lesson_rows
from reflexion.memory.examples import choosing, paying
from reflexion.memory.examples.index import ExampleIndex
from reflexion.memory.examples.pool import ExamplePool, tokens_of
from reflexion.memory.examples.rows import ExampleRows, StoredExample, pool_key
from reflexion.memory.examples.screening import LONGEST, safe_example
from reflexion.memory.kinds import title_of, work_of
from reflexion.memory.storage import Storage
from reflexion.memory.vectors import Matrix
from reflexion.store.scopes import scope_of
from reflexion.store.tables import examples, showings


@dataclass(frozen=True)
class RunExamples:
    """The stored examples as one run sees them."""

    index: ExampleIndex
    storage: Storage
    run: Result

    def compared(self) -> tuple[ExamplePool, Matrix] | None:
        """Return the examples of the run's kind of work, and the similarity of each to its task."""
        if not self.storage.policy.examples or not self.run.task.is_text_only:
            return None
        prompt = self.storage.redact(self.run.task.question[:LONGEST])
        return self.index.compare(self._scope, self._pool_key, prompt)

    def to_show(self) -> list[Example]:
        """Return the examples for the next attempt. A run of no known kind of work gets only very similar ones."""
        compared = self.compared()
        if not compared:
            return []
        pool, cosines = compared
        policy = self.storage.policy
        least_cosine = choosing.least_cosine(pool, self.run.task) if work_of(self.run) else pool.likeness.close
        chosen = choosing.to_show(pool, cosines, policy.examples, policy.example_tokens, least_cosine)
        if chosen and self._should_show(chosen, is_close=bool(cosines.max() >= pool.likeness.close)):
            return chosen
        return [example for example in chosen if example.correction]  # a person asked for these

    def record(self, rows: lesson_rows.LessonRows) -> StoredExample | None:
        """Record how the first attempt went, erase overruled answers, and store a pass. Return the example if new."""
        if not self.run.trials:
            return None
        first = self.run.trials[0]
        if not first.attempt.is_from_memory:
            passed = first.verdict.passed and not was_asked_again(first.attempt) and not self._has_borrowed(first)
            rows.connection.execute(showings.update().filter_by(run_id=self.run.run_id), {"passed": passed})
        stored = ExampleRows(rows)
        for trial in self.run.trials:
            if trial.overruled:
                self._take_back(stored, trial)
        best = self.run.best
        if not best or not self._is_confirmed(best):
            return None
        example = self.example_with(best.attempt.text)
        if not example:
            return None
        kept = stored.put(example)
        stored.prune(example)
        if kept.id == example.id:
            return kept
        return None

    @property
    def _scope(self) -> str:
        return scope_of(self.run.task.user)

    @property
    def _pool_key(self) -> str:
        return pool_key(
            self.storage.store, self.storage.project, work_of(self.run), self.storage.facets_of(self.run.task)
        )

    def _should_show(self, chosen: list[Example], is_close: bool) -> bool:
        """Whether to show the examples. A first attempt gets them at random, so that their effect can be measured.

        A later attempt gets them if the first did, or if they probably help. A run with no check gets them if they
        probably help.
        """
        policy = self.storage.policy
        if not policy.withhold:
            return True
        if not self.run.checked:
            with lesson_rows.reading(self.storage.store) as rows:
                return self._chance(rows, chosen, is_close) >= 0.5
        with lesson_rows.writing(self.storage.store) as rows:
            drawn = rows.connection.execute(select(showings).filter_by(run_id=self.run.run_id)).first()
            if drawn:
                return bool(drawn.shown or (self.run.trials and drawn.chance >= 0.5))
            chance = self._chance(rows, chosen, is_close)
            if self.run.trials:
                return chance >= 0.5
            seed = f"{policy.seed}/{self._draws(rows)}/{self.run.task.prompt[:200]!a}"
            shown = random.Random(seed).random() < chance
            row = {"run_id": self.run.run_id, "scope": self._scope, "pool": self._pool_key, "close": is_close}
            rows.connection.execute(showings.insert(), row | {"at": time.time(), "shown": shown, "chance": chance})
            return shown

    def _draws(self, rows: lesson_rows.LessonRows) -> int:
        query = select(func.count()).select_from(showings).filter_by(pool=self._pool_key, scope=self._scope)
        return rows.connection.execute(query).scalar_one()

    def _chance(self, rows: lesson_rows.LessonRows, chosen: list[Example], is_close: bool) -> float:
        """Return the probability of showing the examples, from the outcomes of recent first attempts.

        Tasks with and without a close example are measured apart, since distant examples may mislead where close ones
        help.
        """
        query = select(showings.c.shown, showings.c.passed).where(showings.c.passed.is_not(None))
        query = query.filter_by(pool=self._pool_key, scope=self._scope, close=is_close)
        latest = rows.connection.execute(query.order_by(showings.c.at.desc()).limit(paying.WINDOW)).all()
        size = tokens_of(chosen) / tokens_of([Example(self.run.task.prompt, self.run.instructions)])
        with_them = [row.passed for row in latest if row.shown]
        without = [row.passed for row in latest if not row.shown]
        return paying.chance_to_show(with_them, without, size)

    def _is_confirmed(self, trial: Trial) -> bool:
        """Whether the attempt passed in a way that makes its answer fit to be an example.

        An answer that came from tools or from an episode may not hold next time, and does not show how it was found.
        """
        attempt = trial.attempt
        if not self.storage.policy.examples or not trial.verdict.passed or trial.verdict.self_checked:
            return False
        if attempt.is_from_memory or attempt.actions or isinstance(attempt.output, Episode):
            return False
        return self.run.task.is_text_only and not self._has_borrowed(trial)

    def _has_borrowed(self, trial: Trial) -> bool:
        """Whether the answer may have copied a value from an example. An outside agent cannot be asked to redo it."""
        return may_have_borrowed(trial.attempt, trial.brief, self.run)

    def _take_back(self, stored: ExampleRows, trial: Trial) -> None:
        rejected = self.example_with(trial.attempt.text)
        if not rejected:
            return
        old = stored.twin(rejected)
        if old and old.answer == rejected.answer and old.status != "retired":
            stored.erase(examples.c.id == old.id)

    def example_with(self, answer: str) -> StoredExample | None:
        """Return the run's task with `answer` as an example, or None if that could reveal a secret."""
        storage = self.storage
        safe = safe_example(self.run.task.question, answer, storage.redact)
        if not safe:
            return None
        return StoredExample(
            safe.prompt,
            safe.answer,
            user=self.run.task.user,
            project=storage.project,
            work=work_of(self.run),
            title=title_of(storage.clean(self.run.instructions)),
            facets=storage.facets_of(self.run.task),
            status="pending" if storage.policy.approval else "active",
            run_id=self.run.run_id,
            expires_at=storage.expiry(),
        )
