"""Running the agent on rows, with given lessons and examples for each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from reflexion.batch import Batch, fingerprint
from reflexion.batch.work_items import is_settled
from reflexion.core.budget import NOTHING
from reflexion.core.errors import ModelError
from reflexion.core.result import Result
from reflexion.core.text import as_text, clip
from reflexion.core.values import Example, Lesson
from reflexion.learn.ledger import Ledger, RowOutcome, key_of
from reflexion.learn.rows import TrainingRow
from reflexion.loop import Reflexion
from reflexion.memory.examples.screening import LONGEST
from reflexion.redact import Redactor

Shown: TypeAlias = Sequence[Lesson | Example]
Progress: TypeAlias = Callable[[str, int, int], object]  # called with the step, the amount done, and the total
_FEEDBACK = 2000  # characters


@dataclass(frozen=True)
class _Chosen:
    """A memory that shows each task the lessons and examples that were chosen for its id beforehand."""

    shown: Mapping[str | None, Shown]

    def recall(self, so_far: Result) -> Shown:
        return self.shown[so_far.task.id]

    def learn(self, result: Result) -> None:
        """Do nothing, since what is being measured must not change."""


class RowRunner:
    """Runs the agent on rows, and reuses the outcomes that the ledger already has.

    `pacing` holds a batch's `concurrency` and `rate`. `errors` maps the id of each row that ended in an error to its
    cause.
    """

    def __init__(
        self, loop: Reflexion, pacing: Mapping[str, Any], ledger: Ledger, redact: Redactor, progress: Progress
    ) -> None:
        self.ledger = ledger
        self.progress = progress
        self.errors: dict[str | None, str] = {}
        self._loop = loop
        self._pacing = pacing
        self._at_once = max(int(pacing["concurrency"]), 5)
        self._redact = redact
        self._job = fingerprint.of_job(loop)

    def rounds(self, rows: Sequence[TrainingRow], step: str) -> Iterator[Sequence[TrainingRow]]:
        """Yield a few rows at a time, so that little is lost if the budget runs out between two choices."""
        for start in range(0, len(rows), self._at_once):
            self.progress(step, start, len(rows))
            yield rows[start : start + self._at_once]

    def run(
        self,
        rows: Sequence[TrainingRow],
        shown: Callable[[TrainingRow], Shown],
        *,
        retry: bool = False,
        share: float = 1,
    ) -> dict[str | None, RowOutcome]:
        """Run the rows while `share` of the budget lasts, and return the outcomes by task id.

        Each row gets one attempt, unless `retry` is set.
        """
        chosen = {row.task.id: shown(row) for row in rows}
        keys = {
            row.task.id: key_of(self._job, row.task.prompt, row.task.target, chosen[row.task.id], retry) for row in rows
        }
        waiting = [row.task for row in rows if not self.ledger.get(keys[row.task.id])]
        budget = self.ledger.left(share)
        if waiting and budget:
            loop = replace(self._loop, memory=_Chosen(chosen), attempts=self._loop.attempts if retry else 1)
            batch = Batch(loop, **{**self._pacing, "budget": budget})
            summary = batch.run_sync(waiting, on_result=lambda result: self._take(keys[result.task.id], result))
            if summary.errors == len(waiting) >= self._at_once:
                raise ModelError(f"{summary.errors} rows in a row ended in an error: {self.errors[waiting[-1].id]}")
        outcomes = {task_id: self.ledger.get(key) for task_id, key in keys.items()}
        return {task_id: outcome for task_id, outcome in outcomes.items() if outcome}

    def _take(self, key: str, result: Result) -> None:
        if result.stop_reason == "error":
            self.errors[result.task.id] = result.detail
        if not is_settled(result):
            self.ledger.spent += result.spent
            return
        failed = next((trial for trial in result.trials if not trial.verdict.passed), None)
        paid = RowOutcome(
            self._safe(as_text(result.output), LONGEST + 1),
            result.spent,
            passed=result.passed and not result.self_checked,
            serving=result.usage.get("actor", NOTHING).with_replays.tokens,
            rejected=self._safe(failed.attempt.text, LONGEST) if failed else "",
            feedback=self._safe(failed.verdict.feedback, _FEEDBACK) if failed else "",
        )
        self.ledger.add(key, paid)

    def _safe(self, text: str, limit: int) -> str:
        return clip(self._redact(text), limit)
