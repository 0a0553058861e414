"""Reading and writing the rows of a batch and its work items, for both the client and the workers."""

import json
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection, Double, Row, cast, extract, func, inspect, select

from reflexion.background.checkpoints import OPEN_DAYS
from reflexion.batch.work_items import History, WorkItem
from reflexion.core.clock import DAY
from reflexion.core.errors import InputError, Unavailable
from reflexion.journal import checkpoint, verbatim
from reflexion.journal.checkpoint import CheckpointId
from reflexion.store import Store
from reflexion.store.tables import batches, checkpoint_events, work_items

T = TypeVar("T")

NOW = cast(extract("epoch", func.clock_timestamp()), Double)  # the one clock that all machines agree on
EXPIRY = NOW + OPEN_DAYS * DAY


class BatchRow(NamedTuple):
    """What a worker reads of a batch at each step."""

    id: str
    client: str
    caps: str
    fault: str


def open_store(location: str | None) -> Store:
    if "://" not in (location or ""):
        raise InputError("a fleet shares one store in PostgreSQL; add --store postgresql://USER@HOST/DATABASE")
    return Store(location)


def retry_while_unavailable(work: Callable[[], T]) -> T:
    """Call `work`, and retry it until the store is available again. It must be safe to call twice."""
    while True:
        try:
            return work()
        except Unavailable as error:
            logging.getLogger("reflexion").warning("%s; waiting for it", error.cause)
            time.sleep(1)


def transact(store: Store, work: Callable[[Connection], T]) -> T:
    """Call `work` in a write transaction, and retry it until the store is available again."""

    def once() -> T:
        with store.writing() as connection:
            return work(connection)

    return retry_while_unavailable(once)


def find_batch(store: Store, batch: str) -> BatchRow | None:
    query = select(*(batches.c[name] for name in BatchRow._fields)).filter_by(id=batch)
    row = transact(store, lambda connection: connection.execute(query).first())
    return BatchRow(*row) if row else None


def seal_item(store: Store, item: WorkItem) -> str:
    earlier = None
    if item.earlier:
        earlier = verbatim.pack_events(item.earlier)
    return store.seal(json.dumps(vars(item) | {"task": verbatim.pack_task(item.task), "earlier": earlier}))


def load_item(store: Store, row: Row[Any]) -> tuple[WorkItem, list[History]]:
    """Return a row's work item, and the saved events of each run that it has had."""
    data = json.loads(store.unseal(row.data))
    item = WorkItem(**data | {"task": verbatim.unpack_task(data["task"])})
    earlier = verbatim.unpack_events(data["earlier"], item.task) if data["earlier"] else ()

    def saved_runs(connection: Connection) -> list[History]:
        ids = [CheckpointId(row.key, row.batch_id, arm) for arm in range(len(item.arms))]
        histories = [checkpoint.load(store, connection, one, item.task) for one in ids]
        return [history for history in histories if history]

    return replace(item, earlier=earlier), transact(store, saved_runs)


def schema_of_arm(batch: str, arm: int | str = "") -> str:
    """Return the name of the schema in which an arm of a comparison keeps what it learns."""
    return f"reflexion_{batch}_{arm}"


def erase(connection: Connection, batch: str) -> None:
    connection.execute(work_items.delete().filter_by(batch_id=batch))
    connection.execute(checkpoint_events.delete().filter_by(batch_id=batch))
    connection.execute(batches.delete().filter_by(id=batch))
    for schema in inspect(connection).get_schema_names():
        if schema.startswith(schema_of_arm(batch)):
            connection.exec_driver_sql(f'DROP SCHEMA IF EXISTS "{schema}" CASCADE')


def expire(connection: Connection) -> None:
    """Erase the batches that have been idle for `OPEN_DAYS`."""
    for batch in connection.scalars(select(batches.c.id).where(batches.c.expires_at < NOW)).all():
        erase(connection, batch)
