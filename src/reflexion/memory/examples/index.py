"""The stored examples that a run can be shown, held in this process and kept in step with the store."""

import threading
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import ColumnElement, func, select

from reflexion.core.values import Example
from reflexion.memory import lesson_rows
from reflexion.memory.embedders import Embedder
from reflexion.memory.examples.likeness import Likeness, Spelling, or_by_spelling
from reflexion.memory.examples.pool import ExamplePool
from reflexion.memory.examples.rows import ExampleRows, unexpired
from reflexion.memory.vectors import Matrix
from reflexion.store import Store
from reflexion.store.scopes import SHARED
from reflexion.store.tables import examples

_POOLS_KEPT = 256
_JOINED_KEPT = 8  # each holds a copy of the shared vectors
_BATCH = 256  # vectors that are made and stored at once


@dataclass
class _LoadedPool:
    """One pool's examples and vectors by id, as of `revision`. `embedding` is the `Likeness.key` of all the vectors."""

    revision: int = 0
    examples: dict[str, Example] = field(default_factory=dict)
    embedding: str = ""
    vectors: dict[str, Matrix] = field(default_factory=dict)
    pool: ExamplePool | None = None
    asked_with: Embedder | None = None


@dataclass(frozen=True)
class _JoinedPool:
    own: ExamplePool
    shared: ExamplePool
    pool: ExamplePool


class ExampleIndex:
    def __init__(self, store: Store, embedder: Embedder | None) -> None:
        self._store = store
        self._embedder = embedder
        self._held: dict[tuple[str, str], _LoadedPool] = {}
        self._joined: dict[tuple[str, str], _JoinedPool] = {}
        self._lock = threading.Lock()

    def compare(self, scope: str, key: str, prompt: str) -> tuple[ExamplePool, Matrix] | None:
        """Return the user's own and the shared examples of the pool `key`, and the similarity of each to `prompt`."""

        def match(embedder: Embedder | None) -> tuple[ExamplePool, Matrix] | None:
            pool = self._pool(scope, key, embedder)
            if not pool:
                return None
            return pool, pool.cosines(prompt)

        return or_by_spelling(match, self._embedder)

    def clear(self) -> None:
        with self._lock:
            self._held.clear()
            self._joined.clear()

    def _pool(self, scope: str, key: str, embedder: Embedder | None) -> ExamplePool | None:
        """Return the user's examples with the shared ones. Those are loaded once, however many users there are."""
        with self._lock:
            own = self._pool_of_one_scope(scope, key, embedder)
            shared = self._pool_of_one_scope(SHARED, key, embedder)
            if not own or not shared:
                return own or shared
            joined = self._joined.pop((scope, key), None)
            if not joined or joined.own is not own or joined.shared is not shared:
                joined = _JoinedPool(own, shared, _joined(own, shared))
            self._joined[scope, key] = joined
            if len(self._joined) > _JOINED_KEPT:
                del self._joined[next(iter(self._joined))]
            return joined.pool

    def _pool_of_one_scope(self, scope: str, key: str, embedder: Embedder | None) -> ExamplePool | None:
        usable = (examples.c.scope == scope) & (examples.c.status == "active") & unexpired()
        usable &= examples.c.pool == key
        held = self._held.pop((scope, key), None) or _LoadedPool()
        self._catch_up(held, usable)
        if not held.examples:
            return None
        self._held[scope, key] = held
        if len(self._held) > _POOLS_KEPT:
            del self._held[next(iter(self._held))]
        if held.pool is None or held.asked_with is not embedder:
            likeness = Likeness.of([example.prompt for example in held.examples.values()], embedder, self._store)
            if held.pool is None or likeness.key != held.embedding:
                held.pool = None
                self._embed(held, likeness, usable)
                matrix = np.array([held.vectors[example_id] for example_id in held.examples])
                held.pool = ExamplePool(list(held.examples.values()), matrix, likeness)
            held.asked_with = embedder
        return held.pool

    def _catch_up(self, held: _LoadedPool, usable: ColumnElement[bool]) -> None:
        with lesson_rows.reading(self._store) as rows:
            totals = select(func.count(), func.coalesce(func.max(examples.c.revision), 0)).where(usable)
            count, revision = rows.connection.execute(totals).one()
            if (count, revision) == (len(held.examples), held.revision):
                return
            for new in reversed(ExampleRows(rows).where(usable, examples.c.revision > held.revision)):
                held.examples[new.id] = new.bare()
            if len(held.examples) != count:
                for gone in held.examples.keys() - rows.connection.scalars(select(examples.c.id).where(usable)):
                    del held.examples[gone]
                    held.vectors.pop(gone, None)
        held.revision = revision
        held.pool = None

    def _embed(self, held: _LoadedPool, likeness: Likeness, usable: ColumnElement[bool]) -> None:
        """Load or make the missing vectors.

        Spelling vectors are quick to make, so they are not stored and never replace an embedder's.
        """
        is_worth_storing = not isinstance(likeness.embedder, Spelling)
        if held.embedding != likeness.key:
            held.embedding = likeness.key
            held.vectors = self._stored_vectors(likeness, usable) if is_worth_storing else {}
        missing = [example for example in held.examples.values() if example.id not in held.vectors]
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            matrix = likeness.vectors([example.prompt for example in batch])
            made = {example.id: vector for example, vector in zip(batch, matrix, strict=True)}
            held.vectors |= made
            if is_worth_storing:
                with lesson_rows.writing(self._store) as rows:
                    ExampleRows(rows).save_vectors(likeness.key, made)

    def _stored_vectors(self, likeness: Likeness, usable: ColumnElement[bool]) -> dict[str, Matrix]:
        query = select(examples.c.id, examples.c.vector).where(usable, examples.c.embedding == likeness.key)
        with lesson_rows.reading(self._store) as rows:
            return {row.id: ExampleRows(rows).vector_of(row) for row in rows.connection.execute(query)}


def _joined(own: ExamplePool, shared: ExamplePool) -> ExamplePool:
    """Return one pool of both, compared in the way of the larger. A user's own answer to a task replaces the shared."""
    likeness = max(shared, own, key=lambda pool: len(pool.examples)).likeness
    own_tasks = {example.prompt for example in own.examples}
    others = [position for position, example in enumerate(shared.examples) if example.prompt not in own_tasks]
    if len(others) < len(shared.examples):
        shared = shared.only(others)
    matrices = []
    for pool in (shared, own):
        if pool.likeness.key == likeness.key and pool.examples:
            matrices.append(pool.vectors)
        elif pool.examples:
            matrices.append(likeness.vectors([example.prompt for example in pool.examples]))
    return ExamplePool([*shared.examples, *own.examples], np.concatenate(matrices), likeness)
