"""The steps that every lesson takes into the store: it is validated, redacted, written, and then embedded."""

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
from reflexion.redact import Redactor
from reflexion.settings.lessons import Policy
from reflexion.store import Store
from reflexion.store.scopes import scope_of
from reflexion.store.tables import lessons

LONGEST = LESSON_CHARACTERS  # the limit for a lesson, and for the task that is kept with it


@dataclass(frozen=True)
class Storage:
    """A store, with the embedder, redactor, policy and project that apply to what is written to it."""

    store: Store
    embedder: Embedder | None
    redact: Redactor
    policy: Policy
    project: str

    def clean(self, text: str) -> str:
        """Return `text` redacted, stripped and clipped, so that it can be stored."""
        return clip(self.redact(encodable(text)).strip(), LONGEST)

    def labels(self, tags: Sequence[str], metadata: Mapping[str, Any]) -> tuple[tuple[str, ...], dict[str, Any]]:
        """Return the tags and metadata, validated and redacted."""
        require_shallow((tags, metadata), "the lesson")
        tags = [tags] if isinstance(tags, str) else tags
        return tuple(self.clean(str(tag)) for tag in tags), self.redact.within(plain(metadata))

    def metadata_of(self, task: Task) -> dict[str, Any]:
        """The part of a task's metadata that a lesson must share with it."""
        return {key: task.metadata.get(key) for key in self.policy.match if key != "tags"}

    def facets_of(self, task: Task) -> tuple[str, ...]:
        """Return the facets (tags and metadata) that a lesson must share with the task."""
        tags = task.tags if "tags" in self.policy.match else ()
        return facets_of(*self.labels(tags, self.metadata_of(task)))

    def expiry(self, ttl_days: float | None = None) -> float | None:
        """Return when a lesson stored at this moment expires, or None for never. `ttl_days` overrides the policy."""
        if ttl_days is None:
            ttl_days = self.policy.ttl_days
        if ttl_days is None:
            return None
        if not 0 < ttl_days < 1e6:
            raise InputError(f"a lesson's days to live must be above 0, not {ttl_days!r}")
        return time.time() + ttl_days * DAY

    def make(
        self,
        text: str,
        task: str | None,
        user: str | None,
        tags: Sequence[str],
        metadata: Mapping[str, Any],
        ttl_days: float | None = None,
    ) -> StoredLesson:
        """Build a validated and redacted lesson, without storing it."""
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
        """Open a write transaction. At its end, prune these users' lessons and embed the new ones."""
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
    """Return the name to record as the author of a change: `by`, or else the login name."""
    try:
        return scope_of(by) or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
