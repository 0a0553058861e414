"""Using one loop as the actor of another."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from reflexion.core.ambient import check_budget, record
from reflexion.core.contracts import Actor, Evaluator, Memory, Reflector, prepare
from reflexion.core.errors import AttemptFailed, Halt
from reflexion.core.result import Result
from reflexion.core.setting import Setting
from reflexion.core.values import Brief, Step, Task


class Nestable(ABC):
    """Makes a loop an actor: the brief is the inner run's task, and the best attempt's output and steps come back."""

    actor: Actor
    evaluator: Evaluator
    reflector: Reflector
    memory: Memory | None

    @abstractmethod
    async def run(self, task: str | Task) -> Result: ...

    @property
    def setting(self) -> Setting:
        return Setting.of(self.actor, self.evaluator, self.reflector, self.memory)

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.evaluator)
        await prepare(replace(task, target=None), self.actor, self.reflector, self.memory)

    async def __call__(self, brief: Brief) -> Any:
        result = await self.run(replace(brief.task, prompt=str(brief), messages=()))
        if result.stop_reason == "guardrail":
            raise Halt(result.detail, reason="guardrail")
        ending = result.summary
        if result.best:
            for step in result.best.attempt.steps:
                record(step)
            if not result.passed:
                ending = f"{ending} {result.best.verdict.feedback}".strip()
        if result.output is None and not result.passed:
            check_budget()  # if it was the outer budget that ended the inner run, the outer run ends too
            raise AttemptFailed(ending)
        record(Step("inner run", ending))
        return result.output
