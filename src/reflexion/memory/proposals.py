"""The lessons and examples that end users' feedback gave, while they wait for an admin to share them with all."""

import secrets
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
from sqlalchemy import select

from reflexion.core.errors import Conflict
from reflexion.memory import lesson_rows, upkeep
from reflexion.memory.embedders import Embedder
from reflexion.memory.examples.likeness import Likeness, or_by_spelling
from reflexion.memory.examples.rows import ExampleRows, StoredExample
from reflexion.memory.kinds import is_kind
from reflexion.memory.lesson import StoredLesson
from reflexion.memory.lesson_rows import LessonRows
from reflexion.memory.selection import NEGATION
from reflexion.memory.storage import Storage
from reflexion.memory.usefulness import Usefulness
from reflexion.memory.vectors import Matrix
from reflexion.parsing.feedback import pieces
from reflexion.store.scopes import SHARED, scope_of
from reflexion.store.tables import examples, lessons, proposals

Proposed: TypeAlias = StoredLesson | StoredExample
_NEWEST = 500  # proposals that are grouped at a time


@dataclass
class Group:
    """Proposals that say much the same. The first, which has the most common wording, stands for them."""

    members: list[Proposed] = field(default_factory=list)

    @property
    def first(self) -> Proposed:
        return self.members[0]

    @property
    def other_wordings(self) -> list[Proposed]:
        """One member for each wording that differs from the first's."""
        by_wording = {wording_of(member): member for member in self.members}
        del by_wording[wording_of(self.first)]
        return list(by_wording.values())

    def put_the_most_common_first(self) -> None:
        counts = Counter(map(wording_of, self.members))
        self.members.sort(key=lambda member: -counts[wording_of(member)])

    @property
    def users(self) -> int:
        return len({member.user for member in self.members if member.user})

    @property
    def unnamed(self) -> int:
        """How many came from requests that named no user."""
        return sum(not member.user for member in self.members)


def add(rows: LessonRows, proposed: Proposed) -> None:
    """Propose a user's lesson or example for all, unless that was done before or all have it already."""
    if proposed.status == "retired" or (proposed.status == "active" and _is_shared(rows, proposed)):
        return
    if not rows.connection.scalar(select(proposals.c.id).filter_by(id=proposed.id)):
        _insert(rows, proposed, scope_of(proposed.user), is_open=True)


@dataclass(frozen=True)
class Proposals:
    """`known` keeps the vectors of the proposals' texts, which each visit of the review page needs again."""

    storage: Storage
    known: dict[tuple[str, str], Matrix]

    def groups(self) -> list[Group]:
        """Return the newest open proposals in groups, those that most users raised first."""
        newest = select(proposals.c.id).filter_by(is_open=True).order_by(proposals.c.at.desc()).limit(_NEWEST)
        with lesson_rows.reading(self.storage.store) as rows:
            found = _open_among(rows, rows.connection.scalars(newest).all())
        found = [one for one in found if self.storage.project in ("", one.project)]
        groups = or_by_spelling(lambda embedder: self._grouped(found, embedder), self.storage.embedder)
        for group in groups:
            group.put_the_most_common_first()
        return sorted(groups, key=lambda group: (-group.users, -len(group.members)))

    def get(self, proposal_id: str) -> Proposed:
        with lesson_rows.reading(self.storage.store) as rows:
            found = _open_among(rows, [proposal_id])
        if not found:
            raise Conflict("this proposal was decided already; look at the review page again")
        return found[0]

    def share(self, shown: Proposed, alike: Sequence[str], by: str) -> Proposed:
        """Give all users a copy of `shown`, and close it and the proposals `alike`.

        Their users keep their own, except for a lesson in the very same words.
        """
        with self.storage.writing(SHARED) as rows:
            current = _open_among(rows, [shown.id])
            if not current or wording_of(current[0]) != wording_of(shown):
                raise Conflict("this proposal has changed or was decided; look at the review page again")
            shared: Proposed
            if isinstance(shown, StoredLesson):
                shared = _share_lesson(rows, shown, by)
            else:
                shared = _share_example(rows, shown)
            _close(rows, [shown.id, *alike], by)
        return shared

    def reject(self, ids: Sequence[str], by: str) -> None:
        """Close proposals without sharing them. Their users keep their own."""
        with lesson_rows.writing(self.storage.store) as rows:
            _close(rows, ids, by)

    def _grouped(self, found: Sequence[Proposed], embedder: Embedder | None) -> list[Group]:
        if not found:
            return []
        likeness = replace(Likeness.of([*map(wording_of, found)], embedder, self.storage.store), start="", end="")
        much_the_same = likeness.close + (1 - likeness.close) / 4
        wanted = {(likeness.key, text) for proposed in found for text in _texts_of(proposed)}
        known = {key: vector for key, vector in self.known.copy().items() if key in wanted}
        missing = list(wanted - known.keys())
        if missing:
            known |= zip(missing, likeness.vectors([text for _, text in missing]), strict=True)
        self.known.clear()
        self.known.update(known)
        by_key: dict[object, list[tuple[Matrix, Group]]] = {}
        for proposed in found:
            vectors = np.array([known[likeness.key, text] for text in _texts_of(proposed)])
            rivals = by_key.setdefault(_what_must_be_equal(proposed), [])
            for first, group in rivals:
                if (first * vectors).sum(axis=1).min() >= much_the_same:
                    group.members.append(proposed)
                    break
            else:
                rivals.append((vectors, Group([proposed])))
        return [group for rivals in by_key.values() for _, group in rivals]


