"""Examples as rows of the store."""

import base64
import json
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Row, bindparam, func, select

from reflexion.core.text import plain
from reflexion.core.values import Example
from reflexion.memory.lesson import Status
from reflexion.memory.lesson_rows import LessonRows
from reflexion.memory.vectors import Matrix
from reflexion.store import Store
from reflexion.store.faults import decoding
from reflexion.store.scopes import scope_of
from reflexion.store.tables import examples

MOST_IN_A_POOL = 10_000  # for one user; past that, the oldest go
_COLUMNS = ("id", "status", "created_at", "expires_at")


@dataclass(frozen=True, kw_only=True)
class StoredExample(Example):
    """An example with everything that the store knows about it. Times are seconds since 1970.

    It is shown to runs with the same `user`, `project`, kind of `work` and `facets`. `run_id` is the run that confirmed
    it.
    """

    id: str = field(default_factory=lambda: secrets.token_hex(6))
    user: str | None = None
    project: str = ""
    work: str = ""
    title: str = ""
    facets: tuple[str, ...] = ()
    status: Status = "active"
    run_id: str | None = None
    created_at: float = field(default_factory=lambda: time.time())
    expires_at: float | None = None


EXAMPLE = TypeAdapter(StoredExample)


def pool_key(store: Store, project: str, work: str, facets: Sequence[str]) -> str:
    """Return the key shared by all examples of one project, kind of work and set of facets."""
    return store.digest(json.dumps([project, work, sorted(facets)]))


def unexpired() -> ColumnElement[bool]:
    return examples.c.expires_at.is_(None) | (examples.c.expires_at > time.time())


@dataclass(frozen=True)
class ExampleRows:
    """The examples table, within the transaction of `rows`."""

    rows: LessonRows

    def where(self, *conditions: ColumnElement[bool], limit: int | None = None, offset: int = 0) -> list[StoredExample]:
        """Return the examples that meet `conditions`, newest first."""
        query = select(*examples.c[*_COLUMNS, "scope", "data"]).where(*conditions)
        query = query.order_by(examples.c.created_at.desc(), examples.c.id).limit(limit).offset(offset or None)
        return [self.decode(row) for row in self.rows.connection.execute(query)]

    def twin(self, example: StoredExample) -> StoredExample | None:
        """The stored example of the same task."""
        same_task = examples.c.fingerprint == self._fingerprint(example)
        return next(iter(self.where(examples.c.scope == scope_of(example.user), same_task)), None)

    def put(self, example: StoredExample) -> StoredExample:
        """Store an example, and return the one that its task then has.

        A task has one example, so a new answer replaces the old. A retired example stays retired if the answer is the
        same.
        """
        old = self.twin(example)
        if old and old.answer == example.answer:
            if old.expires_at != example.expires_at:
                return self.update(old, expires_at=example.expires_at)
            return old
        if old and old.correction and old.status != "retired" and not example.correction:
            return old  # a person's word counts for more than a check's
        if old and old.status == "active" and example.status == "pending":
            return old  # a pending answer does not replace an active one
        if old:
            self.erase(examples.c.id == old.id)
        row = self._encode(example) | {"embedding": "", "vector": ""}
        self.rows.connection.execute(examples.insert(), row)
        return example

    def update(self, old: StoredExample, **fields: Any) -> StoredExample:
        new = replace(old, **fields)
        self.rows.connection.execute(examples.update().filter_by(id=old.id), self._encode(new))
        return new

    def erase(self, *conditions: ColumnElement[bool]) -> None:
        self.rows.connection.execute(examples.delete().where(*conditions))

    def prune(self, example: StoredExample) -> None:
        """Erase what has expired in the pool of `example`, and the oldest beyond its limit."""
        alike = (examples.c.pool == self._pool(example), examples.c.scope == scope_of(example.user))
        self.erase(*alike, examples.c.expires_at <= time.time())
        excess = self.rows.connection.execute(select(func.count()).where(*alike)).scalar_one() - MOST_IN_A_POOL
        if excess > 0:
            oldest = select(examples.c.id).where(*alike).order_by(examples.c.created_at).limit(excess)
            self.erase(examples.c.id.in_(oldest))

    def decode(self, row: Row[Any]) -> StoredExample:
        columns = {name: getattr(row, name) for name in _COLUMNS} | {"user": row.scope or None}
        with decoding(f"example {row.id}"):
            return EXAMPLE.validate_python(json.loads(self.rows.store.unseal(row.data, row.id, row.scope)) | columns)

    def vector_of(self, row: Row[Any, Any]) -> Matrix:
        with decoding(f"the vector of example {row.id}"):
            return np.frombuffer(base64.b64decode(self.rows.store.unseal(row.vector, row.id)), dtype="<f4")

    def save_vectors(self, embedding: str, vectors: dict[str, Matrix]) -> None:
        """Store `vectors`, given by example id, with the `Likeness.key` that they were made under."""
        values = []
        for example_id, vector in vectors.items():
            text = base64.b64encode(vector.astype("<f4").tobytes()).decode()
            values.append({"example": example_id, "vector": self.rows.store.seal(text, example_id)})
        update = examples.update().where(examples.c.id == bindparam("example")).values(embedding=embedding)
        self.rows.connection.execute(update, values)

    def _encode(self, example: StoredExample) -> dict[str, Any]:
        store = self.rows.store
        data = plain(example)
        scope = scope_of(data.pop("user"))
        row = {name: data.pop(name) for name in _COLUMNS}
        return row | {
            "scope": scope,
            "project": store.project_key(example.project),
            "pool": self._pool(example),
            "fingerprint": self._fingerprint(example),
            "revision": self.rows.revision,
            "data": store.seal(json.dumps(data), example.id, scope),
        }

    def _pool(self, example: StoredExample) -> str:
        return pool_key(self.rows.store, example.project, example.work, example.facets)

    def _fingerprint(self, example: StoredExample) -> str:
        return self.rows.store.digest(self._pool(example) + " ".join(example.prompt.split()))
