"""A batch's loops on a worker."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from sqlalchemy import select

from reflexion.batch.scheduling import Scheduler
from reflexion.batch.work_items import ONLY_ARM
from reflexion.core.errors import ReflexionError
from reflexion.core.result import Result
from reflexion.core.values import Brief, Example, Lesson, Task
from reflexion.fleet import rows
from reflexion.fleet.caps import SharedPool
from reflexion.fleet.plan import PackedJob
from reflexion.fleet.rows import BatchRow
from reflexion.fleet.workflows import MOST_TRIES
from reflexion.jobs import Job, Runtime
from reflexion.loop import Reflexion
from reflexion.memory import Lessons
from reflexion.reflectors import Auto
from reflexion.store import Store
from reflexion.store.database import SchemaStore
from reflexion.store.tables import batches


class WorkerSession:
    """A batch's loops and caps on a worker, as the batch's latest client set them up."""

    def __init__(self, store: Store, address: str, batch: BatchRow) -> None:
        with store.reading() as connection:
            plan = connection.execute(select(batches.c.plan).filter_by(id=batch.id)).scalar_one()
        job, loops = PackedJob(**json.loads(store.unseal(plan))).build(store)
        self._stores_of_arms: list[Store] = []
        self._loops: dict[str, Reflexion] = {}
        for number, (arm, loop) in enumerate(loops.items()):
            if arm != ONLY_ARM and (loop.memory or isinstance(loop.reflector, Auto)):
                self._stores_of_arms.append(SchemaStore(address, rows.schema_of_arm(batch.id, number)))
                loop = _learning_in(self._stores_of_arms[-1], loop, job)
            if isinstance(loop.memory, Lessons):
                loop = replace(loop, memory=_LessonsThatWait(loop.memory))
            self._loops[arm] = loop
        self.pool = SharedPool(store, batch)
        self.scheduler = Scheduler(1, None, None, loops=self._loops)
        self.scheduler.pool = self.pool

    def giving_up(self) -> Scheduler:
        """Return a scheduler whose runs end in an error at once."""
        loops = {arm: replace(loop, actor=_FailingActor()) for arm, loop in self._loops.items()}
        return Scheduler(1, None, None, loops=loops)

    def close(self) -> None:
        for store in self._stores_of_arms:
            store.close()


def _learning_in(store: Store, loop: Reflexion, job: Job) -> Reflexion:
    """Return `loop` with its lessons and `Auto`'s history kept in `store`.

    So an arm learns from all workers' runs, but separately from the other arms and from the user's own lessons.
    """
    if isinstance(loop.reflector, Auto):
        loop = replace(loop, reflector=replace(loop.reflector, store=store))
    if isinstance(loop.memory, Lessons):
        loop = replace(loop, memory=Runtime(job, store).memory)
    return loop


@dataclass(frozen=True)
class _LessonsThatWait:
    """A memory that waits for a store that is down. Without it, the loop would carry on without lessons."""

    lessons: Lessons

    @property
    def project(self) -> str:
        return self.lessons.project

    def recall(self, so_far: Result) -> Sequence[Lesson | Example]:
        return rows.retry_while_unavailable(lambda: self.lessons.recall(so_far))

    def learn(self, result: Result) -> Sequence[Lesson]:
        return rows.retry_while_unavailable(lambda: self.lessons.learn(result))


class _FailingActor:
    """An actor that ends its run in an error, before the task can kill one more worker."""

    def prepare(self, task: Task) -> NoReturn:
        raise ReflexionError(f"its worker died {MOST_TRIES} times; it may need more memory")

    def __call__(self, brief: Brief) -> None:
        """This is never reached, since `prepare` raises."""
