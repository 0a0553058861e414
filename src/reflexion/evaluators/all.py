"""Combining several evaluators into one."""

from dataclasses import dataclass

from reflexion.core.contracts import Evaluator, expect, judge, prepare
from reflexion.core.errors import InputError
from reflexion.core.setting import kind_of
from reflexion.core.values import Attempt, Check, Task, Verdict


@dataclass(frozen=True, init=False)
class All:
    """Passes when each evaluator does. They run in order and stop at the first failure, so put the cheap ones first.

    The score is the mean of their scores, with 0 for those that did not run.
    """

    evaluators: tuple[Evaluator, ...]

    def __init__(self, *evaluators: Evaluator) -> None:
        if not evaluators:
            raise InputError("All needs at least one evaluator")
        for evaluator in evaluators:
            expect(evaluator, "evaluator", "task", "attempt")
        object.__setattr__(self, "evaluators", evaluators)

    @property
    def kind(self) -> str:
        return "\n".join(filter(None, map(kind_of, self.evaluators)))

    async def prepare(self, task: Task) -> None:
        await prepare(task, *self.evaluators)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        points = 0.0
        self_checked = False
        checks: list[Check] = []
        for evaluator in self.evaluators:
            verdict = await judge(evaluator, task, attempt)
            name = getattr(evaluator, "__name__", type(evaluator).__name__)
            checks += verdict.checks or [Check(name, verdict.passed, verdict.feedback)]
            points += verdict.score
            self_checked |= verdict.self_checked
            if not verdict.passed:
                break
        return Verdict(
            verdict.passed, points / len(self.evaluators), verdict.feedback, checks, self_checked=self_checked
        )
