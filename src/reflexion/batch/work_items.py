"""The unit of work of a batch or a comparison, which is carried out in the same way here and on a fleet."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from reflexion.core import events
from reflexion.core.pool import Pool, cut_short
from reflexion.core.result import Result
from reflexion.core.values import Task

History: TypeAlias = list[events.Event]
ONLY_ARM = ""  # the arm of a batch, which has one loop and shares no attempts


@dataclass(frozen=True)
class WorkItem:
    """One task, to be run in each of `arms` in turn. The arms replay each other's attempts and those in `earlier`.

    `attempts` overrides the arms' own limit. A `suspect` task had an error before, so another error does not count
    towards ending the batch.
    """

    task: Task
    arms: Sequence[str] = (ONLY_ARM,)
    attempts: int | None = None
    earlier: Sequence[events.Event] = ()
    suspect: bool = False


OnFinished: TypeAlias = Callable[[WorkItem, Sequence[History]], Awaitable[None]]


class Executor(Protocol):
    """Runs work items within the budget and rate of `pool`, until none is left or it has `stopped`.

    `fatal` is the error that ended all the work, if there was one.
    """

    pool: Pool
    fatal: Exception | None

    @property
    def stopped(self) -> str: ...

    async def do(self, items: Iterable[WorkItem], take: OnFinished) -> None:
        """Run `items`, and call `take` with each one and the events of its runs. A run that was cut short is last."""

    async def clean_up(self) -> None:
        """Delete what was stored for resuming. It is called once every item is settled."""


class EventLog:
    """A sink that keeps the events of an item's runs, and ignores those of nested runs."""

    def __init__(self, histories: Iterable[History] = ()) -> None:
        self.histories = list(histories)

    def __call__(self, event: events.Event) -> None:
        last = None
        if self.histories:
            last = self.histories[-1]
        if last and event.run_id == last[0].run_id:
            if not isinstance(event, events.Started):  # a resumed run sends `Started` again
                self.add(event)
        elif isinstance(event, events.Started) and not (last and is_open(last)):
            self.histories.append([])
            self.add(event)

    def add(self, event: events.Event) -> None:
        self.histories[-1].append(event)


def is_open(history: History) -> bool:
    """Whether the run has not ended yet, or was reopened after it last ended."""
    marks = (event for event in reversed(history) if isinstance(event, events.Ended | events.Reopened))
    return not isinstance(next(marks, None), events.Ended)


def is_settled(result: Result) -> bool:
    """Whether the run needs no retry: it was not ended by an error, an interruption or the total budget."""
    return result.stop_reason not in ("error", "interrupted", "unfinished") and not cut_short(result)
