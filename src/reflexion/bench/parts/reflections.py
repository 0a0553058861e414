"""Scoring a critic on failed attempts whose cause is known."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from statistics import fmean
from typing import Any

from reflexion.batch.from_job import pacing
from reflexion.batch.scheduling import Scheduler
from reflexion.bench.parts.examples import Pair
from reflexion.bench.parts.marks import Marks, mark
from reflexion.bench.parts.ranking import ranking
from reflexion.core import events
from reflexion.core.budget import Usage
from reflexion.core.contracts import Actor, Evaluator, Reflector, judge, prepare
from reflexion.core.errors import InputError
from reflexion.core.text import plain
from reflexion.core.threads import call
from reflexion.core.values import Attempt, Brief, Task, Verdict
from reflexion.evaluators import Tests
from reflexion.jobs import Job, parts
from reflexion.loop import Reflexion
from reflexion.reflectors import Feedback, Retry
from reflexion.sandbox import Sandbox


@dataclass(frozen=True)
class PairOutcome:
    """One source's reflection on one pair. `fixed` is whether a retry with it passed, and None without tests."""

    reflection: str
    marks: Marks | None
    fixed: bool | None
    error: str = ""


class Reflections:
    """Scores a reflector against an ideal reflection, plain feedback and plain retry.

    For each of these sources, each pair's failed output is the first attempt of a real loop.
    """

    def __init__(self, job: Job, pairs: Sequence[Pair], *, retry: bool) -> None:
        parts.require_actor(job)
        self._pairs = pairs
        self._job = job
        self._retry = retry
        self.tested = job.reflect
        self._actor = parts.actor(job.model_copy(update={"extract": "python"}))
        self._reflector = parts.reflector(job)
        self.scheduler = Scheduler(**pacing(job))
        self.outcomes: dict[str, dict[str, PairOutcome]] = {}

    async def run(self, on_progress: Callable[[int, Usage], object]) -> None:
        firsts = [await self._first_verdict(pair) for pair in self._pairs]
        with self.scheduler.pool.shared():
            await prepare(Task("?"), self._actor, self._reflector)

        async def work(case: tuple[Pair, Verdict]) -> None:
            pair, first = case
            sources: dict[str, Reflector] = {self.tested: self._reflector, "ideal": lambda trials: pair.reflection}
            sources |= {"feedback": Feedback(), "retry": Retry()}
            outcomes = {}
            for name, reflector in sources.items():
                outcome = await self._outcome(pair, first, reflector)
                if not outcome:
                    return
                outcomes[name] = outcome
            self.outcomes[pair.id] = outcomes
            on_progress(len(self.outcomes), self.scheduler.pool.spent)

        await self.scheduler.each(zip(self._pairs, firsts, strict=True), work)

    def to_dict(self) -> dict[str, Any]:
        """Return the report. `prediction` is how well marks predict a passing retry, for the tested source and all."""
        rows = list(self.outcomes.values())

        def prediction(names: Sequence[str]) -> Any:
            groups = ([row[name] for name in names] for row in rows)
            scored = [
                [(one.marks.score, one.fixed) for one in group if one.marks and one.fixed is not None]
                for group in groups
            ]
            return plain(ranking(scored))

        names = list(rows[0]) if rows else []
        return {
            "pairs": len(rows),
            "planned": len(self._pairs),
            "stopped": self.scheduler.stopped,
            "sources": {name: _totals([row[name] for row in rows]) for name in names},
            "prediction": {self.tested: prediction([self.tested]), "all": prediction(names)},
            "paid": plain(self.scheduler.pool.spent),
            "by_pair": plain(self.outcomes),
        }

    def _tests(self, pair: Pair) -> Evaluator:
        return Tests(pair.tests, sandbox=Sandbox(self._job.sandbox, seconds=self._job.check_timeout or Sandbox.seconds))

    async def _first_verdict(self, pair: Pair) -> Verdict:
        if not pair.tests:
            return Verdict(False, feedback=pair.feedback)
        try:
            verdict = await judge(self._tests(pair), Task(pair.task), Attempt(pair.output))
        except InputError as error:
            raise InputError(f"pair {pair.id}: {error}") from None
        if verdict.passed:
            raise InputError(f"pair {pair.id}: its output passes its tests; give an output that fails them")
        return replace(verdict, feedback=pair.feedback or verdict.feedback)

    async def _outcome(self, pair: Pair, first: Verdict, reflector: Reflector) -> PairOutcome | None:
        retries = self._retry and bool(pair.tests)
        actor: Actor = self._actor

        async def act(brief: Brief) -> Any:
            if brief.attempt > 1 and retries:
                return await call(actor, brief)
            return pair.output

        async def check(task: Task, attempt: Attempt) -> Verdict:
            if attempt.output == pair.output:
                return first
            return await judge(self._tests(pair), task, attempt)

        failures = []

        def note_failure(event: events.Event) -> None:
            if isinstance(event, events.Warned) and event.code == "reflector_failed":
                failures.append(event.message)

        loop = Reflexion(act, check, reflector, attempts=2, sinks=[note_failure])
        result = await self.scheduler.run(loop, Task(pair.task, id=pair.id))
        if result.stop_reason == "budget" or (result.stop_reason == "error" and self.scheduler.fatal):
            return None
        text = "".join(result.reflections)
        failure = result.detail or next(iter(failures), "")
        marks = None
        if not isinstance(reflector, Retry) and (text or not failure):
            marks = mark(text, pair, first.feedback)
        return PairOutcome(text, marks, result.passed if retries else None, failure)


def _totals(outcomes: Sequence[PairOutcome]) -> Mapping[str, Any]:
    marked = [one.marks for one in outcomes if one.marks]
    counts = {
        field.name: sum(getattr(one, field.name) for one in marked) if marked else None for field in fields(Marks)
    }
    return {
        "score": fmean(one.score for one in marked) if marked else None,
        **counts,
        "retried": sum(one.fixed is not None for one in outcomes),
        "fixed": sum(bool(one.fixed) for one in outcomes),
        "errors": sum(bool(one.error) for one in outcomes),
    }