def wording_of(proposed: Proposed) -> str:
    return "\n".join(_texts_of(proposed))


def _texts_of(proposed: Proposed) -> list[str]:
    if isinstance(proposed, StoredLesson):
        return [proposed.text]
    return [proposed.prompt, proposed.answer]


def _what_must_be_equal(proposed: Proposed) -> object:
    """Return a key that keeps proposals for other work apart, and those with other numbers or negations.

    Embeddings hardly tell "is free" from "is not free".
    """
    text = _texts_of(proposed)[-1]
    claims = frozenset(pieces.NUMBER.findall(text)), len(NEGATION.findall(text))
    if isinstance(proposed, StoredLesson):
        return "lesson", proposed.project, frozenset(filter(is_kind, proposed.facets)), claims
    return "example", proposed.project, proposed.work, claims


def _is_shared(rows: LessonRows, proposed: Proposed) -> bool:
    if isinstance(proposed, StoredLesson):
        lesson = rows.twin(replace(proposed, user=SHARED))
        return bool(lesson and lesson.status == "active" and set(proposed.facets) <= set(lesson.facets))
    example = ExampleRows(rows).twin(replace(proposed, user=SHARED))
    return bool(example and example.status == "active" and example.answer == proposed.answer)


def _open_among(rows: LessonRows, ids: Sequence[str]) -> list[Proposed]:
    """Return those of the proposals that are open and not retired, oldest first."""
    still_open = select(proposals.c.id).filter_by(is_open=True).where(proposals.c.id.in_(ids))
    found: list[Proposed] = [*rows.where(lessons.c.id.in_(still_open), lessons.c.status != "retired")]
    found += ExampleRows(rows).where(examples.c.id.in_(still_open), examples.c.status != "retired")
    return sorted(found, key=lambda proposed: proposed.created_at)


def _share_lesson(rows: LessonRows, lesson: StoredLesson, by: str) -> StoredLesson:
    """Share a copy that has the rule alone, without the user's question and comment."""
    copy = StoredLesson(
        lesson.text, user=SHARED, project=lesson.project, facets=lesson.facets, expires_at=lesson.expires_at
    )
    shared = upkeep.put(rows, replace(copy, tags=lesson.tags, metadata=lesson.metadata), by, "approved for all")
    if shared.status != "active":
        version = shared.version + 1
        shared = rows.change(
            shared, by, "restored", status="active", reason="", version=version, usefulness=Usefulness()
        )
    return shared


def _share_example(rows: LessonRows, example: StoredExample) -> StoredExample:
    stored = ExampleRows(rows)
    copy = replace(example, id=secrets.token_hex(6), user=SHARED, status="active", created_at=time.time())
    shared = stored.put(copy)
    if shared.id == copy.id:
        _insert(rows, shared, scope_of(example.user), is_open=False)  # it has the user's words, and goes with them
    return stored.update(shared, status="active")


def _close(rows: LessonRows, ids: Sequence[str], by: str) -> None:
    """Close proposals. Those that have waited only for this decision are retired, and so are shared lessons' twins."""
    for proposed in _open_among(rows, ids):
        if proposed.status == "pending" and isinstance(proposed, StoredLesson):
            upkeep.retire(rows, proposed, "decided in review", by)
        elif proposed.status == "pending" and isinstance(proposed, StoredExample):
            ExampleRows(rows).update(proposed, status="retired")
        elif isinstance(proposed, StoredLesson) and _is_shared(rows, proposed):
            upkeep.retire_for_now(rows, proposed, "superseded: all users have it now")
    rows.connection.execute(proposals.update().where(proposals.c.id.in_(ids)).values(is_open=False))


def _insert(rows: LessonRows, proposed: Proposed, scope: str, *, is_open: bool) -> None:
    kind = "lesson" if isinstance(proposed, StoredLesson) else "example"
    row = {"id": proposed.id, "kind": kind, "scope": scope, "at": time.time(), "is_open": is_open}
    rows.connection.execute(proposals.insert(), row)
