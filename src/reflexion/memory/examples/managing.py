"""Listing, approving, retiring, exporting and importing stored examples."""

from __future__ import annotations

import builtins
import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement

from reflexion.core.errors import InputError
from reflexion.core.text import plain
from reflexion.memory import lesson_rows
from reflexion.memory.examples.rows import EXAMPLE, ExampleRows, StoredExample, unexpired
from reflexion.memory.examples.screening import safe_example
from reflexion.memory.lesson import Status
from reflexion.memory.storage import Storage
from reflexion.store.lookup import find_id
from reflexion.store.scopes import SHARED, scope_of
from reflexion.store.tables import examples

_KIND = "example"  # marks an exported record as an example, and not a lesson


@dataclass(frozen=True)
class Examples:
    """Manages the examples of a `Lessons`. A prefix of an example's id can be given in place of the id."""

    _storage: Storage

    def list(
        self,
        user: str | None = None,
        *,
        everyone: bool = False,
        status: Status | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> builtins.list[StoredExample]:
        """Return the project's examples, newest first: those of `user` and the shared ones, or those of `everyone`."""
        conditions: builtins.list[ColumnElement[bool]] = [unexpired()]
        if not everyone:
            conditions.append(examples.c.scope.in_((scope_of(user), SHARED)))
        if status:
            conditions.append(examples.c.status == status)
        if self._storage.project:
            conditions.append(examples.c.project == self._storage.store.project_key(self._storage.project))
        with lesson_rows.reading(self._storage.store) as rows:
            return ExampleRows(rows).where(*conditions, limit=limit, offset=offset)

    def get(self, example_id: str) -> StoredExample:
        with lesson_rows.reading(self._storage.store) as rows:
            return _found(rows, example_id)

    def approve(self, example_id: str) -> StoredExample:
        """Make a pending or retired example active."""
        return self._set_status(example_id, "active")

    def retire(self, example_id: str) -> StoredExample:
        """Stop showing an example. It stays in the store, so that the same answer is not kept again."""
        return self._set_status(example_id, "retired")

    def export(self, user: str | None = None, *, everyone: bool = False) -> Iterator[dict[str, Any]]:
        """Yield a user's own examples, or everyone's, oldest first, as JSON records that `Lessons.import_` reads."""
        for example in reversed(self.list(user, everyone=everyone)):
            if everyone or scope_of(example.user) == scope_of(user):
                yield {"kind": _KIND, **plain(example)}

    def _set_status(self, example_id: str, status: Status) -> StoredExample:
        with lesson_rows.writing(self._storage.store) as rows:
            return ExampleRows(rows).update(_found(rows, example_id), status=status)


def is_exported_example(record: Any) -> bool:
    return isinstance(record, Mapping) and record.get("kind") == _KIND and "answer" in record


def imported(storage: Storage, record: Mapping[str, Any], user: str | None) -> StoredExample:
    """Turn an exported record into a screened example for this store. `user` replaces the record's user."""
    example = EXAMPLE.validate_python(record)
    safe = safe_example(example.prompt, example.answer, storage.redact)
    if not safe:
        raise InputError("the example is empty or too long, or its answer holds a secret or a redaction mark")
    if not re.fullmatch("[0-9a-f]{12}", example.id):
        raise InputError('"id" must be 12 hexadecimal digits, or left out')
    must_wait = storage.policy.approval and example.status == "active"
    return replace(
        example,
        prompt=safe.prompt,
        answer=safe.answer,
        title=storage.clean(example.title),
        user=scope_of(example.user if user is None else user) or None,
        project=storage.project or example.project,
        status="pending" if must_wait else example.status,
    )


def take_in(rows: lesson_rows.LessonRows, example: StoredExample) -> bool:
    """Store an imported example unless its task already has one. Return whether it was stored."""
    stored = ExampleRows(rows)
    if stored.twin(example):
        return False
    if stored.where(examples.c.id == example.id):
        example = replace(example, id=secrets.token_hex(6))
    stored.put(example)
    return True


def _found(rows: lesson_rows.LessonRows, example_id: str) -> StoredExample:
    return ExampleRows(rows).where(examples.c.id == find_id(rows.connection, examples, example_id, "example"))[0]
