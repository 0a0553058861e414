"""A threshold on a score."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import SupportsFloat

from reflexion.core.contracts import expect, prepare
from reflexion.core.errors import InputError, require_threshold
from reflexion.core.setting import kind_of
from reflexion.core.threads import call
from reflexion.core.values import Attempt, Check, Task, Verdict


@dataclass(frozen=True)
class AtLeast:
    """Passes when `score(task, attempt)` reaches `threshold`.

    `score` is a function that returns a number from 0 to 1, or an evaluator.
    """

    threshold: float
    score: Callable[[Task, Attempt], float | Verdict | Awaitable[float | Verdict]]

    def __post_init__(self) -> None:
        require_threshold(self.threshold)
        expect(self.score, "score function", "task", "attempt")

    @property
    def kind(self) -> str:
        return kind_of(self.score)

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.score)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        answer: object = await call(self.score, task, attempt)
        if isinstance(answer, SupportsFloat):
            answer = Verdict(False, float(answer))
        if not isinstance(answer, Verdict):
            raise InputError(f"the score function returned {type(answer).__name__}; return a number from 0 to 1")
        if answer.score >= self.threshold:
            return replace(answer, passed=True)
        feedback = f"Wanted a score of at least {self.threshold:g}, found {answer.score:.4g}.\n{answer.feedback}"
        checks = answer.checks
        if all(check.passed for check in checks):
            found = "" if answer.feedback else f"{answer.score:.4g}"
            checks += (Check("score", False, answer.feedback or feedback.strip(), found=found),)
        return replace(answer, passed=False, feedback=feedback.strip(), checks=checks)
