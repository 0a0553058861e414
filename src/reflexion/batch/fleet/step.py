"""One step of a lane, on a worker: take an order, carry it out, and say whether there may be more."""

import json
import socket
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from sqlalchemy import select

from reflexion import jobs
from reflexion.batch.fleet import holding, rows
from reflexion.batch.fleet.caps import SharedPool
from reflexion.batch.fleet.plan import Plan
from reflexion.batch.fleet.rows import BatchRow
from reflexion.batch.fleet.workflows import Lane
from reflexion.batch.orders import ALONE
from reflexion.batch.scheduling import Scheduler
from reflexion.core.contracts import Sink
from reflexion.core.errors import InputError, NotFound, ReflexionError, describe
from reflexion.core.result import Result
from reflexion.core.values import Brief, Example, Lesson, Task
from reflexion.jobs import Job
from reflexion.loop import Reflexion
from reflexion.memory import Lessons
from reflexion.reflectors import Auto
from reflexion.store import Store
from reflexion.store.database import Annex
from reflexion.store.tables import batches

_MOST_DEATHS = 5
_KEPT_BATCHES = 8


class Steps:
    """Takes the steps of any batch in the store at `address`, many at once."""

    def __init__(self, address: str | None, sinks: Sequence[Sink]) -> None:
        self.store, self._address, self._sinks = rows.open_store(address), str(address), sinks
        self._sittings: dict[str, _Sitting] = {}
        self._lock = threading.Lock()

    async def take(self, lane: Lane) -> bool:
        """A fault goes into the batch's row, where the client finds it, and not to Temporal."""
        if not (batch := rows.find_batch(self.store, lane.batch)):
            raise NotFound(
                "a worker does not find the batch in its store; give all workers on a queue the same --store"
            )
        if batch.fault:
            return False
        try:
            return await self._carry_out(lane, batch)
        except Exception as error:
            self._stop(batch, error, f"the worker on {socket.gethostname()} cannot go on: ")
            return False

    def tidy(self) -> None:
        rows.transact(self.store, rows.expire)
        with self._lock:
            self._keep(0)

    async def _carry_out(self, lane: Lane, batch: BatchRow) -> bool:
        sitting = rows.patiently(lambda: self._sitting(batch))
        scheduler = sitting.scheduler
        if scheduler.stopped or not (held := holding.take(self.store, lane)):
            return False
        await scheduler.pool.starts.wait()
        try:
            with scheduler.pool.shared():
                await (sitting.giving_up() if held.deaths >= _MOST_DEATHS else scheduler).carry_out(held.order, held)
        except holding.Unsaved as unsaved:
            if held.superseded:
                return True
            raise unsaved.__cause__ or unsaved from None
        if scheduler.fatal:
            self._stop(batch, scheduler.fatal)
        held.finish()
        return True

    def _stop(self, batch: BatchRow, error: Exception, lead: str = "") -> None:
        fault = self.store.seal(json.dumps([isinstance(error, InputError), lead + describe(error)]))
        first = batches.update().filter_by(id=batch.id, client=batch.client, fault="").values(fault=fault)
        rows.transact(self.store, lambda connection: connection.execute(first))

    def _sitting(self, batch: BatchRow) -> "_Sitting":
        with self._lock:
            if not (sitting := self._sittings.pop(batch.client, None)):
                self._keep(_KEPT_BATCHES - 1)
                sitting = _Sitting(self.store, self._address, batch, self._sinks)
            self._sittings[batch.client] = sitting
            return sitting

    def _keep(self, count: int) -> None:
        for client in list(self._sittings)[: max(len(self._sittings) - count, 0)]:
            for store in self._sittings.pop(client).annexes:
                store.close()


class _Sitting:
    """A batch's loops on this worker, as its latest client has set it up."""

    def __init__(self, store: Store, address: str, batch: BatchRow, sinks: Sequence[Sink]) -> None:
        with store.reading() as connection:
            plan = connection.execute(select(batches.c.plan).filter_by(id=batch.id)).scalar_one()
        job, loops = Plan(**json.loads(store.unseal(plan))).build(store)
        self.annexes: list[Store] = []
        for number, (arm, loop) in enumerate(list(loops.items())):
            if arm == ALONE:
                loop = replace(loop, sinks=sinks)
            elif loop.memory or isinstance(loop.reflector, Auto):
                self.annexes.append(Annex(address, rows.annex(batch.id, number)))
                loop = _learning_in(self.annexes[-1], loop, job)
            loops[arm] = replace(loop, memory=_Patient(loop.memory)) if isinstance(loop.memory, Lessons) else loop
        self._loops = loops
        self.scheduler = Scheduler(1, None, None, loops=loops)
        self.scheduler.pool = SharedPool(store, batch)

    def giving_up(self) -> Scheduler:
        return Scheduler(1, None, None, loops={arm: replace(one, actor=_Deadly()) for arm, one in self._loops.items()})


def _learning_in(store: Store, loop: Reflexion, job: Job) -> Reflexion:
    """An arm learns from all workers' runs, apart from the other arms and from the user's own lessons."""
    reflector = replace(loop.reflector, store=store) if isinstance(loop.reflector, Auto) else loop.reflector
    memory = jobs.memory(job, store) if isinstance(loop.memory, Lessons) else loop.memory
    return replace(loop, reflector=reflector, memory=memory)


@dataclass(frozen=True)
class _Patient:
    """Lessons for which a run waits, where the loop would go on without them."""

    lessons: Lessons

    @property
    def project(self) -> str:
        return self.lessons.project

    def recall(self, so_far: Result) -> Sequence[Lesson | Example]:
        return rows.patiently(lambda: self.lessons.recall(so_far))

    def learn(self, result: Result) -> Sequence[Lesson]:
        return rows.patiently(lambda: self.lessons.learn(result))


class _Deadly:
    """Ends a run in an error, before it can take down one more worker."""

    def prepare(self, task: Task) -> NoReturn:
        raise ReflexionError(f"its worker died {_MOST_DEATHS} times in one attempt; it may need more memory")

    def __call__(self, brief: Brief) -> None:
        """Never reached."""
