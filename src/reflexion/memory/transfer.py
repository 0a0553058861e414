"""Importing lessons: our own exports, and JSON, CSV or plain lines as people write them."""

import os
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from reflexion.core.clock import DAY
from reflexion.core.errors import InputError
from reflexion.core.limits import require_shallow
from reflexion.memory import agents_md, upkeep
from reflexion.memory.examples import managing
from reflexion.memory.lesson import Change, Outcome, StoredLesson
from reflexion.memory.lesson_rows import LessonRows
from reflexion.memory.storage import Storage
from reflexion.memory.usefulness import Usefulness
from reflexion.parsing.files import PathLike
from reflexion.parsing.records import Line, NoHeader, Row, all_records, fold, listed
from reflexion.settings.lessons import Policy
from reflexion.store import format_9
from reflexion.store.scopes import SHARED, scope_of
from reflexion.store.tables import lessons

_TEXT_COLUMNS = ("text", "lesson", "lessons", "rule", "lesson text")


@dataclass(frozen=True)
class _HistoryAndOutcomes:
    history: tuple[Change, ...] = ()
    outcomes: tuple[Outcome, ...] = ()


_LESSON = TypeAdapter(StoredLesson)
_PAST = TypeAdapter(_HistoryAndOutcomes)


def take_in(
    storage: Storage,
    source: PathLike | Iterable[Mapping[str, Any]],
    user: str | None,
    author: str,
    before_sharing: Callable[[int], None] | None,
) -> int:
    """Import lessons and examples, and return how many were new. A known one takes on later edits and retirements."""
    if isinstance(source, str | os.PathLike) and agents_md.has_a_list(Path(source)):
        return agents_md.take_in(storage, Path(source), user)
    if isinstance(source, str | os.PathLike):
        records = _read(Path(source))
    else:
        records = ((f"record {number}", record) for number, record in enumerate(source, 1))
    parsed = []
    examples = []
    for place, record in records:
        try:
            if managing.is_exported_example(record):
                examples.append(managing.imported(storage, record, user))
            else:
                parsed.append(_parse(storage, record, user))
        except ValidationError as errors:
            fault = errors.errors()[0]
            field = ".".join(map(str, fault["loc"]))
            raise InputError(f"{place}: {field}: {fault['msg']}; nothing was imported") from None
        except InputError as error:
            raise InputError(f"{place}: {error}; nothing was imported") from None
    shared = sum(lesson.user == SHARED for lesson, _ in parsed) + sum(one.user == SHARED for one in examples)
    if shared and user is None and before_sharing:
        before_sharing(shared)
    new = 0
    with storage.writing(*(lesson.user for lesson, _ in parsed)) as rows:
        for lesson, past in parsed:
            lesson = _on_arrival(lesson, storage.policy)
            known = rows.twin(lesson)
            if past.history and _update_the_same_lesson(rows, lesson, past.history, author):
                continue
            if not past.history:
                upkeep.put(rows, lesson, author, "imported")
            elif not known:
                if rows.where(lessons.c.id == lesson.id):
                    lesson = replace(lesson, id=secrets.token_hex(6))
                rows.insert(lesson, past.history)
                for outcome in {outcome.run_id: outcome for outcome in past.outcomes}.values():
                    rows.add_outcome(lesson.id, outcome)
            new += not known
        for example in examples:
            new += managing.take_in(rows, example)
    return new


def _update_the_same_lesson(rows: LessonRows, lesson: StoredLesson, history: Sequence[Change], author: str) -> bool:
    """Return whether the lesson was imported before. If it was edited or retired since, do so here too."""
    same = (lessons.c.id == lesson.id, lessons.c.scope == scope_of(lesson.user), rows.within(lesson.project))
    for old in rows.where(*same):
        own_history = rows.history(old.id)
        if own_history[0].at != history[0].at:
            return False
        if lesson.version > old.version and rows.twin(lesson) in (None, old):
            fresh: dict[str, Any] = {"text": lesson.text, "example": lesson.example, "usefulness": Usefulness()}
            old = rows.change(old, author, "edited", version=lesson.version, status=lesson.status, **fresh)
        if lesson.is_retired_for_good and old.status != "retired" and lesson.version >= old.version:
            upkeep.retire(rows, old, lesson.reason, author)
        return True
    return False


def _on_arrival(lesson: StoredLesson, policy: Policy) -> StoredLesson:
    """Prepare an imported lesson. It may need approval, and the time that it spent in a file must not make it stale."""
    if policy.approval and lesson.status == "active":
        lesson = replace(lesson, status="pending")
    if policy.stale_days and lesson.used_at < time.time() - policy.stale_days * DAY / 2:
        lesson = replace(lesson, used_at=time.time())
    return lesson


def _parse(storage: Storage, record: Any, user: str | None) -> tuple[StoredLesson, _HistoryAndOutcomes]:
    if isinstance(record, str):
        record = {"text": record}
    if not isinstance(record, Mapping):
        raise InputError('a lesson is an object with a "text"')
    require_shallow(record, "the lesson")
    record = {fold(str(key)): value for key, value in record.items()}
    tags = listed(record.get("tags"))
    metadata = record.get("metadata") or {}
    if not isinstance(tags, list | tuple) or not isinstance(metadata, Mapping):
        raise InputError('"tags" must be a list, and "metadata" an object')
    text = next((record[name] for name in _TEXT_COLUMNS if name in record), "")
    lesson = storage.make(text, record.get("task"), record.get("user") if user is None else user, tags, metadata)
    if "history" not in record:
        return lesson, _HistoryAndOutcomes()
    safe = storage.redact.within(record)
    lesson = replace(_LESSON.validate_python(safe | {"user": lesson.user}), text=lesson.text)
    lesson = replace(lesson, project=storage.project or lesson.project)
    if "may_return" not in record:
        lesson = replace(lesson, may_return=format_9.may_return(lesson.reason))
    if not re.fullmatch("[0-9a-f]{12}", lesson.id):
        raise InputError('"id" must be 12 hexadecimal digits, or left out')
    # User names are not redacted, because `forget` finds a user's traces by them.
    names = _PAST.validate_python(record)
    past = _PAST.validate_python(safe)
    history = (
        replace(change, author=scope_of(raw.author)) for change, raw in zip(past.history, names.history, strict=True)
    )
    return lesson, _HistoryAndOutcomes(tuple(history), names.outcomes)


def _read(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        for place, record in all_records(path, "the file", _TEXT_COLUMNS, ("task", "user", "tags")):
            if isinstance(record, Line):
                line = record.strip()
                if not line.startswith("# "):
                    yield place, re.sub(r"^(?:[-*•]|\d{1,3}[.)])\s+", "", line)
            elif isinstance(record, Row):  # a history does not fit into a CSV cell
                yield place, {name: cell.strip() for name, cell in record.items() if fold(name) != "history"}
            else:
                yield place, record
    except NoHeader as error:
        raise InputError(f"{error}; add a header, or save plain lines as .txt") from None
    except InputError as error:
        raise InputError(f"{error}; nothing was imported") from None
