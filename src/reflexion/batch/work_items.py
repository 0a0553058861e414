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
    """A run of `task` in each of `arms`, in turn. They replay the attempts of each other and of the run `earlier`.

    `attempts` overrides the arms' own. A task that is `suspect` had an error before, so another says little.
    """

    task: Task
    arms: Sequence[str] = (ONLY_ARM,)
    attempts: int | None = None
    earlier: Sequence[events.Event] = ()
    suspect: bool = False


OnFinished: TypeAlias = Callable[[WorkItem, Sequence[History]], Awaitable[None]]


class Executor(Protocol):
    """Runs work items, drawing on `pool`, until none is left or it has `stopped`. An error may be `fatal` to all."""

    pool: Pool
    fatal: Exception | None

    @property
    def stopped(self) -> str: ...

    async def do(self, items: Iterable[WorkItem], take: OnFinished) -> None:
        """Give `take` each item with the events of its runs. Those of a run that was cut short come last."""

    async def clean_up(self) -> None:
        """Every item is settled, so nothing need be kept."""


class EventLog:
    """A sink that keeps the events of an item's runs, without those of runs within them."""

    def __init__(self, histories: Iterable[History] = ()) -> None:
        self.histories = list(histories)

    def __call__(self, event: events.Event) -> None:
        last = None
        if self.histories:
            last = self.histories[-1]
        if last and event.run_id == last[0].run_id:
            if not isinstance(event, events.Started):  # a run that is resumed tells its start again
                self.add(event)
        elif isinstance(event, events.Started) and not (last and is_open(last)):
            self.histories.append([])
            self.add(event)

    def add(self, event: events.Event) -> None:
        self.histories[-1].append(event)


def is_open(history: History) -> bool:
    marks = (event for event in reversed(history) if isinstance(event, events.Ended | events.Reopened))
    return not isinstance(next(marks, None), events.Ended)


def is_settled(result: Result) -> bool:
    """Whether the run ended for reasons of its own, so that there is no cause to take it up again."""
    return result.stop_reason not in ("error", "interrupted", "unfinished") and not cut_short(result)
