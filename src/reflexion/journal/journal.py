"""A sink that stores every event as it happens, and reads runs back."""

import json
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, func, select

from reflexion.core.errors import InputError
from reflexion.core.events import Charged, Ended, Event, Judged, Started
from reflexion.core.files import PathLike
from reflexion.core.result import Progress, Result, result_of
from reflexion.core.text import encodable, shorten
from reflexion.journal import codec
from reflexion.redact import Redactor
from reflexion.store import Store, tables

_runs, _events = tables.runs, tables.events
_UPDATE_RUN = _runs.update().where(_runs.c.id == bindparam("run"))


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
                task = shorten(encodable(data["task"]["prompt"]), 200)
                head = {"id": event.run_id, "started_at": event.at, "user": event.task.user, "task": task}
                connection.execute(_runs.insert(), head | _totals(progress.result))
            elif isinstance(event, Charged | Judged | Ended):
                connection.execute(_UPDATE_RUN, {"run": event.run_id} | _totals(progress.result))
            row = {"run_id": event.run_id, "position": position, "kind": kind, "data": json.dumps(data)}
            connection.execute(_events.insert(), row)
        if not isinstance(event, Ended):
            self._open[event.run_id] = (progress, position + 1)

    def runs(self, *, user: str | None = None, limit: int | None = 20) -> list[RunSummary]:
        """The latest runs, newest first: all, or those of `user`."""
        query = select(_runs).order_by(_runs.c.started_at.desc()).limit(limit)
        with self._store.reading() as connection:
            return [RunSummary(*row) for row in connection.execute(query.filter_by(user=user) if user else query)]

    def events(self, run_id: str) -> list[Event]:
        """Everything that happened in a run. The start of its id will do."""
        with self._store.reading() as connection:
            starts = (_runs.c.id >= run_id) & (func.substr(_runs.c.id, 1, len(run_id)) == run_id)
            found = connection.scalars(select(_runs.c.id).where(starts).order_by(_runs.c.id).limit(2)).all()
            if len(found) != 1:
                problem = "more than one run starts with" if found else "no run has the id"
                raise InputError(f'{problem} "{run_id}"; reflexion runs list shows the ids')
            query = select(_events.c.kind, _events.c.data).filter_by(run_id=found[0]).order_by(_events.c.position)
            return codec.decode(found[0], [(kind, data) for kind, data in connection.execute(query)])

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
