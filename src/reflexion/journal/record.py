"""Writing one run to the store: its events, its summary row, and its share of the totals."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, select

from reflexion.core.errors import StoreError
from reflexion.core.events import Charged, Ended, Event, Judged, Reopened, Started
from reflexion.core.result import Progress, Result
from reflexion.core.text import clip, encodable, shorten
from reflexion.journal import codec, kinds, totals
from reflexion.redact import Redactor
from reflexion.store import Store
from reflexion.store.tables import events, runs

_SHORT_TASK = 200
_LONG_TASK = 4000  # characters that a search reads, from the start and the end of a task
_UPDATE_RUN = runs.update().where(runs.c.id == bindparam("run"))
_ADD_RUN = runs.insert()
_ADD_EVENT = (
    events.insert()
    .from_select(
        list(events.c),
        select(runs.c.id, *(bindparam(name, type_=events.c[name].type) for name in ("position", "kind", "data")))
        .where(runs.c.id == bindparam("run"))
        .with_for_update(read=True),
    )
    .execution_options(preserve_rowcount=True)
)
_UNDECIDED = {  # the status for each stop reason that is neither a pass nor a failure
    "unfinished": "running",
    "waiting": "waiting",
    "interrupted": "stopped",
    "abandoned": "stopped",
    "unchecked": "unchecked",
}


class RunRecord:
    """Appends to a run whose stored events are `history`, within the caller's transactions."""

    def __init__(self, store: Store, redact: Redactor, history: Sequence[Event] = ()) -> None:
        self._store = store
        self._redact = redact
        self._position = 0
        self._was_redacted = False
        self._counted: totals.Sums = {}
        self._counted_by_memory: totals.Sums = {}
        self._kind: str | None = None
        for event in history:
            self._add(event)

    @property
    def result(self) -> Result:
        return self._progress.result

    def write(self, connection: Connection, event: Event) -> None:
        position = self._position
        counted = self._counted
        counted_by_memory = self._counted_by_memory
        self._add(event)
        kind, data = codec.encode(event, self._redacted)
        result = self.result
        if isinstance(event, Started):
            self._add_run(connection, event, data)
        elif isinstance(event, Charged | Judged | Ended | Reopened):
            connection.execute(_UPDATE_RUN, {"run": result.run_id} | _summary_columns(result))
        sealed = self._store.seal(json.dumps(data), result.run_id)
        row = {"run": result.run_id, "position": position, "kind": kind, "data": sealed}
        if not connection.execute(_ADD_EVENT, row).rowcount:
            raise StoreError("the run was forgotten while it was under way")
        if self._was_redacted or (isinstance(event, Started) and event.task.images):
            connection.execute(_UPDATE_RUN, {"run": result.run_id, "redacted": True})
        if (self._counted, self._counted_by_memory) != (counted, counted_by_memory):
            key = self._kind_of_run(connection)
            old = counted | totals.of_kind(key, counted_by_memory)
            new = self._counted | totals.of_kind(key, self._counted_by_memory)
            totals.revise(connection, result.task.user, self._started_at, old, new)

    def _add_run(self, connection: Connection, event: Started, data: dict[str, Any]) -> None:
        run_id = self.result.run_id
        user = event.task.user
        prompt = " ".join(encodable(data["task"]["prompt"]).replace("\0", " ").split())
        long_task = ""
        if len(prompt) > _SHORT_TASK:
            long_task = self._store.seal(clip(prompt, _LONG_TASK), run_id, user)
        self._kind = ""
        if not event.parent_id:
            self._kind = kinds.note(self._store, connection, run_id, data)
        head = {"id": run_id, "parent_id": event.parent_id, "started_at": event.at, "user": user, "kind": self._kind}
        head |= {"task": self._store.seal(shorten(prompt, _SHORT_TASK), run_id, user), "long_task": long_task}
        connection.execute(_ADD_RUN, head | {"redacted": False, "job": ""} | _summary_columns(self.result))

    def _kind_of_run(self, connection: Connection) -> str:
        if self._kind is None:
            self._kind = connection.scalar(select(runs.c.kind).filter_by(id=self.result.run_id)) or ""
        return self._kind

    def _redacted(self, data: Any) -> Any:
        safe = self._redact.within(data)
        self._was_redacted = safe != data
        return safe

    def _add(self, event: Event) -> None:
        if isinstance(event, Started):
            self._progress = Progress(event)
            self._started_at = event.at
        self._progress.add(event)
        self._position += 1
        if isinstance(event, Ended) and not self.result.parent_id:
            self._counted = totals.spending(self.result)
            is_decided = event.stop_reason not in _UNDECIDED
            if is_decided:
                self._counted |= totals.outcome(self.result)
            self._counted_by_memory = totals.by_memory(self.result, self._progress.brief, is_decided=is_decided)


def _summary_columns(result: Result) -> dict[str, Any]:
    return {
        "status": _UNDECIDED.get(result.stop_reason, "passed" if result.passed else "failed"),
        "stop_reason": result.stop_reason,
        "passed": result.passed,
        "score": result.score,
        "attempts": len(result.trials),
        "tokens": result.spent.tokens,
        "cost": result.spent.cost,
        "seconds": result.seconds,
    }
