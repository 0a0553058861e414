"""The lessons that one user can recall, indexed in this process's memory and kept in step with the store."""

import json
import math
import time
from array import array
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from reflexion.memory import vectors
from reflexion.memory.keywords import Keywords, Scores
from reflexion.memory.kinds import is_kind, project_facet
from reflexion.memory.lesson_rows import LessonRows
from reflexion.memory.snapshots import Arrays, pack, unpack
from reflexion.store import tables
from reflexion.store.faults import decoding

_lessons = tables.lessons
_vectors = tables.vectors
OF_SOME_KIND = "of some kind"  # the facet of every lesson that was learned in a known kind of work
_WORTH_SAVING = 1000  # lessons
Mask = NDArray[np.bool_]


class LessonIndex:
    """An index of the active lessons in `scopes`, by keywords and by vectors.

    An entry is one text of one lesson. A lesson that changes gets new entries, and its old ones expire.
    """

    def __init__(self, scopes: Sequence[str], with_vectors: bool) -> None:
        self.scopes = scopes
        self.revision = 0
        self.unembedded = False
        self.unsaved = 0  # changes to the first scope's lessons since the last snapshot
        self.ids: list[str] = []
        self.keywords = Keywords()
        self._entries: dict[str, range] = {}
        self._expiry = array("d")
        self._facets: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        self._with_vectors = with_vectors
        self._matrix = np.zeros((0, 0), dtype=np.float32)

    @property
    def mostly_dead(self) -> bool:
        """Whether so many entries are outdated that the index should be built anew."""
        return len(self.ids) > 1000 + 8 * len(self._entries)

    @property
    def is_worth_saving(self) -> bool:
        """Whether enough has changed for a new snapshot.

        Changes to shared lessons do not count, or each user would get a snapshot with a copy of them.
        """
        return self.unsaved >= max(_WORTH_SAVING, len(self._entries) // 50)

    def to_arrays(self) -> Arrays:
        facets = {facet: entries.tolist() for facet, entries in self._facets.items()}
        return {
            **self.keywords.to_arrays(),
            "index": pack([self.revision, self.unembedded, self.ids, facets]),
            "entries": np.array([(entries.start, entries.stop) for entries in self._entries.values()], dtype=np.int32),
            "expiry": np.array(self._expiry),
            "vectors": self._matrix[: len(self.ids)].astype(np.float16),
        }

    def restore(self, arrays: Arrays) -> None:
        self.revision, self.unembedded, self.ids, facets = unpack(arrays["index"])
        self.keywords.restore(arrays)
        starts, stops = arrays["entries"].reshape(-1, 2).T.tolist()
        self._entries = {self.ids[start]: range(start, stop) for start, stop in zip(starts, stops, strict=True)}
        self._expiry = array("d", arrays["expiry"].tobytes())
        self._facets.update((facet, array("i", entries)) for facet, entries in facets.items())
        self._matrix = arrays["vectors"].astype(np.float32)

    def catch_up(self, rows: LessonRows, revision: int) -> None:
        """Index the lessons that have changed since the last call, and note that the index is at `revision`."""
        changed = (_lessons.c.scope.in_(self.scopes), _lessons.c.revision > self.revision)
        query = select(*_lessons.c["id", "scope", "status", "embedded", "expires_at", "data"])
        before = len(self.ids)
        for lesson_id, scope, status, embedded, expires_at, sealed in rows.connection.execute(query.where(*changed)):
            if scope == self.scopes[0]:
                self.unsaved += 1
            for entry in self._entries.pop(lesson_id, ()):
                self._expiry[entry] = 0
            if status == "active":
                with decoding(f"lesson {lesson_id}"):
                    data = json.loads(rows.store.unseal(sealed, lesson_id, scope))
                    texts = [data["text"], *data["tasks"]]
                    facets = data["facets"]
                    facets.append(project_facet(data.get("project", "")))
                self._add(lesson_id, texts, facets, expires_at)
                self.unembedded |= not embedded
        if self._with_vectors and len(self.ids) > before and not rows.store.is_postgres:
            found = select(_vectors.c.lesson_id, _vectors.c.part, _vectors.c.vector)
            found = found.join(_lessons, _lessons.c.id == _vectors.c.lesson_id).where(*changed)
            for lesson_id, part, stored in rows.connection.execute(found):
                if lesson_id in self._entries:
                    self._set_vector(self._entries[lesson_id][part], vectors.unpack(rows.store, stored))
        self.revision = revision

    def allowed(self, project: str, facets: Sequence[str]) -> Mask:
        """Return a mask of the project's entries that have not expired and have all of `facets`."""
        mask: Mask = np.array(self._expiry) > time.time()
        if project:
            mask &= self.having(project_facet(project), project_facet(""))
        for facet in facets:
            mask &= self.having(facet)
        return mask

    def having(self, *facets: str) -> Mask:
        """Return a mask of the entries that have any of `facets`."""
        mask = np.zeros(len(self.ids), dtype=bool)
        for facet in facets:
            mask[np.array(self._facets.get(facet, ()), dtype=int)] = True
        return mask

    def cosines(self, rows: LessonRows, query: vectors.Matrix, allowed: Mask, limit: int) -> Scores:
        """Return each entry's cosine with `query`. On PostgreSQL, all but the nearest `limit` allowed ones get 0."""
        scores = np.zeros(len(self.ids))
        if not rows.store.is_postgres:
            matrix = self._matrix[: len(scores)]
            if len(matrix):
                scores[: len(matrix)] = matrix @ query
            return scores
        exclude = bool(allowed.mean() > 0.5)  # the shorter list is sent
        listed = {self.ids[entry] for entry in np.flatnonzero(allowed != exclude)}
        if exclude:  # a lesson that changed has old entries too, which must not rule it out
            listed = {one for one in listed if one not in self._entries or not allowed[self._entries[one][0]]}
        for lesson_id, part, cosine in vectors.nearest_in_postgres(
            rows, query, self.scopes, list(listed), exclude=exclude, limit=limit
        ):
            entries = self._entries.get(lesson_id, ())
            if part < len(entries):
                scores[entries[part]] = cosine
        return scores

    def _add(self, lesson_id: str, texts: list[str], facets: list[str], expires_at: float | None) -> None:
        entries = range(len(self.ids), len(self.ids) + len(texts))
        self._entries[lesson_id] = entries
        for text in texts:
            self.ids.append(lesson_id)
            self.keywords.add(text)
            self._expiry.append(expires_at or math.inf)
        for facet in facets:
            self._facets[facet].extend(entries)
        if any(map(is_kind, facets)):
            self._facets[OF_SOME_KIND].extend(entries)

    def _set_vector(self, entry: int, vector: vectors.Matrix) -> None:
        if entry >= len(self._matrix):
            grown = np.zeros((len(self.ids) * 5 // 4 + 16, len(vector)), dtype=np.float32)
            grown[: len(self._matrix), : self._matrix.shape[1]] = self._matrix
            self._matrix = grown
        self._matrix[entry] = vector
