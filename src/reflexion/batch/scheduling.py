"""Working through tasks a few at a time, until they run out or going on is pointless."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import TypeVar

from reflexion.core.budget import NOTHING, Budget, Usage
from reflexion.core.errors import InputError, ModelError, SandboxError, describe, expect_kind, require_count
from reflexion.core.pool import Pool
from reflexion.core.result import Result
from reflexion.core.values import Task
from reflexion.loop import Reflexion

T = TypeVar("T")

_IN_A_ROW = 10


@dataclass(frozen=True)
class Many:
    """`concurrency` tasks are under way at once. `rate` is the most model calls a minute, and `budget` is for all."""

    loop: Reflexion
    _: KW_ONLY
    concurrency: int = 4
    rate: float | None = None
    budget: Budget | None = None

    def __post_init__(self) -> None:
        expect_kind(self.loop, Reflexion, "loop", "Reflexion(actor, evaluator, reflector)")
        expect_kind(self.budget, Budget | None, "budget", "Budget(tokens=...)")
        require_count("concurrency", self.concurrency, least=1)
        if self.rate is not None and not (isinstance(self.rate, int | float) and self.rate > 0):
            raise InputError(f"rate must be a number of calls a minute above 0, not {self.rate!r}")


class Scheduler:
    """Once the pool is spent or an error is `fatal`, nothing new starts. What is under way is left to finish."""

    def __init__(self, concurrency: int, rate: float | None, budget: Budget | None, spent: Usage = NOTHING) -> None:
        self.pool, self._concurrency = Pool(budget, rate, spent, _is_fatal), concurrency
        self.fatal: Exception | None = None
        self._errors_in_a_row = 0

    @property
    def stopped(self) -> str:
        return describe(self.fatal) if self.fatal else self.pool.reached() or ""

    async def each(self, items: Iterable[T], work: Callable[[T], Awaitable[None]]) -> None:
        waiting = iter(items)

        async def worker() -> None:
            try:
                for item in waiting:
                    if not self.stopped:
                        await self.pool.starts.wait()
                    if self.stopped:
                        return
                    await work(item)
                    await asyncio.sleep(0)  # work that never waits would hold up the others, and Ctrl-C
            except Exception as error:
                self.fatal = self.fatal or error

        with self.pool.shared():
            async with asyncio.TaskGroup() as group:
                for _ in range(self._concurrency):
                    group.create_task(worker())

    async def run(self, loop: Reflexion, task: Task, *, suspect: bool = False) -> Result:
        """The run's result, after an error too. A task that is `suspect` had one before, so another says little."""
        try:
            result = await loop.run(task)
        except Exception as error:
            self._errors_in_a_row += not suspect
            if _is_fatal(error):
                self.fatal = self.fatal or error
            elif self._errors_in_a_row >= _IN_A_ROW and not self.fatal:
                self.fatal = ModelError(f"{_IN_A_ROW} runs in a row ended in an error, the last: {describe(error)}")
                self.fatal.__cause__ = error
            result = vars(error)["result"]
        else:
            self._errors_in_a_row = 0
        return result


def _is_fatal(error: Exception) -> bool:
    """Whether every other task would meet it too: a dead key, no credit, no such model, or no sandbox."""
    quota = getattr(sys.modules.get("pydantic_ai.exceptions"), "ModelQuotaExceededError", SandboxError)
    statuses = (401, 402, 404) if isinstance(error, ModelError) else (401, 402)
    return any(
        isinstance(cause, SandboxError | quota) or getattr(cause, "status_code", None) in statuses
        for cause in _causes(error)
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is not None:
            yield error
            error = error.__cause__
