"""What the runs of a batch share: one budget and one rate limit."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from reflexion.core.budget import NOTHING, Budget, Usage
from reflexion.core.result import Result


class Pacer:
    """Lets waiters through evenly, `rate` of them a minute."""

    def __init__(self, rate: float | None) -> None:
        self._gap = 60 / rate if rate else 0.0
        self._free_at = 0.0
        self._lock = threading.Lock()

    async def wait(self) -> None:
        if self._gap:
            await asyncio.sleep(self._take_turn())

    def _take_turn(self) -> float:
        """Reserve the next turn, and return the seconds until it comes."""
        with self._lock:
            now = time.monotonic()
            turn = max(self._free_at, now)
            self._free_at = turn + self._gap
        return turn - now


class Pool:
    """The budget and the rate limit that the runs of a batch share.

    The starts of runs are paced as well as model calls, because we cannot hold back an outside agent's calls. An error
    that `is_fatal` ends a run even where it would otherwise only cause a warning.
    """

    def __init__(
        self,
        budget: Budget | None = None,
        rate: float | None = None,
        spent: Usage = NOTHING,
        is_fatal: Callable[[Exception], bool] = lambda error: False,
    ) -> None:
        self.budget = budget or Budget()
        self.spent = spent
        self.is_fatal = is_fatal
        self.calls = Pacer(rate)
        self.starts = Pacer(rate)
        self._started_at = time.monotonic()
        self._lock = threading.Lock()

    def add(self, usage: Usage) -> None:
        with self._lock:
            self.spent += usage

    def reached(self) -> str | None:
        """Describe the cap that is reached, or return None."""
        if self.budget.seconds and time.monotonic() - self._started_at >= self.budget.seconds:
            return f"the limit was {self.budget.seconds:g} s in all"
        reached = self.budget.reached(self.spent)
        return reached and f"{reached} in all"

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Make the runs that start in the block draw on this pool."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_UNLIMITED = Pool()
_current: ContextVar[Pool] = ContextVar("reflexion_pool", default=_UNLIMITED)


def current() -> Pool:
    return _current.get()


def cut_short(result: Result) -> bool:
    """Whether the run was ended by the pool's budget, and not by its own."""
    return result.stop_code == "total_budget"
