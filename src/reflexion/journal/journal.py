"""A sink that stores every event as it happens, and reads runs back."""

import json
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import bindparam, select

from reflexion.core.errors import StoreError
from reflexion.core.events import Charged, Ended, Event, Judged, Started
from reflexion.core.files import PathLike
from reflexion.core.result import Progress, Result, result_of
from reflexion.core.text import encodable, shorten
from reflexion.journal import codec
from reflexion.redact import Redactor
from reflexion.store import Store, tables
from reflexion.store.lookup import find_id

_runs, _events = tables.runs, tables.events
_UPDATE_RUN = _runs.update().where(_runs.c.id == bindparam("run"))
_ADD_RUN = _runs.insert()
_ADD_EVENT = (
    _events.insert()
    .from_select(
        list(_events.c),
        select(_runs.c.id, *(bindparam(name, type_=_events.c[name].type) for name in ("position", "kind", "data")))
        .where(_runs.c.id == bindparam("run"))
        .with_for_update(read=True),
    )
    .execution_options(preserve_rowcount=True)
)


@dataclass(frozen=True)
class RunSummary:
    """One line of a listing. `started_at` is in seconds since 1970, and `task` is the start of the prompt."""

    run_id: str
    started_at: float
    user: str | None
    task: str
    stop_reason: str
    passed: bool
    score: float
    attempts: int
    tokens: int
    cost: float | None
    seconds: float
    parent_id: str | None


class Journal:
    """Stores runs at `location`, by default in `REFLEXION_HOME`. Give it to a loop as one of its `sinks`.

    Each event is committed as it happens, so a killed run can be read up to its last. Text is redacted first.
    """

    def __init__(self, location: PathLike | Store | None = None, *, redact: Redactor | None = None) -> None:
        self._store = location if isinstance(location, Store) else Store(location)
        self._redact = redact or Redactor()
        self._open: dict[str, tuple[Progress, int]] = {}

    def __call__(self, event: Event) -> None:
        # Taken out first: if this write fails, the loop sends nothing more of the run.
        progress, position = (Progress(event), 0) if isinstance(event, Started) else self._open.pop(event.run_id)
        progress.add(event)
        kind, data = codec.encode(event, self._redact.within)
        with self._store.writing() as connection:
            if isinstance(event, Started):
                task = self._store.seal(shorten(encodable(data["task"]["prompt"]).replace("\0", " "), 200))
                head = {"id": event.run_id, "parent_id": event.parent_id, "started_at": event.at, "task": task}
                connection.execute(_ADD_RUN, head | {"user": event.task.user} | _totals(progress.result))
            elif isinstance(event, Charged | Judged | Ended):
                connection.execute(_UPDATE_RUN, {"run": event.run_id} | _totals(progress.result))
            row = {"run": event.run_id, "position": position, "kind": kind, "data": self._store.seal(json.dumps(data))}
            if not connection.execute(_ADD_EVENT, row).rowcount:
                raise StoreError("the run was forgotten while it was under way")
        if not isinstance(event, Ended):
            self._open[event.run_id] = (progress, position + 1)

    def __eq__(self, other: object) -> bool:
        """Two journals in one store are one sink, so that a nested run that has both is written once."""
        if not isinstance(other, Journal):
            return NotImplemented
        return self._store is other._store or self._store.name == other._store.name != ":memory:"

    def __hash__(self) -> int:
        return hash(self._store.name)

    def runs(
        self, *, user: str | None = None, parent_id: str | None = None, limit: int | None = 20
    ) -> list[RunSummary]:
        """The latest runs of anyone or of `user`, newest first: the outermost, or those within `parent_id`."""
        query = select(_runs).filter_by(parent_id=parent_id).order_by(_runs.c.started_at.desc()).limit(limit)
        with self._store.reading() as connection:
            found = [RunSummary(*row) for row in connection.execute(query.filter_by(user=user) if user else query)]
        return [replace(run, task=self._store.unseal(run.task)) for run in found]

    def events(self, run_id: str) -> list[Event]:
        """Everything that happened in a run. The start of its id will do."""
        with self._store.reading() as connection:
            run_id = find_id(connection, _runs, run_id, "run")
            query = select(_events.c.kind, _events.c.data).filter_by(run_id=run_id).order_by(_events.c.position)
            return codec.decode(run_id, [(kind, self._store.unseal(data)) for kind, data in connection.execute(query)])

    def result(self, run_id: str) -> Result:
        """The run's result, rebuilt from its events and so redacted."""
        return result_of(self.events(run_id))

    def close(self) -> None:
        self._store.close()


def _totals(result: Result) -> dict[str, Any]:
    return {
        "stop_reason": result.stop_reason,
        "passed": result.passed,
        "score": result.score,
        "attempts": len(result.trials),
        "tokens": result.spent.tokens,
        "cost": result.spent.cost,
        "seconds": result.seconds,
    }
