"""Importing lessons: our own exports, and JSON, CSV or plain lines as people write them."""

import csv
import io
import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from reflexion.core.errors import InputError
from reflexion.core.files import PathLike, read_file
from reflexion.memory import upkeep
from reflexion.memory.intake import Intake
from reflexion.memory.lesson import Change, Outcome, StoredLesson, scope_of
from reflexion.store.tables import lessons

_Rows = Iterator[tuple[str, Any]]  # where a record stands, and the record
_TEXT_COLUMNS = ("text", "lesson", "lessons", "rule", "lesson text")
_MEGABYTES = 500


@dataclass(frozen=True)
class _Past:
    history: tuple[Change, ...] = ()
    outcomes: tuple[Outcome, ...] = ()


_LESSON, _PAST = TypeAdapter(StoredLesson), TypeAdapter(_Past)


def take_in(intake: Intake, source: PathLike | Iterable[Mapping[str, Any]], user: str | None, author: str) -> int:
    """Returns how many lessons were new to the store. An exported lesson that is there already is left as it is."""
    if isinstance(source, str | os.PathLike):
        records = _read(Path(source))
    else:
        records = ((f"record {number}", record) for number, record in enumerate(source, 1))
    parsed = []
    for place, record in records:
        try:
            parsed.append(_parse(intake, record, user))
        except ValidationError as errors:
            fault = errors.errors()[0]
            raise InputError(
                f"{place}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}; nothing was imported"
            ) from None
        except InputError as error:
            raise InputError(f"{place}: {error}; nothing was imported") from None
    new = 0
    with intake.writing(*(lesson.user for lesson, _ in parsed)) as rows:
        for lesson, past in parsed:
            known = rows.twin(lesson)
            if not past.history:
                upkeep.put(rows, lesson, author, "imported")
            elif not known:
                if rows.where(lessons.c.id == lesson.id):
                    lesson = replace(lesson, id=secrets.token_hex(6))
                rows.insert(lesson, past.history)
                for outcome in {outcome.run_id: outcome for outcome in past.outcomes}.values():
                    rows.add_outcome(lesson.id, outcome)
            new += not known
    return new


def _parse(intake: Intake, record: Any, user: str | None) -> tuple[StoredLesson, _Past]:
    record = {"text": record} if isinstance(record, str) else record
    if not isinstance(record, Mapping):
        raise InputError('a lesson is an object with a "text"')
    record = {str(key).strip().lower(): value for key, value in record.items()}
    tags, metadata = record.get("tags") or (), record.get("metadata") or {}
    tags = [tag for tag in map(str.strip, re.split("[,;|]", tags)) if tag] if isinstance(tags, str) else tags
    if not isinstance(tags, list | tuple) or not isinstance(metadata, Mapping):
        raise InputError('"tags" must be a list, and "metadata" an object')
    text = next((record[name] for name in _TEXT_COLUMNS if name in record), "")
    lesson = intake.make(text, record.get("task"), record.get("user") if user is None else user, tags, metadata)
    if "history" not in record:
        return lesson, _Past()
    safe = intake.redact.within(record)
    lesson = replace(_LESSON.validate_python(safe | {"user": lesson.user}), text=lesson.text)
    if not re.fullmatch("[0-9a-f]{12}", lesson.id):
        raise InputError('"id" must be 12 hexadecimal digits, or left out')
    # Names are keys, by which `forget` finds a user's traces, and so are not redacted.
    names, past = _PAST.validate_python(record), _PAST.validate_python(safe)
    history = (
        replace(change, author=scope_of(raw.author)) for change, raw in zip(past.history, names.history, strict=True)
    )
    return lesson, _Past(tuple(history), names.outcomes)


def _read(path: Path) -> _Rows:
    text, suffix = read_file(path, "the file", _MEGABYTES), path.suffix.lower()
    text = re.sub(r"\A\s*```\w*$|^```\s*\Z", "", text, flags=re.MULTILINE)  # pasted from a chat
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        rows = _json(text)
    elif suffix in (".csv", ".tsv") or len(_header(text)[2]) > 1:
        rows = _table(text)
    else:
        lines = (re.sub(r"^(?:[-*•]|\d{1,3}[.)])\s+", "", line.strip()) for line in text.split("\n"))
        rows = ((f"line {number}", line) for number, line in enumerate(lines, 1) if line and not line.startswith("# "))
    try:
        yield from ((f"{path}, {place}", record) for place, record in rows)
    except (InputError, RecursionError) as error:
        raise InputError(f"{path}, {error}; nothing was imported") from None


def _json(text: str) -> _Rows:
    """One value after another: JSON Lines, objects over several lines, or one list."""
    decoder, position, line = json.JSONDecoder(), 0, 1
    while start := re.compile(r"\S").search(text, position):
        line += text.count("\n", position, start.start())
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(
                f"line {error.lineno if text[start.start()] == '[' else line}: not JSON ({error.msg})"
            ) from None
        if isinstance(value, list):
            yield from ((f"item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"line {line}", value
        line += text.count("\n", start.start(), position)


def _header(text: str) -> tuple[int, str, list[str]]:
    """The header's line number, separator and names: of the first rows, the one that names most of our columns."""
    best, most = (0, ",", list[str]()), 0
    for number, line in enumerate(text.split("\n", 20)[:20], 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip().lower() for cell in cells]
            known = sum(name in (*_TEXT_COLUMNS, "task", "user", "tags") for name in names)
            if set(names) & set(_TEXT_COLUMNS) and known > most:
                best, most = (number, separator, names), known
    return best


def _table(text: str) -> _Rows:
    skipped, separator, names = _header(text)
    if not names:
        raise InputError('line 1: no column is headed "text"; add a header, or save plain lines as .txt')
    body = io.StringIO("".join(text.split("\n", skipped)[skipped:]))
    reader = csv.reader(body, delimiter=separator, skipinitialspace=len(names) > 1, strict=True)
    while place := f"line {skipped + reader.line_num + 1}":
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            raise InputError(f"{place}: a quote is not closed, or not doubled within quotes") from None
        if len(names) == 1:
            cells = [separator.join(cells)]  # with one column, a comma can only be part of the text
        if any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(f'{place}: more cells than the header has; put a text that has "{separator}" in quotes')
        if any(cell.strip() for cell in cells):
            yield place, {name: cell.strip() for name, cell in zip(names, cells, strict=False) if name != "history"}
