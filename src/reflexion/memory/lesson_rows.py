"""Reading and writing the rows of lessons, their history and their outcomes."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, bindparam, func, select, true

from reflexion.core.text import plain
from reflexion.memory.lesson import Change, Outcome, StoredLesson, normalised
from reflexion.store import Store
from reflexion.store.faults import decoding
from reflexion.store.lookup import find_id
from reflexion.store.scopes import scope_of
from reflexion.store.tables import changes, clock, lessons, outcomes, vectors

_LESSON = TypeAdapter(StoredLesson)
_COLUMNS = ("id", "status", "created_at", "used_at", "expires_at", "recalls")
_TICK = clock.update().values(revision=clock.c.revision + 1).returning(clock.c.revision)
_UPDATE = lessons.update().where(lessons.c.id == bindparam("lesson"))
_TWIN = select(lessons).filter_by(scope=bindparam("scope"), fingerprint=bindparam("fingerprint"))
_OUTCOMES = select(
    *(outcomes.c[name] for name in Outcome.__match_args__ if name != "user"),
    func.nullif(outcomes.c.scope, "").label("user"),
).order_by(outcomes.c.at.desc())
_NEXT_POSITION = select(func.count()).select_from(changes).filter_by(lesson_id=bindparam("lesson"))


@contextmanager
def reading(store: Store) -> Iterator["LessonRows"]:
    with store.reading() as connection:
        yield LessonRows(store, connection, 0)


@contextmanager
def writing(store: Store) -> Iterator["LessonRows"]:
    """Open a write transaction, and advance the store's revision counter."""
    with store.writing() as connection:
        yield LessonRows(store, connection, connection.execute(_TICK).scalar_one())


class LessonRows:
    """The lesson tables within one transaction. `revision` is stamped on the rows that indexes must read again."""

    def __init__(self, store: Store, connection: Connection, revision: int) -> None:
        self.store = store
        self.connection = connection
        self.revision = revision

    def get(self, lesson_id: str) -> StoredLesson:
        """Return the lesson whose id starts with `lesson_id`."""
        return self.where(lessons.c.id == find_id(self.connection, lessons, lesson_id, "lesson"))[0]

    def where(self, *conditions: ColumnElement[bool], limit: int | None = None, offset: int = 0) -> list[StoredLesson]:
        """The lessons that meet `conditions`, newest first."""
        query = select(lessons).where(*conditions).order_by(lessons.c.created_at.desc(), lessons.c.id).limit(limit)
        return [self.decode(row) for row in self.connection.execute(query.offset(offset or None))]

    def twin(self, lesson: StoredLesson) -> StoredLesson | None:
        """Return the stored lesson with the same normalised rule and scope, from the same project or from none."""
        for project in dict.fromkeys((lesson.project, "")):
            row = self.connection.execute(_TWIN, self._identity(replace(lesson, project=project))).first()
            if row:
                return self.decode(row)
        return None

    def within(self, project: str) -> ColumnElement[bool]:
        """Return a condition for the lessons of `project` and those of no project. With "", it matches all."""
        if project:
            return lessons.c.project.in_((self.store.project_key(project), ""))
        return true()

    def insert(self, lesson: StoredLesson, history: Iterable[Change]) -> StoredLesson:
        self.connection.execute(lessons.insert(), self._encode(lesson) | {"revision": self.revision, "embedded": False})
        for position, change in enumerate(history):
            self._log(lesson, position, change)
        return lesson

    def update(self, old: StoredLesson, **fields: Any) -> StoredLesson:
        """Change fields without adding to the history. The revision advances only if an indexed field changes."""
        new = replace(old, **fields)
        row = self._encode(new) | {"lesson": old.id}
        if (new.rule, new.tasks) != (old.rule, old.tasks):
            self.connection.execute(vectors.delete().filter_by(lesson_id=old.id))
            row["embedded"] = False
        if "embedded" in row or (new.status, new.facets, new.expires_at) != (old.status, old.facets, old.expires_at):
            row["revision"] = self.revision
        self.connection.execute(_UPDATE, row)
        return new

    def change(
        self, old: StoredLesson, author: str, action: str, detail: str = "", attempt: int = 0, **fields: Any
    ) -> StoredLesson:
        """Change fields, and add an entry to the lesson's history."""
        new = self.update(old, **fields)
        position = self.connection.execute(_NEXT_POSITION, {"lesson": old.id}).scalar_one()
        self._log(new, position, Change(time.time(), author, action, new.text, detail, attempt))
        return new

    def history(self, lesson_id: str) -> list[Change]:
        query = select(changes).filter_by(lesson_id=lesson_id).order_by(changes.c.position)
        rows = self.connection.execute(query).all()
        with decoding(f"the history of lesson {lesson_id}"):
            return [Change(author=row.author, **json.loads(self.store.unseal(row.data, lesson_id))) for row in rows]

    def changed_by(self, author: str) -> list[StoredLesson]:
        ids = self.connection.scalars(select(changes.c.lesson_id).filter_by(author=author)).all()
        if not ids:
            return []
        return self.where(lessons.c.id.in_(ids))

    def outcomes(self, lesson_id: str, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Outcome]:
        """Return the lesson's outcomes that meet `conditions`, newest first."""
        query = _OUTCOMES.filter_by(lesson_id=lesson_id).where(*conditions).limit(limit)
        return [Outcome(**row._asdict()) for row in self.connection.execute(query)]

    def add_outcome(self, lesson_id: str, outcome: Outcome) -> None:
        row = vars(outcome) | {"lesson_id": lesson_id}
        self.connection.execute(outcomes.insert(), {"scope": scope_of(row.pop("user")), **row})

    def decode(self, row: Row[Any]) -> StoredLesson:
        columns = {name: getattr(row, name) for name in _COLUMNS} | {"user": row.scope or None}
        with decoding(f"lesson {row.id}"):
            return _LESSON.validate_python(json.loads(self.store.unseal(row.data, row.id, row.scope)) | columns)

    def _encode(self, lesson: StoredLesson) -> dict[str, Any]:
        data = plain(lesson)
        del data["user"]
        columns = {name: data.pop(name) for name in _COLUMNS}
        columns["project"] = self.store.project_key(lesson.project)
        columns["data"] = self.store.seal(json.dumps(data), lesson.id, scope_of(lesson.user))
        return columns | self._identity(lesson)

    def _identity(self, lesson: StoredLesson) -> dict[str, str]:
        fingerprint = self.store.digest(self.store.project_key(lesson.project) + normalised(lesson.rule))
        return {"scope": scope_of(lesson.user), "fingerprint": fingerprint}

    def _log(self, lesson: StoredLesson, position: int, change: Change) -> None:
        data = plain(change)
        row = {"lesson_id": lesson.id, "position": position, "author": data.pop("author")}
        self.connection.execute(changes.insert(), row | {"data": self.store.seal(json.dumps(data), lesson.id)})
