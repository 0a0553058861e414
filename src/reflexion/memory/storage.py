"""The way into the store that every lesson takes: checked, redacted, written, and then embedded."""

import getpass
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from reflexion.core.ambient import warn
from reflexion.core.clock import DAY
from reflexion.core.errors import InputError, ModelError
from reflexion.core.limits import LESSON_CHARACTERS, require_shallow
from reflexion.core.text import clip, encodable, plain
from reflexion.core.values import Task
from reflexion.memory import lesson_rows, upkeep, vectors
from reflexion.memory.embedders import Embedder
from reflexion.memory.lesson import StoredLesson, facets_of
from reflexion.memory.policy import Policy
from reflexion.redact import Redactor
from reflexion.store import Store
from reflexion.store.scopes import scope_of
from reflexion.store.tables import lessons

LONGEST = LESSON_CHARACTERS  # also of the task that is kept with a lesson


@dataclass(frozen=True)
class Storage:
    store: Store
    embedder: Embedder | None
    redact: Redactor
    policy: Policy
    project: str

    def clean(self, text: str) -> str:
        return clip(self.redact(encodable(text)).strip(), LONGEST)

    def labels(self, tags: Sequence[str], metadata: Mapping[str, Any]) -> tuple[tuple[str, ...], dict[str, Any]]:
        require_shallow((tags, metadata), "the lesson")
        tags = [tags] if isinstance(tags, str) else tags
        return tuple(self.clean(str(tag)) for tag in tags), self.redact.within(plain(metadata))

    def metadata_of(self, task: Task) -> dict[str, Any]:
        """The part of a task's metadata that a lesson must share with it."""
        return {key: task.metadata.get(key) for key in self.policy.match if key != "tags"}

    def facets_of(self, task: Task) -> tuple[str, ...]:
        """All that a lesson must share with the task."""
        tags = task.tags if "tags" in self.policy.match else ()
        return facets_of(*self.labels(tags, self.metadata_of(task)))

    def expiry(self, ttl_days: float | None = None) -> float | None:
        if ttl_days is None:
            days = self.policy.ttl_days
        else:
            days = ttl_days
        if days is not None and not 0 < days < 1e6:
            raise InputError(f"a lesson's days to live must be above 0, not {days!r}")
        return days and time.time() + days * DAY

    def make(
        self,
        text: str,
        task: str | None,
        user: str | None,
        tags: Sequence[str],
        metadata: Mapping[str, Any],
        ttl_days: float | None = None,
    ) -> StoredLesson:
        if not isinstance(text, str) or not text.strip():
            raise InputError("a lesson needs a text")
        if len(text) > LONGEST:
            raise InputError(
                f"a lesson may have {LONGEST:,} characters, and this has {len(text):,}; make it one short rule"
            )
        tags, metadata = self.labels(tags, metadata)
        return StoredLesson(
            self.clean(text),
            user=scope_of(user) or None,
            project=self.project,
            tasks=tuple(filter(None, [self.clean(str(task or ""))])),
            tags=tags,
            metadata=metadata,
            facets=facets_of(tags, metadata),
            expires_at=self.expiry(ttl_days),
        )

    @contextmanager
    def writing(self, *users: str | None) -> Iterator[lesson_rows.LessonRows]:
        """A transaction on these users' lessons, followed by pruning and embedding."""
        scopes = {scope_of(user) for user in users}
        with lesson_rows.writing(self.store) as rows:
            if self.embedder:
                vectors.require_same(rows.connection, self.embedder)
            yield rows
            for scope in scopes:
                upkeep.prune(rows, scope, self.project, self.policy)
        if self.embedder:
            try:
                vectors.embed_missing(
                    self.store, self.embedder, lessons.c.scope.in_(scopes), lessons.c.revision == rows.revision
                )
            except ModelError as error:
                warn(f"new lessons are kept, and will be embedded later: {error}")


def author(by: str | None) -> str:
    try:
        return scope_of(by) or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
