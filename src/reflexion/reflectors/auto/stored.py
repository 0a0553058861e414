"""A history in a store, which processes share."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import astuple, fields

from sqlalchemy import ColumnElement, func, select

from reflexion.parsing.files import PathLike
from reflexion.redact import Redactor
from reflexion.reflectors.auto.choosing import MOVES
from reflexion.reflectors.auto.history import WINDOW, MoveOutcome, Owner, Tally
from reflexion.reflectors.auto.situation import STAGES, Situation
from reflexion.store import Store
from reflexion.store.faults import across_restarts, decoding
from reflexion.store.tables import moves

_OUTCOMES = select(*(moves.c[field.name] for field in fields(MoveOutcome))).order_by(moves.c.at.desc()).limit(WINDOW)


class StoredHistory:
    """A `History` that is kept in a store."""

    def __init__(self, location: PathLike | Store) -> None:
        if isinstance(location, Store):
            self._store = location
        else:
            self._store = Store(location)
        self._redact = Redactor()

    def latest(self, situation: Situation, owner: Owner) -> Sequence[MoveOutcome]:
        # Passes are shared, but failures count only for their owner, so that no user can make another's runs give up.
        own = (moves.c.scope == owner.user) & (moves.c.project == self._store.project_key(owner.project))
        return self._latest(self._store.digest(self._label(situation)), own | moves.c.passed)

    def add(self, situation: Situation, outcome: MoveOutcome, owner: Owner) -> None:
        label = self._label(situation)
        row = {"situation": self._store.digest(label), "label": self._store.seal(label)}
        row |= {"scope": owner.user, "project": self._store.project_key(owner.project)}

        def write() -> None:
            with self._store.writing() as connection:
                # A resumed run may make the move again, and then its later outcome stands.
                connection.execute(moves.delete().filter_by(run_id=outcome.run_id, attempt=outcome.attempt))
                connection.execute(moves.insert(), row | vars(outcome) | {"at": time.time()})

        across_restarts(write)

    def tallies(self) -> list[tuple[Situation, str, Tally]]:
        """Return the totals of each move in each situation, sorted by model, kind of task and stage."""
        found = []
        for situation, outcomes in self.everything():
            for move in MOVES:
                tally = Tally.of(move, outcomes)
                if tally.tries:
                    found.append((situation, move, tally))
        return sorted(found, key=lambda row: (row[0].model, row[0].kind, STAGES.index(row[0].stage)))

    def everything(self) -> Iterator[tuple[Situation, Sequence[MoveOutcome]]]:
        """Yield each situation with its latest outcomes, the most recent first."""
        query = select(moves.c.situation, func.max(moves.c.label)).group_by(moves.c.situation)
        with self._store.reading() as connection:
            labels = connection.execute(query.order_by(func.max(moves.c.at).desc())).all()
        for key, label in labels:
            with decoding("auto's history"):
                situation = Situation(*json.loads(self._store.unseal(label)))
            yield situation, self._latest(key)

    def _latest(self, key: str, *conditions: ColumnElement[bool]) -> Sequence[MoveOutcome]:
        with self._store.reading() as connection:
            return [
                MoveOutcome(*row) for row in connection.execute(_OUTCOMES.where(moves.c.situation == key, *conditions))
            ]

    def _label(self, situation: Situation) -> str:
        return json.dumps([self._redact(part) for part in astuple(situation)])
