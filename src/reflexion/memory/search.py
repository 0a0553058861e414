"""Finding the lessons that are related to a text, and ranking them."""

import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from sqlalchemy import select

from reflexion.core.ambient import warn
from reflexion.core.clock import DAY
from reflexion.core.errors import ModelError, StoreError
from reflexion.memory import lesson_rows, snapshots, vectors
from reflexion.memory.embedders import Embedder
from reflexion.memory.index import OF_SOME_KIND, LessonIndex
from reflexion.memory.keywords import Scores
from reflexion.memory.lesson import StoredLesson
from reflexion.memory.scale import Scale, scale_of
from reflexion.store import Store
from reflexion.store.scopes import SHARED
from reflexion.store.tables import clock, lessons

_KEYWORD_SHARE = 0.2  # the weight of keywords in the similarity, where there are vectors too
_STRONG = 1.25  # a strong match is this many times the threshold
_SCOPES_KEPT = 256


class Search:
    """Finds lessons by keywords and vectors, through an index for each scope that is held in this process.

    Relatedness is a similarity divided by its threshold, so for any measure a lesson is related from 1 upwards.
    """

    def __init__(self, store: Store, embedder: Embedder | None, half_life_days: float) -> None:
        self._store = store
        self._embedder = embedder
        self._half_life = half_life_days * DAY
        self._indexes: dict[str, LessonIndex] = {}
        self._scale: Scale | None = None
        self._epoch = 0
        self._lock = threading.Lock()

    def find(
        self,
        queries: Sequence[str],
        scope: str,
        project: str,
        facets: Sequence[str],
        k: int,
        kinds: Sequence[str] = (),
    ) -> list[StoredLesson]:
        """Return a ranked shortlist of the lessons related to `queries`. It may be longer than `k`.

        A lesson of one of `kinds` is always related. If `kinds` are given, a lesson of another kind needs a strong
        match.
        """
        with self._lock:
            index = self._index(scope)
            if not index.ids:
                return []
        embedded = self._embed(index, queries)
        with self._lock:
            index = self._index(scope)
            with lesson_rows.reading(self._store) as rows:
                allowed = index.allowed(project, facets)
                if not allowed.any():
                    return []
                related = np.zeros(len(allowed))
                shortlist = 2 * k + 10
                for query, vector in zip(queries, self._usable(rows, embedded, queries), strict=True):
                    cosines = None if vector is None else index.cosines(rows, vector, allowed, 4 * shortlist)
                    related = np.maximum(related, self._relatedness(index.keywords.similarity(query), cosines))
                if kinds:
                    related = np.where(index.having(OF_SOME_KIND), related / _STRONG, related)
                best = _best(index.ids, (related + index.having(*kinds)) * allowed, shortlist)
                if not best:
                    return []
                found = rows.where(lessons.c.id.in_(best), lessons.c.status == "active")
        return sorted(found, key=lambda lesson: -best[lesson.id] * standing(lesson, self._half_life))

    def clear(self) -> None:
        with self._lock:
            self._indexes.clear()

    def _relatedness(self, keywords: Scores, cosines: Scores | None) -> Scores:
        # The more lessons there are, the more words one of them shares with any task by chance.
        alone = keywords / min(0.2 + 0.026 * math.log(len(keywords)), 0.4)
        if cosines is None or self._scale is None:
            return alone
        fused = (1 - _KEYWORD_SHARE) * self._scale.mapped(cosines) / self._scale.threshold + _KEYWORD_SHARE * alone
        # Many shared words are enough by themselves: an embedder may not know a name, or a language.
        return np.maximum(fused, alone / 1.6)

    def _embed(self, index: LessonIndex, queries: Sequence[str]) -> vectors.Matrix | None:
        if self._embedder is None:
            return None
        try:
            if index.unembedded:
                vectors.embed_missing(self._store, self._embedder, lessons.c.scope.in_(index.scopes))
                index.unembedded = False
            if self._scale is None:
                self._scale = scale_of(self._embedder, self._store)
            return vectors.embed(self._embedder, list(queries))
        except ModelError as error:
            warn(f"lessons are matched by keywords alone: {error}")
            return None

    def _usable(
        self, rows: lesson_rows.LessonRows, embedded: vectors.Matrix | None, queries: Sequence[str]
    ) -> list[vectors.Matrix | None]:
        """Return a vector or None for each query.

        It is None if the store has no vectors to compare with, or the embedder does not know the query's language.
        """
        if self._embedder is None or embedded is None:
            return [None] * len(queries)
        if not vectors.require_same(rows.connection, self._embedder, embedded.shape[1]):
            return [None] * len(queries)
        reads = getattr(self._embedder, "reads", lambda text: True)
        return [vector if reads(query) else None for query, vector in zip(queries, embedded, strict=True)]

    def _index(self, scope: str) -> LessonIndex:
        """Return the scope's index, brought up to date with the store. The caller must hold the lock."""
        with_vectors = self._embedder is not None
        with lesson_rows.reading(self._store) as rows:
            revision, epoch = rows.connection.execute(select(clock)).one()
            if epoch != self._epoch:
                self._indexes = {}
                self._epoch = epoch
            index = self._indexes.pop(scope, None)
            if index is None:
                index = LessonIndex((scope, SHARED), with_vectors)
                saved = snapshots.load(self._store, rows.connection, scope, with_vectors, epoch)
                if saved:
                    index.restore(saved)
            if index.mostly_dead:
                index = LessonIndex((scope, SHARED), with_vectors)
            if index.revision != revision:
                index.catch_up(rows, revision)
        if index.is_worth_saving:
            index.unsaved = 0
            with suppress(StoreError):  # a store that cannot be written can still be searched
                snapshots.save(self._store, scope, with_vectors, epoch, index.to_arrays())
        self._indexes[scope] = index
        if len(self._indexes) > _SCOPES_KEPT:
            del self._indexes[next(iter(self._indexes))]
        return index


def standing(lesson: StoredLesson, half_life: float) -> float:
    """Return a ranking factor around 1, from the lesson's usefulness, votes, recency and confirmations."""
    recency: float = 0.5 ** (max(time.time() - lesson.used_at, 0) / half_life)
    votes = lesson.votes / (abs(lesson.votes) + 2)
    confirmed = 1 + 0.1 * math.log(max(lesson.count, 1))
    return (0.5 + lesson.usefulness.merit) * (1 + 0.4 * votes) * (0.75 + 0.25 * recency) * confirmed


def _best(ids: Sequence[str], scores: Scores, most: int) -> dict[str, float]:
    """Return the `most` best related lessons, as the score of each one's best entry by id. Ties go to the newest."""
    related = np.flatnonzero(scores >= 1)[::-1]
    best: dict[str, float] = {}
    for entry in related[np.argsort(-scores[related], kind="stable")[: 8 * most]]:
        if len(best) < most:
            best.setdefault(ids[entry], float(scores[entry]))
    return best
