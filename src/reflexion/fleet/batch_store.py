"""The client's side of the store: submitting a batch's work items, and collecting their results."""

import json
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Row, case, exists, func, select
from sqlalchemy.dialects.postgresql import insert

from reflexion.batch.work_items import WorkItem
from reflexion.core.budget import Budget, Usage, usage_of
from reflexion.core.errors import Conflict, InputError, ReflexionError
from reflexion.core.text import plain
from reflexion.fleet import rows
from reflexion.fleet.plan import PackedJob
from reflexion.fleet.rows import EXPIRY, NOW
from reflexion.store import Store
from reflexion.store.tables import batches, checkpoint_events, work_items

_AT_A_TIME = 100
_UNWANTED = -1  # the position of an item that has not been submitted again, and is to be deleted
_NEW = {"state": "waiting", "done": False}
_ENDED = (work_items.c.state == "finished") | (work_items.c.state == "collected")
_SUBMIT = insert(work_items).on_conflict_do_update(
    index_elements=[work_items.c.batch_id, work_items.c.key],
    set_={
        "position": insert(work_items).excluded.position,
        "state": case((_ENDED & work_items.c.done, "finished"), (_ENDED, "waiting"), else_=work_items.c.state),
    },
)


@dataclass(frozen=True)
class BatchStatus:
    """A stage's progress: some `finished` items to collect, and whether any are `waiting` or `running`."""

    finished: Sequence[Row[Any]]
    waiting: bool
    running: bool
    spent: Usage
    fault: Exception | None


class BatchStore:
    """A client's access to the rows of one batch. Each method is safe to repeat, by this client or by the next."""

    def __init__(self, store: Store, batch: str) -> None:
        self.store = store
        self.batch = batch
        self._client = secrets.token_hex(8)
        self._ours = (batches.c.id == batch) & (batches.c.client == self._client)

    def attach(self, plan: PackedJob, budget: Budget, rate: float | None, spent: Usage) -> None:
        """Become the batch's client, and create the batch if it is new. `spent` counts only for a new batch."""
        session: dict[str, Any] = {
            "client": self._client,
            "plan": self.store.seal(json.dumps(plain(plan))),
            "fault": "",
            "caps": json.dumps(plain({"budget": budget, "rate": rate})),
            "attached_at": NOW,
            "expires_at": EXPIRY,
            "calls_free_at": 0,
            "starts_free_at": 0,
        }
        new = insert(batches).values(id=self.batch, spent=json.dumps(plain(spent)), **session)
        rows.transact(self.store, rows.expire)
        self._execute(new.on_conflict_do_update(index_elements=[batches.c.id], set_=session))

    def submit(self, stage: int, wanted: Iterable[WorkItem]) -> None:
        """Replace the stage's items by `wanted`. An item that was submitted before keeps its progress."""
        self._execute(work_items.update().where(self._in_stage(stage)).values(position=_UNWANTED))
        numbered = enumerate(wanted)
        while some := [self._row(stage, position, item) for position, item in islice(numbered, _AT_A_TIME)]:
            self._execute(_SUBMIT, some)
        unwanted = self._in_stage(stage) & (work_items.c.position == _UNWANTED)
        their_events = checkpoint_events.c.key.in_(select(work_items.c.key).where(unwanted))
        self._execute(checkpoint_events.delete().filter_by(batch_id=self.batch).where(their_events))
        self._execute(work_items.delete().where(unwanted))

    def number_the_unfinished(self, stage: int) -> int:
        """Number the items that a new workflow is to run, from 0, and return how many there are."""
        place = func.row_number().over(order_by=work_items.c.position) - 1
        unfinished = select(work_items.c.key, place.label("number")).where(self._in_stage(stage), ~_ENDED).subquery()
        each = work_items.update().where(self._in_stage(stage), work_items.c.key == unfinished.c.key, ~_ENDED)

        def renumber(connection: Connection) -> int:
            connection.execute(work_items.update().where(self._in_stage(stage), _ENDED).values(number=None))
            return connection.execute(each.values(number=unfinished.c.number, state="waiting")).rowcount

        return rows.transact(self.store, renumber)

    def status(self, stage: int) -> BatchStatus:
        def look(connection: Connection) -> BatchStatus:
            # In this order, a task that finishes in between is seen twice and not missed, and its fault is known.
            states = [
                exists().where(self._in_stage(stage), work_items.c.state == state) for state in ("waiting", "running")
            ]
            waiting, running = connection.execute(select(states[0], states[1])).one()
            finished = select(work_items).where(self._in_stage(stage), work_items.c.state == "finished")
            found = connection.execute(finished.order_by(work_items.c.position).limit(_AT_A_TIME)).all()
            batch = connection.execute(select(batches.c.spent, batches.c.fault).where(self._ours)).first()
            if not batch:
                raise Conflict("another client has attached to this batch, and gets its results; this one leaves")
            return BatchStatus(found, waiting, running, usage_of(json.loads(batch.spent)), self._fault(batch.fault))

        return rows.transact(self.store, look)

    def collected(self, keys: Sequence[str]) -> None:
        """Mark these items as collected, unless another client has attached to the batch."""
        ours = (batches.c.id == work_items.c.batch_id) & self._ours
        self._execute(work_items.update().where(ours, work_items.c.key.in_(keys)).values(state="collected"))

    def stop(self, why: str) -> None:
        """Keep workers from starting more items. Unlike the other methods, this does not retry if the store is down."""
        with self.store.writing() as connection:
            connection.execute(batches.update().where(self._ours), {"fault": self.store.seal(json.dumps([False, why]))})

    def erase(self) -> None:
        rows.transact(self.store, lambda connection: rows.erase(connection, self.batch))

    def _fault(self, sealed: str) -> Exception | None:
        if not sealed:
            return None
        is_input, message = json.loads(self.store.unseal(sealed))
        if is_input:
            return InputError(message)
        return ReflexionError(message)

    def _row(self, stage: int, position: int, item: WorkItem) -> dict[str, Any]:
        key = self.store.digest(json.dumps([stage, item.task.id]))
        row = {"batch_id": self.batch, "key": key, "stage": stage, "position": position, "scope": item.task.user or ""}
        return row | _NEW | {"data": rows.seal_item(self.store, item)}

    def _in_stage(self, stage: int) -> Any:
        return (work_items.c.batch_id == self.batch) & (work_items.c.stage == stage)

    def _execute(self, statement: Any, values: Any = None) -> None:
        rows.transact(self.store, lambda connection: connection.execute(statement, values))
