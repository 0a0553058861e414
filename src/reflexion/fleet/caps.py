"""One budget and one rate limit for all workers, kept in the batch's row."""

import asyncio
import json
import time
from collections.abc import Callable, Iterable

from sqlalchemy import Column, Connection, func, select

from reflexion.batch.scheduling import is_fatal
from reflexion.core.budget import Budget, Usage, usage_of
from reflexion.core.pool import Pacer, Pool
from reflexion.core.text import plain
from reflexion.core.threads import call
from reflexion.fleet.rows import EXPIRY, NOW, BatchRow, transact
from reflexion.store import Store
from reflexion.store.tables import batches


class SharedPool(Pool):
    """A `Pool` whose spending and rate limit are shared with other workers through the store."""

    def __init__(self, store: Store, batch: BatchRow) -> None:
        caps = json.loads(batch.caps)
        super().__init__(Budget(**caps["budget"]), is_fatal=is_fatal)
        self._store = store
        self._spent_and_elapsed = select(batches.c.spent, NOW - batches.c.attached_at).filter_by(id=batch.id)
        self.calls = _SharedPacer(caps["rate"], store, batch.id, batches.c.calls_free_at, self.refresh)
        self.starts = _SharedPacer(caps["rate"], store, batch.id, batches.c.starts_free_at, self.refresh)

    def add(self, usage: Usage) -> None:
        """Do nothing. `spend` counts usage when it is saved with its run, so that it counts exactly once."""

    def refresh(self) -> None:
        """Read what all workers have spent. This is called before each model call, and after each save."""
        if self.budget == Budget():
            return
        row = transact(self._store, lambda connection: connection.execute(self._spent_and_elapsed).first())
        if row:
            spent, seconds = row
            self.spent = usage_of(json.loads(spent))
            self._started_at = time.monotonic() - seconds


class _SharedPacer(Pacer):
    def __init__(
        self, rate: float | None, store: Store, batch: str, free_at: Column[float], refresh: Callable[[], None]
    ) -> None:
        super().__init__(rate)
        self._store = store
        self._refresh = refresh
        later = batches.update().filter_by(id=batch).values({free_at: func.greatest(free_at, NOW) + self._gap})
        self._turn = later.returning(free_at - self._gap - NOW)

    async def wait(self) -> None:
        if self._gap:
            await asyncio.sleep(await call(self._take_turn))
        await call(self._refresh)

    def _take_turn(self) -> float:
        return transact(self._store, lambda connection: connection.scalar(self._turn)) or 0.0


def spend(connection: Connection, batch: str, usages: Iterable[Usage]) -> None:
    """Add `usages` to what the batch has spent, and put off its expiry."""
    before = connection.scalar(select(batches.c.spent).filter_by(id=batch).with_for_update())
    if before:
        spent = json.dumps(plain(sum(usages, usage_of(json.loads(before)))))
        connection.execute(batches.update().filter_by(id=batch).values(spent=spent, expires_at=EXPIRY))
