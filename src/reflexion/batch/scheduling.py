"""Running tasks a few at a time, until they are all done, the budget is spent or an error is fatal."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TypeAlias, TypeVar

from reflexion.batch.sharing import SharedAttempts
from reflexion.batch.work_items import ONLY_ARM, EventLog, Executor, OnFinished, WorkItem, is_open
from reflexion.core import events
from reflexion.core.budget import NOTHING, Budget, Usage
from reflexion.core.errors import InputError, ModelError, SandboxError, describe, expect_kind, require_count
from reflexion.core.pool import Pool, cut_short
from reflexion.core.result import Result, result_of
from reflexion.core.values import Task
from reflexion.loop import Reflexion

T = TypeVar("T")

_MOST_ERRORS_IN_A_ROW = 10


@dataclass(frozen=True)
class BatchOptions:
    """The options that batches and comparisons share.

    `concurrency` tasks run at once. `rate` is the most model calls a minute, and `budget` is for all tasks together.
    """

    loop: Reflexion
    _: KW_ONLY
    concurrency: int = 4
    rate: float | None = None
    budget: Budget | None = None
    # What runs the work, if not this process. The command line puts a fleet here.
    _executor_factory: "ExecutorFactory | None" = field(default=None, repr=False)

    def __post_init__(self) -> None:
        expect_kind(self.loop, Reflexion, "loop", "Reflexion(actor, evaluator, reflector)")
        expect_kind(self.budget, Budget | None, "budget", "Budget(tokens=...)")
        require_count("concurrency", self.concurrency, least=1)
        if self.rate is not None and not (isinstance(self.rate, int | float) and self.rate > 0):
            raise InputError(f"rate must be a number of calls a minute above 0, not {self.rate!r}")

    def _executor(self, loops: Mapping[str, Reflexion], spent: Usage = NOTHING) -> Executor:
        if self._executor_factory:
            return self._executor_factory(self, loops, spent)
        return Scheduler(self.concurrency, self.rate, self.budget, spent, loops)


ExecutorFactory: TypeAlias = Callable[[BatchOptions, Mapping[str, Reflexion], Usage], Executor]


class Scheduler:
    """The `Executor` that runs work items in this process.

    Once the pool is spent or an error is `fatal`, nothing new starts. What is under way is left to finish.
    """

    def __init__(
        self,
        concurrency: int,
        rate: float | None,
        budget: Budget | None,
        spent: Usage = NOTHING,
        loops: Mapping[str, Reflexion] | None = None,
    ) -> None:
        self.pool = Pool(budget, rate, spent, is_fatal)
        self._concurrency = concurrency
        self._loops = loops or {}
        self.fatal: Exception | None = None
        self._errors_in_a_row = 0

    @property
    def stopped(self) -> str:
        if self.fatal:
            return describe(self.fatal)
        return self.pool.reached() or ""

    async def do(self, items: Iterable[WorkItem], take: OnFinished) -> None:
        async def work(item: WorkItem) -> None:
            log = EventLog()
            await self.run_item(item, log)
            await take(item, log.histories)

        await self.each(items, work)

    async def clean_up(self) -> None:
        """Do nothing, since a scheduler stores nothing."""

    async def run_item(self, item: WorkItem, log: EventLog) -> None:
        """Run each of the item's arms in turn, continuing from the events that `log` already holds."""
        attempts = SharedAttempts(item.earlier)
        suspect = item.suspect
        for number, arm in enumerate(item.arms):
            loop = self._loops[arm]
            so_far = []
            if number < len(log.histories):
                so_far = log.histories[number]
            loop = replace(loop, attempts=item.attempts or loop.attempts)
            if arm != ONLY_ARM:
                loop = attempts.shared_by(loop, so_far)
            if is_open(so_far):
                loop = replace(loop, sinks=[*loop.sinks, log])
                result = await self.run(loop, item.task, tuple(so_far), suspect=suspect)
            else:
                result = result_of(so_far)
            suspect |= result.stop_reason == "error"
            if ends_the_item(result, self):
                return

    async def each(self, items: Iterable[T], work: Callable[[T], Awaitable[None]]) -> None:
        """Call `work` on each item, `concurrency` at a time, until none is left or the scheduler has stopped."""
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

    async def run(
        self, loop: Reflexion, task: Task, history: Sequence[events.Event] = (), *, suspect: bool = False
    ) -> Result:
        """Run or resume one task, and return its result even if it ends in an error.

        An error counts towards the limit on errors in a row, unless the task is `suspect`.
        """
        try:
            result = await (loop.resume(task, history) if history else loop.run(task))
        except Exception as error:
            self._errors_in_a_row += not suspect
            if is_fatal(error):
                self.fatal = self.fatal or error
            elif self._errors_in_a_row >= _MOST_ERRORS_IN_A_ROW and not self.fatal:
                self.fatal = ModelError(
                    f"{_MOST_ERRORS_IN_A_ROW} runs in a row ended in an error, the last: {describe(error)}"
                )
                self.fatal.__cause__ = error
            result = vars(error)["result"]
        else:
            self._errors_in_a_row = 0
        return result


def ends_the_item(result: Result, executor: Executor) -> bool:
    """Whether the item's remaining arms are skipped, because of the total budget or a fatal error."""
    return cut_short(result) or bool(executor.fatal and result.stop_reason == "error")


def is_fatal(error: Exception) -> bool:
    """Whether every other task would get this error too: a dead key, no credit, no such model, or no sandbox."""
    quota = getattr(sys.modules.get("pydantic_ai.exceptions"), "ModelQuotaExceededError", SandboxError)
    statuses = [401, 402]
    if isinstance(error, ModelError):
        statuses.append(404)
    return any(
        isinstance(cause, SandboxError | quota) or getattr(cause, "status_code", None) in statuses
        for cause in _causes(error)
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is not None:
            yield error
            error = error.__cause__
